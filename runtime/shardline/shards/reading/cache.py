"""A cache of blocks on disk, with a hard size limit that all of a node's processes share.

An epoch touches every block once, so evicting the least recently used block would evict each just before
it is needed. Here a dataset's blocks stay once they are in, and a cache of a third of the dataset serves
a third of every epoch. Room is made only by evicting blocks that are now another node's, and datasets that
nobody is reading.

A ledger holds the bytes in use. It is raised before a file is written, so a crash can only leave it too
high, and it is counted afresh when the cache seems full. Locks are flocks, which die with their process.
"""

import errno
import fcntl
import logging
import os
import resource
import shutil
import weakref
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from shardline.errors import ShardlineError
from shardline.shards.reading.field_checksums import ReadAt

log = logging.getLogger(__name__)

_PAGE = 4096
_OVERHEAD = 4 * _PAGE  # the ledger and the folders
_PARTIAL = ".partial"


class BlockCache:
    """One reader's hold on one dataset's blocks. What it returns is unverified: the reader checks it."""

    def __init__(
        self,
        directory: Path,
        limit: int | None,
        dataset_id: str,
        needless: Callable[[str], bool] | None = None,
    ) -> None:
        """With no `limit`, the cache may grow to half of the room that the disk has for it.

        The blocks whose names `needless` accepts are the first to go when room is needed.
        """
        self._needless = needless
        self._root = directory.expanduser() / "blocks-v1"
        self._folder = self._root / dataset_id
        self._ledger_path = str(self._root / "ledger")
        self.full = False
        self._hold = -1  # stays so if the disk has no room for the folder. Every block then misses
        self._descriptors = resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2  # the rest are the program's
        try:
            self._root.mkdir(parents=True, exist_ok=True)
            with self._ledger() as ledger:
                self._folder.mkdir(exist_ok=True)
                os.utime(self._folder)
                self._hold = os.open(self._folder, os.O_RDONLY)
                fcntl.flock(self._hold, fcntl.LOCK_SH)
                used = _read(ledger) or self._recount()
                self._limit = (shutil.disk_usage(self._root).free + used) // 2 if limit is None else limit
                if used > self._limit:
                    used = self._evict(self._recount(), self._limit, self._folders())
                _write(ledger, used)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                self.close()
                problem = f"The cache folder {directory} cannot be used: {error.strerror}."
                raise ShardlineError(problem) from error
            self._stop_caching(error.strerror)
        else:
            if limit is None and self._limit <= _OVERHEAD:
                self._stop_caching(os.strerror(errno.ENOSPC))

    def close(self) -> None:
        if self._hold >= 0:
            fcntl.flock(self._hold, fcntl.LOCK_UN)
            os.close(self._hold)

    def open(self, name: str, size: int) -> ReadAt | None:
        """None unless the block is here, with that size. If so, the operating system starts to read it."""
        try:
            file = os.open(name, os.O_RDONLY, dir_fd=self._hold)
        except OSError:
            return None
        read = partial(os.pread, file)
        weakref.finalize(read, os.close, file)
        if os.lseek(file, 0, os.SEEK_END) != size:
            self.discard(name)
            return None
        if hasattr(os, "posix_fadvise"):
            os.posix_fadvise(file, 0, size, os.POSIX_FADV_WILLNEED)
        if file >= self._descriptors:  # they are numbered from the lowest that is free
            return lambda size, start: self.read(name, start, size)
        return read

    def read(self, name: str, start: int, size: int) -> bytes:
        """Short or empty if the block is damaged or gone."""
        try:
            file = os.open(name, os.O_RDONLY, dir_fd=self._hold)
            try:
                return os.pread(file, size, start)
            finally:
                os.close(file)
        except OSError:
            return b""

    def put(self, name: str, *parts: bytes) -> bool:
        """Keep the block if there is room. A disk that fails costs hits, never the run."""
        if self.full:
            return False
        unfinished = f"{os.urandom(16).hex()}{_PARTIAL}"
        try:
            with ExitStack() as stack:
                size = sum(map(len, parts))
                with self._ledger() as ledger:  # so that no recount finds the file before it is locked
                    file = os.open(unfinished, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666, dir_fd=self._hold)
                    stack.callback(os.close, file)
                    fcntl.flock(file, fcntl.LOCK_EX)  # marks it as having a live writer
                    reserved = not self.full and self._reserve(ledger, file, size)
                if reserved and os.writev(file, parts) == size:
                    os.replace(unfinished, name, src_dir_fd=self._hold, dst_dir_fd=self._hold)
                    return True
        except FileNotFoundError:
            pass  # the folder was cleared
        except OSError as error:
            self._stop_caching(error.strerror)
        self.discard(unfinished)
        return False

    def discard(self, name: str) -> None:
        with suppress(OSError):
            os.unlink(name, dir_fd=self._hold)

    def _stop_caching(self, reason: str | None) -> None:
        self.full = True
        log.warning("No more blocks are cached in %s: %s.", self._root, reason)

    def _reserve(self, ledger: int, file: int, size: int) -> bool:
        cost, used = _cost(size), _read(ledger) or self._recount()
        if used + cost > self._limit and self._needless:
            for name in filter(self._needless, (path.name for path in self._folder.iterdir())):
                self.discard(name)
            used, self._needless = self._recount(), None
        if used + cost > self._limit:
            idle = (folder for folder in self._folders() if _unlocked(folder))
            used = self._evict(self._recount(), self._limit - max(cost, self._limit // 10), idle)
            self.full = used + cost > self._limit
        _write(ledger, used if self.full else used + cost)
        if not self.full:
            os.ftruncate(file, size)  # so that a recount sees the whole reservation
        return not self.full

    def _folders(self) -> Iterator[Path]:
        """Each dataset's folder, the longest unused first."""
        folders = (path for path in self._root.iterdir() if path.is_dir())
        return iter(sorted(folders, key=lambda path: path.stat().st_mtime))

    def _recount(self) -> int:
        # One listing can miss a file that is renamed meanwhile, so unfinished files are counted first.
        sizes: dict[int, int] = {}
        for pattern in (f"*/*{_PARTIAL}", "*/*"):
            for path in self._root.glob(pattern):
                with suppress(FileNotFoundError):
                    if path.suffix == _PARTIAL and _unlocked(path):
                        path.unlink()
                    else:
                        status = path.stat()
                        sizes[status.st_ino] = status.st_size
        return _OVERHEAD + sum(map(_cost, sizes.values()))

    def _evict(self, used: int, target: int, folders: Iterator[Path]) -> int:
        for folder in folders:
            for path in folder.iterdir():
                if used <= target:
                    return used
                if path.suffix != _PARTIAL:
                    with suppress(FileNotFoundError):
                        size = path.stat().st_size
                        path.unlink()
                        used -= _cost(size)
            if _unlocked(folder):
                with suppress(OSError):
                    folder.rmdir()
        return used

    @contextmanager
    def _ledger(self) -> Iterator[int]:
        ledger = os.open(self._ledger_path, os.O_RDWR | os.O_CREAT, 0o666)
        try:
            fcntl.flock(ledger, fcntl.LOCK_EX)
            yield ledger
        finally:
            fcntl.flock(ledger, fcntl.LOCK_UN)  # closing is not enough if the process forked meanwhile
            os.close(ledger)


def _cost(size: int) -> int:
    """Whole pages, and an allowance for the folder's entry."""
    return size and -(-size // _PAGE) * _PAGE + 256


def _read(ledger: int) -> int:
    return int.from_bytes(os.pread(ledger, 8, 0))


def _write(ledger: int, used: int) -> None:
    os.pwrite(ledger, used.to_bytes(8), 0)


def _unlocked(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    finally:
        os.close(descriptor)
    return True
