"""A store over a folder, which may be a Mountpoint mount."""

import errno
import hashlib
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from filelock import FileLock

from shardline.errors import AccessError, Conflict, CorruptData, NotFound, Retryable, ShardlineError
from shardline.storage.store import Entry, Store

_SCRATCH = ".shardline-"  # locks and unfinished writes, which listings leave out


class LocalStore(Store):
    def __init__(self, root: Path) -> None:
        self.root = Path(os.path.abspath(root.expanduser()))  # noqa: PTH100 (resolve() would follow links)

    @property
    def uri(self) -> str:
        return str(self.root)

    def child(self, prefix: str) -> Self:
        return type(self)(self.root / prefix)

    def read(self, key: str) -> bytes:
        with self._explained(key):
            return (self.root / key).read_bytes()

    def read_tagged(self, key: str) -> tuple[bytes, str]:
        data = self.read(key)
        return data, hashlib.sha256(data).hexdigest()

    def read_range(self, key: str, start: int, length: int) -> bytes:
        with self._explained(key), (self.root / key).open("rb") as file:
            file.seek(start)
            data = file.read(length)
        if len(data) != length:
            raise CorruptData(f"{self.locate(key)} ends before byte {start + length}.")
        return data

    def write(self, key: str, data: bytes) -> None:
        with self._explained(key), _replacing(self.root / key) as partial:
            partial.write_bytes(data)

    def write_stream(self, key: str, chunks: Iterable[bytes]) -> None:
        with self._explained(key), _replacing(self.root / key) as partial, partial.open("wb") as file:
            file.writelines(chunks)

    def write_if(self, key: str, data: bytes, tag: str | None) -> None:
        path = self.root / key
        with self._explained(key), FileLock(path.with_name(f"{_SCRATCH}lock")):
            if tag != (self.read_tagged(key)[1] if path.exists() else None):
                raise Conflict(f"{path} was written by someone else.")
            self.write(key, data)

    def upload(self, path: Path, key: str) -> None:
        with self._explained(key), _replacing(self.root / key) as partial:
            shutil.copyfile(path, partial)

    def download(self, key: str, path: Path) -> None:
        with self._explained(key), _replacing(path) as partial:
            shutil.copyfile(self.root / key, partial)

    def exists(self, key: str) -> bool:
        with self._explained(key):
            return (self.root / key).is_file()

    def entries(self) -> Iterator[Entry]:
        with self._explained(""):
            if self.root.is_dir():
                yield from _walk(self.root, "")

    def folders(self) -> list[str]:
        with self._explained(""):
            children = self.root.iterdir() if self.root.is_dir() else ()
            return sorted(c.name for c in children if c.is_dir() and next(_walk(c, ""), None))

    def delete(self, key: str) -> None:
        with self._explained(key):
            (self.root / key).unlink(missing_ok=True)

    def discard_unfinished(self) -> None:
        """Remove what killed writers left at the top level. No one else may be writing there."""
        with self._explained(""):
            for path in self.root.glob(f"{_SCRATCH}*"):
                path.unlink(missing_ok=True)

    @contextmanager
    def _explained(self, key: str) -> Iterator[None]:
        if key.startswith("/") or ".." in key.split("/"):
            raise ShardlineError(f"The key {key} leads outside {self.root}.")
        try:
            yield
        except FileNotFoundError as error:
            raise NotFound(f"{error.filename} does not exist.") from error
        except PermissionError as error:
            where = self.root / key if key else error.filename
            raise AccessError(f"Permission denied for {where}.") from error
        except OSError as error:
            if error.errno == errno.ELOOP:
                raise NotFound(f"{self.root / key} is a link that leads to itself.") from error
            if error.errno == errno.ENOTCONN:
                raise Retryable(f"The mount behind {self.root / key} has died.") from error
            raise ShardlineError(f"{self.root / key}: {error.strerror or error}.") from error


@contextmanager
def _replacing(path: Path) -> Iterator[Path]:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f"{_SCRATCH}{uuid.uuid4().hex}")
    try:
        yield partial
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def _walk(folder: Path, prefix: str, above: frozenset[int] = frozenset()) -> Iterator[Entry]:
    """Follows links, but for one to a folder that it is in. Passes over what is deleted meanwhile."""
    try:
        status = folder.stat()
        identity = status.st_dev << 64 | status.st_ino
        if identity in above:
            return
        with os.scandir(folder) as found:
            names = sorted(item.name + "/" * _is_folder(item) for item in found)
    except FileNotFoundError:
        return
    for name in names:
        path = folder / name
        if name.endswith("/"):
            yield from _walk(path, prefix + name, above | {identity})
        elif not name.startswith(_SCRATCH):
            try:
                status = path.stat() if path.exists() else path.lstat()
            except FileNotFoundError:
                continue
            yield Entry(prefix + name, status.st_size, str(status.st_mtime_ns))


def _is_folder(item: os.DirEntry[str]) -> bool:
    return Path(item).is_dir() if item.is_symlink() else item.is_dir()
