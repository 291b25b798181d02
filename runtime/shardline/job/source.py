"""The user's source folder, as the archive that travels to the nodes."""

import hashlib
import io
import logging
import os
import tarfile
from collections.abc import Iterator, Sequence
from fnmatch import fnmatch
from pathlib import Path

from shardline.errors import CorruptData, ShardlineError

log = logging.getLogger(__name__)

MAX_BYTES = 256 * 2**20
MAX_FILES = 20_000
_CLUTTER = (".git", "__pycache__", ".*_cache", ".ipynb_checkpoints", ".DS_Store", "node_modules", "cdk.out")
_SECRETS = (".env", ".env.*", ".aws", ".ssh")


def source_files(folder: Path, *, output: str, exclude: Sequence[str] = ()) -> list[str]:
    """The relative names of what would be shipped. A folder past the limits is refused before any is read."""
    if not folder.is_dir():
        raise ShardlineError(f"--source {folder} is not a folder.")
    sizes: dict[str, int] = {}
    total = 0
    for name in _walk(folder, output, [pattern.removeprefix("./").strip("/") for pattern in exclude]):
        sizes[name] = (folder / name).stat().st_size
        total += sizes[name]
        if total > MAX_BYTES or len(sizes) > MAX_FILES:
            culprit = max(sizes, key=sizes.__getitem__) if total > MAX_BYTES else name
            raise ShardlineError(
                f"--source {folder} holds over {MAX_BYTES >> 20} MiB or {MAX_FILES} files, "
                f"such as {culprit}. Put data in the datasets bucket, or leave it out with --exclude."
            )
    if not sizes:
        raise ShardlineError(f"--source {folder} has no file to ship.")
    return list(sizes)


def archive(folder: Path, names: Sequence[str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz", compresslevel=3, dereference=True) as tar:
        for name in names:
            try:
                tar.add(folder / name, name)
            except OSError as error:
                raise ShardlineError(f"Could not read {folder / name}: {error.strerror}.") from error
    return buffer.getvalue()


def extract(data: bytes, sha256: str, where: str, folder: Path) -> None:
    if hashlib.sha256(data).hexdigest() != sha256:
        raise CorruptData(f"{where} is not the source that was submitted. Submit the job again.")
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        tar.extractall(folder, filter="data")


def _walk(root: Path, output: str, exclude: Sequence[str]) -> Iterator[str]:
    def wanted(path: Path) -> bool:
        name = path.relative_to(root).as_posix()
        if any(fnmatch(path.name, pattern) or fnmatch(name, pattern) for pattern in (*_CLUTTER, *exclude)):
            return False
        if (path / "pyvenv.cfg").is_file() or (path / "conda-meta").is_dir():
            return False
        if name == output:
            reason = "the job's output folder takes its place"
        elif any(fnmatch(path.name, pattern) for pattern in _SECRETS):
            reason = "it may hold secrets"
        elif not path.is_file() and (path.is_symlink() or not path.is_dir()):
            reason = "it is neither a folder, a file nor a link to a file"
        else:
            return True
        log.warning("%s is not shipped: %s.", name, reason)
        return False

    def refuse(error: OSError) -> None:
        raise ShardlineError(f"Could not read {error.filename}: {error.strerror}.")

    for parent, folders, files in os.walk(root, onerror=refuse):
        folders[:] = [name for name in sorted(folders) if wanted(Path(parent, name))]
        paths = (Path(parent, name) for name in sorted(files))
        yield from (path.relative_to(root).as_posix() for path in paths if wanted(path))
