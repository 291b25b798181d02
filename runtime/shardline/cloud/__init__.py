"""What the user's own machine asks of an AWS account."""
