"""Turns a rank's share of an epoch into samples: parallel ranged reads, each checked, through the cache."""

import logging
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Generator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import islice
from pathlib import Path
from typing import TypeAlias, TypeVar

from shardline.errors import CorruptData, NotFound
from shardline.shards.cache import BlockCache
from shardline.shards.clients import Client
from shardline.shards.dataset import Dataset
from shardline.shards.index import ShardIndex
from shardline.shards.plan import GROUP_SAMPLES, Blocks, Share
from shardline.shards.retries import patiently
from shardline.shards.sample import Sample

log = logging.getLogger(__name__)

T = TypeVar("T")
Numbered: TypeAlias = tuple[int, Sample]  # with a number that is the sample's own in every epoch

CONNECTIONS = 24


class Reader:
    """One split of a dataset. It keeps the recent indexes and the byte counts from epoch to epoch."""

    def __init__(
        self,
        dataset: Dataset,
        split: str,
        *,
        client: str,
        connections: int = CONNECTIONS,
        cache_dir: Path | None = None,
        cache_bytes: int | None = None,
    ) -> None:
        self.dataset, self.split, self.shards = dataset, split, dataset.shards(split)
        self.client, self.connections = client, connections
        self.cache_dir, self.cache_bytes = cache_dir, cache_bytes
        self.blocks = Blocks([shard.samples for shard in self.shards], [shard.size for shard in self.shards])
        self.indexes: OrderedDict[int, ShardIndex] = OrderedDict()
        self.cached_bytes = self.fetched_bytes = 0

    def read(
        self, share: Share, start: int, stop: int, halt: threading.Event
    ) -> Generator[Numbered, None, None]:
        """Samples `start` to `stop` of the share. Setting `halt` cuts retries short."""
        taken = share.taken(start)
        left, needed = share.pieces.after(taken), share.needed(taken)
        with ExitStack() as stack:
            client = Client(self.client, self.connections)
            stack.callback(client.close)
            cache = None
            if self.cache_dir:
                cache = BlockCache(self.cache_dir, self.cache_bytes, self.dataset.id)
                stack.callback(cache.close)
            pool = ThreadPoolExecutor(self.connections, "shardline-read")
            stack.callback(pool.shutdown, cancel_futures=True)
            fetch = _Fetcher(self, client, cache, halt, whole_blocks=not (start or share.resumed))
            requests = (
                (p, pool.submit(fetch.piece, left.block.item(p), left.first.item(p), left.count.item(p)))
                for p in map(int, needed)
            )
            pending: deque[tuple[int, Future[list[Numbered]]]] = deque(islice(requests, self.connections))
            opened: dict[int, list[Numbered]] = {}
            try:
                for chunk in share.turns(start, stop):
                    for piece in chunk.tolist():
                        while piece not in opened:
                            pending.extend(islice(requests, 1))
                            number, future = pending.popleft()
                            opened[number] = future.result()[::-1]
                        samples = opened[piece]
                        yield samples.pop()
                        if not samples:
                            del opened[piece]
            finally:
                halt.set()


class _Fetcher:
    def __init__(
        self,
        reader: Reader,
        client: Client,
        cache: BlockCache | None,
        halt: threading.Event,
        whole_blocks: bool,
    ) -> None:
        self._reader, self._client, self._cache = reader, client, cache
        self._whole_blocks = whole_blocks
        self._tars = reader.dataset.shard_store
        self._lock = threading.Lock()
        self._index_locks: dict[int, threading.Lock] = {}
        self._halt = halt

    def piece(self, block: int, first: int, count: int) -> list[Numbered]:
        blocks, cache = self._reader.blocks, self._cache
        shard, low, length = blocks.shard.item(block), blocks.start.item(block), blocks.length.item(block)
        index = self._index(shard)
        wanted = [low + (first + turn) % length for turn in range(count)]
        offset, size = index.span(low, low + length)
        name = f"{self._reader.shards[shard].checksum}-{offset}-{size}"

        data: bytes | memoryview | None = self._cached(name, index, low, low + length)
        # A block that two ranks share is read whole by both, so that the next epoch finds it cached.
        if data is None and (count == length or (self._whole_blocks and cache and not cache.full)):
            data = self._fetch(shard, index, low, low + length)
            if cache:
                cache.put(name, data)
        if data is not None:
            return [(shard << 32 | i, index.sample(i, data, offset)) for i in wanted]

        samples: list[Numbered] = []
        wrap = low + length - wanted[0]
        for run in filter(None, (wanted[:wrap], wanted[wrap:])):
            data, offset = self._fetch(shard, index, run[0], run[-1] + 1), index.offsets.item(run[0])
            samples += ((shard << 32 | i, index.sample(i, data, offset)) for i in run)
        return samples

    def _cached(self, name: str, index: ShardIndex, first: int, stop: int) -> memoryview | None:
        if not self._cache or (data := self._cache.get(name)) is None:
            return None
        try:
            index.check(first, stop, data, index.offsets.item(first))
        except CorruptData:
            log.warning("A cached block of %s was damaged, and is fetched again.", index.shard)
            self._cache.discard(name)
            return None
        with self._lock:
            self._reader.cached_bytes += len(data)
        return data

    def _fetch(self, shard: int, index: ShardIndex, first: int, stop: int) -> bytes:
        offset, size = index.span(first, stop)

        def attempt() -> bytes:
            data = self._client.read_range(self._tars, self._reader.shards[shard].key, offset, size)
            with self._lock:
                self._reader.fetched_bytes += size
            index.check(first, stop, data, offset)
            return data

        return self._persist(attempt)

    def _index(self, number: int) -> ShardIndex:
        dataset, indexes, shard = self._reader.dataset, self._reader.indexes, self._reader.shards[number]
        with self._index_locks.setdefault(number, threading.Lock()):
            with self._lock:
                if number in indexes:
                    indexes.move_to_end(number)
                    return indexes[number]
            index = self._persist(
                lambda: dataset.parse_index(shard, self._client.read(dataset.store, shard.index_key))
            )
            with self._lock:
                indexes[number] = index
                while len(indexes) > 2 and sum(map(len, indexes.values())) > 2 * GROUP_SAMPLES:
                    indexes.popitem(last=False)
            return index

    def _persist(self, attempt: Callable[[], T]) -> T:
        try:
            with suppress(CorruptData):  # damaged in transit, unless it happens again
                return patiently(attempt, self._halt)
            return patiently(attempt, self._halt)
        except NotFound as error:
            raise CorruptData(f"The dataset {self._reader.dataset.uri} is incomplete: {error}") from error
