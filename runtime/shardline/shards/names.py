"""What file and folder names say: junk, splits and extensions."""

SPLITS = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
}

_SYSTEM = {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "thumbs.db", "desktop.ini", "icon\r"}


def junk_reason(key: str) -> str | None:
    """Why this is not anyone's data, if it is not."""
    if not key or key.endswith(("/", "_$folder$")):
        return "A folder marker."
    for part in key.lower().split("/"):
        if part in _SYSTEM or (part.startswith(".") and part not in {".", ".."}):
            return "A hidden or system file."
    return None


def split_extension(key: str) -> tuple[str, str]:
    """The key without its last extension, and that extension in lower case, which may be empty."""
    stem, dot, extension = key.rpartition(".")
    return (stem, extension.lower()) if dot and extension.isalnum() else (key, "")
