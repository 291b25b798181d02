"""The bounded queue. Used from the event loop only."""

from collections.abc import Iterator
from contextlib import contextmanager

from shardline.serving.refusals import Unavailable

_FULL = "The server's queue is full. Try again in a moment."


class Admission:
    """Counts the samples and the bytes of every request between its arrival and its reply."""

    def __init__(self, max_samples: int, max_bytes: int) -> None:
        self.max_samples = max_samples
        self.max_bytes = max_bytes
        self.samples = 0
        self.bytes = 0

    def check(self) -> None:
        """Refuse before the body is read, when not even one sample would fit."""
        if self.samples >= self.max_samples:
            raise Unavailable(_FULL)

    @contextmanager
    def ticket(self) -> Iterator["Ticket"]:
        ticket = Ticket(self)
        try:
            yield ticket
        finally:
            self.samples -= ticket.samples
            self.bytes -= ticket.bytes


class Ticket:
    """One request's share. Bytes count as they arrive, so a slow upload keeps nobody else out."""

    def __init__(self, admission: Admission) -> None:
        self._admission = admission
        self.samples = 0
        self.bytes = 0

    def add_bytes(self, count: int) -> None:
        queue = self._admission
        if queue.bytes > self.bytes and queue.bytes + count > queue.max_bytes:
            raise Unavailable(_FULL)
        queue.bytes += count
        self.bytes += count

    def add_samples(self, count: int) -> None:
        queue = self._admission
        if queue.samples and queue.samples + count > queue.max_samples:  # alone, any legal batch fits
            raise Unavailable(_FULL)
        queue.samples += count
        self.samples += count
