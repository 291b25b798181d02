"""Turns a rank's share of an epoch into samples, reading its blocks in parallel and ahead of need."""

import math
import threading
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from shardline.shards.cache import BlockCache
from shardline.shards.clients import Client
from shardline.shards.fetching import Fetcher, Numbered, Split
from shardline.shards.plan import Share

CONNECTIONS = 24
_FIRST_CONNECTIONS = 8  # more would only compete with the reads that the first batch waits for


@dataclass(frozen=True)
class Reader:
    split: Split
    client: str
    connections: int = CONNECTIONS
    cache_dir: Path | None = None
    cache_bytes: int | None = None

    def read(
        self, share: Share, start: int, stop: int, halt: threading.Event
    ) -> Generator[Numbered, None, None]:
        """Samples `start` to `stop` of the share. Setting `halt` cuts retries short."""
        _keep_freed_buffers()
        taken = share.taken(start)
        left = share.pieces.after(taken)
        with ExitStack() as stack:
            client = stack.enter_context(closing(Client(self.client, self.connections)))
            cache = None
            if self.cache_dir:
                cache = BlockCache(self.cache_dir, self.cache_bytes, self.split.dataset.id)
                stack.callback(cache.close)
            pool = ThreadPoolExecutor(self.connections, "shardline-read")
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(halt.set)

            fetcher = Fetcher(self.split, client, cache, halt, whole_blocks=not (start or share.resumed))
            requests = (
                (p, pool.submit(fetcher.piece, left.block.item(p), left.first.item(p), left.count.item(p)))
                for p in map(int, share.needed(taken))
            )
            pending: deque[tuple[int, Future[Iterator[Numbered]]]] = deque()
            pending.extend(islice(requests, min(self.connections, _FIRST_CONNECTIONS)))
            opened: dict[int, Iterator[Numbered]] = {}
            counts = left.count.tolist()
            for chunk in share.turns(start, stop):
                for piece in chunk.tolist():
                    while piece not in opened:
                        number, future = pending.popleft()
                        opened[number] = future.result()
                        # Blocks that wait in the cache take no memory, so reading can run further ahead.
                        depth = self.connections * (3 if cache and not cache.full else 2 / 3)
                        pending.extend(islice(requests, max(0, min(2, math.ceil(depth) - len(pending)))))
                    yield next(opened[piece])
                    counts[piece] -= 1
                    if not counts[piece]:
                        del opened[piece]


def _keep_freed_buffers() -> None:
    """glibc hands a freed block back to the kernel unless it has seen a larger one freed (see mallopt(3)).

    Without this, every read would fault its buffer in afresh. The bytes here are never touched.
    """
    bytes(4 << 20)
