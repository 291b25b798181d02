"""Small agreements between ranks, made on the CPU so that they never wait for a GPU."""

from collections.abc import Callable
from datetime import timedelta
from typing import Any, TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")


class Peers:
    """A process group of its own, for use by one thread. Without torch.distributed there is one rank."""

    def __init__(self, timeout_seconds: float) -> None:
        self.rank = dist.get_rank() if dist.is_initialized() else 0
        self.count = dist.get_world_size() if dist.is_initialized() else 1
        self._group: Any = None
        if self.count > 1:
            self._group = dist.new_group(backend="gloo", timeout=timedelta(seconds=timeout_seconds))
        self._vote: tuple[Any, torch.Tensor] | None = None

    def gather(self, value: T) -> list[T]:
        """Every rank's value, in the order of ranks."""
        values = [value] * self.count
        if self._group is not None:
            dist.all_gather_object(values, value, group=self._group)
        return values

    def each(self, work: Callable[[], T]) -> list[T]:
        """Every rank's result. If one rank fails, all raise its error, so that none is left waiting."""
        try:
            result = work()
        except Exception as error:
            self.gather((None, error))
            raise
        outcomes: list[tuple[T, Exception | None]] = self.gather((result, None))
        for _, failure in outcomes:
            if failure is not None:
                raise failure
        return [value for value, _ in outcomes]

    def first(self, work: Callable[[], T]) -> T:
        """Run on rank 0 only, and give every rank the result or the error."""
        results: list[Any] = self.each(work if self.rank == 0 else lambda: None)
        result: T = results[0]
        return result

    def vote(self, value: int) -> int:
        """The highest value that any rank gave at the previous call.

        The exchange overlaps the step in between, so it costs no round trip.
        """
        if self._group is None:
            return value
        highest = self._count_votes()
        ballot = torch.tensor([value], device="cpu")
        self._vote = dist.all_reduce(ballot, dist.ReduceOp.MAX, self._group, async_op=True), ballot
        return highest

    def close(self) -> None:
        if self._group is not None and dist.is_initialized():
            self._count_votes()
            dist.destroy_process_group(self._group)
        self._group = None

    def _count_votes(self) -> int:
        if self._vote is None:
            return 0
        (work, ballot), self._vote = self._vote, None
        work.wait()
        return int(ballot)
