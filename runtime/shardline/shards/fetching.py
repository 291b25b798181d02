"""Getting one block's samples, from the cache or from the shard. Every sample is checked on its way out."""

import logging
import threading
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias, TypeVar

from xxhash import xxh3_64_intdigest

from shardline.errors import CorruptData, NotFound
from shardline.shards.cache import BlockCache
from shardline.shards.clients import Client
from shardline.shards.dataset import Dataset
from shardline.shards.index import ShardIndex
from shardline.shards.manifest import Shard
from shardline.shards.plan import GROUP_SAMPLES, Blocks
from shardline.shards.retries import patiently
from shardline.shards.sample import Sample

log = logging.getLogger(__name__)

T = TypeVar("T")
Numbered: TypeAlias = tuple[int, Sample]  # with a number that is the sample's own in every epoch

_LARGE_SAMPLE = 16 << 10  # worth a read of its own from the cache, rather than waiting in memory


@dataclass
class Split:
    """What lasts from epoch to epoch: the layout, the recent indexes and the byte counts."""

    dataset: Dataset
    shards: list[Shard]
    blocks: Blocks
    indexes: OrderedDict[int, ShardIndex] = field(default_factory=OrderedDict)
    cached_bytes: int = 0
    fetched_bytes: int = 0


class _Run(NamedTuple):
    """Neighbouring samples of a shard."""

    number: int
    shard: Shard
    table: ShardIndex
    first: int
    stop: int

    @property
    def span(self) -> tuple[int, int]:
        return self.table.span(self.first, self.stop)

    @property
    def name(self) -> str:
        return f"{self.shard.checksum}-{self.first}-{self.stop}"

    def samples(self, wanted: list[int], data: bytes) -> list[Numbered]:
        start = self.span[0]
        return [(self.number << 32 | i, self.table.sample(i, data, start)) for i in wanted]


class Fetcher:
    """Thread-safe. With `whole_blocks`, part of a block is read as all of it if it can then be cached."""

    def __init__(
        self,
        split: Split,
        client: Client,
        cache: BlockCache | None,
        halt: threading.Event,
        whole_blocks: bool,
    ) -> None:
        self._split, self._client, self._cache, self._halt = split, client, cache, halt
        self._whole_blocks = whole_blocks
        self._tars = split.dataset.shard_store
        self._lock = threading.Lock()
        self._index_locks: dict[int, threading.Lock] = {}

    def piece(self, block: int, first: int, count: int) -> Iterator[Numbered]:
        """Does the slow part now. The iterator reads, at most, from the operating system's page cache."""
        blocks, cache = self._split.blocks, self._cache
        number, low, length = blocks.shard.item(block), blocks.start.item(block), blocks.length.item(block)
        run = _Run(number, self._split.shards[number], self._index(number), low, low + length)
        wanted = [low + (first + turn) % length for turn in range(count)]
        size = run.span[1]
        large = size >= length * _LARGE_SAMPLE

        if cache and cache.prefetch(run.name, size):
            with self._lock:
                self._split.cached_bytes += size
            if large:
                return self._one_by_one(cache, run, wanted)
            return _released(run.samples(wanted, self._cached(cache, run)))
        if count == length or (self._whole_blocks and cache and not cache.full):
            data = self._fetch(run)
            if cache and cache.put(run.name, data) and large:
                return self._one_by_one(cache, run, wanted)
            return _released(run.samples(wanted, data))

        samples: list[Numbered] = []
        wrap = run.stop - wanted[0]
        for places in filter(None, (wanted[:wrap], wanted[wrap:])):
            part = run._replace(first=places[0], stop=places[-1] + 1)
            samples += part.samples(places, self._fetch(part))
        return _released(samples)

    def _one_by_one(self, cache: BlockCache, run: _Run, wanted: list[int]) -> Iterator[Numbered]:
        name, table, base = run.name, run.table, run.span[0]
        for turn, i in enumerate(wanted):
            start, size = table.span(i, i + 1)
            data = cache.read(name, start - base, size)
            if xxh3_64_intdigest(data) != table.checksums.item(i):
                yield from run.samples(wanted[turn:], self._repair(cache, run))
                return
            yield run.number << 32 | i, table.sample(i, data, start)

    def _cached(self, cache: BlockCache, run: _Run) -> bytes:
        data = cache.read(run.name, 0, run.span[1])
        try:
            run.table.check(run.first, run.stop, data, run.span[0])
        except CorruptData:
            return self._repair(cache, run)
        return data

    def _repair(self, cache: BlockCache, run: _Run) -> bytes:
        log.warning("A cached block of %s was damaged or removed, and is fetched again.", run.table.shard)
        cache.discard(run.name)
        data = self._fetch(run)
        cache.put(run.name, data)
        return data

    def _fetch(self, run: _Run) -> bytes:
        start, size = run.span

        def attempt() -> bytes:
            data = self._client.read_range(self._tars, run.shard.key, start, size)
            with self._lock:
                self._split.fetched_bytes += size
            run.table.check(run.first, run.stop, data, start)
            return data

        return self._persist(attempt)

    def _index(self, number: int) -> ShardIndex:
        dataset, indexes, shard = self._split.dataset, self._split.indexes, self._split.shards[number]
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
            raise CorruptData(f"The dataset {self._split.dataset.uri} is incomplete: {error}") from error


def _released(samples: list[Numbered]) -> Iterator[Numbered]:
    """Lets go of each sample as it is taken."""
    samples.reverse()
    while samples:
        yield samples.pop()
