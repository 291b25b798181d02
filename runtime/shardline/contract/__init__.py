"""Names that the stacks write and the runtime reads. Standard library only."""
