"""Validation without the samples that the run trains on, or that the run it started from did."""

import logging
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from functools import partial

import numpy as np

from shardline.models import lineage
from shardline.models.run import RunRecord
from shardline.shards import Dataset, Shard
from shardline.shards.format.dataset import THREADS
from shardline.shards.format.index import Hashes
from shardline.shards.overlap import content_hashes, without
from shardline.storage import OwnedStore, Store
from shardline.training.peers import Peers
from shardline.training.settings import Settings

log = logging.getLogger(__name__)

_CHUNK_BYTES = 32 << 20


class HeldOut:
    """Every rank makes one. They share the reading, and a resumed run reads only what it has recorded."""

    def __init__(self, dataset: Dataset, run: Store, settings: Settings, earlier: RunRecord | None) -> None:
        self._peers = peers = Peers(settings.peer_timeout)
        self._seen = tempfile.TemporaryFile()  # noqa: SIM115 (filled on rank 0, and closed by `close`)
        self._is_recorded = earlier is not None and peers.first(partial(run.exists, lineage.SEEN_FILE))
        self.dataset = dataset
        if not self._is_recorded:
            found = peers.first(partial(_lineage, dataset, settings, earlier.began if earlier else None))
            if found.gap and earlier and not settings.allow_unknown_overlap:
                # A run of release 0.1 must resume. With no SEEN_FILE, `eval` and `export` meet the gap too.
                self.dataset = dataset.with_splits(dataset.manifest.splits | {"val": []})
                if peers.rank == 0:
                    log.warning(
                        "%s, so validation is off. To keep it, give --allow-unknown-overlap.", found.gap
                    )
            else:
                for source in found.checked(settings.allow_unknown_overlap).values():
                    self._add(source)
        if "val" in self.dataset.splits:
            own = np.concatenate(list(self._hashes(dataset, "val")))
            spooled = (np.frombuffer(chunk, "<u8") for chunk in self._chunks())
            seen = lineage.listed_in(run) if self._is_recorded else spooled
            self.dataset = peers.first(partial(without, dataset, "val", own, seen))
            if peers.rank == 0:
                lineage.report_left_out(dataset, self.dataset, "val")
        self.left_out = dataset.splits.get("val", 0) - self.dataset.splits.get("val", 0)
        peers.close()

    def record(self, run: OwnedStore) -> None:
        """On rank 0, before the run's first checkpoint."""
        if self._seen.tell():
            run.write_stream(lineage.SEEN_FILE, self._chunks())
        elif not self._is_recorded:
            run.delete(lineage.SEEN_FILE)  # of an attempt that reached no checkpoint
        self.close()

    def close(self) -> None:
        self._seen.close()

    def _add(self, source: Dataset | Store) -> None:
        if isinstance(source, Store):
            self._peers.first(lambda: self._seen.writelines(map(bytes, lineage.listed_in(source))))
            return
        for hashes in self._hashes(source, "train"):
            if self._peers.rank == 0:
                self._seen.write(np.unique(hashes).tobytes())

    def _chunks(self) -> Iterator[bytes]:
        self._seen.seek(0)
        yield from iter(partial(self._seen.read, _CHUNK_BYTES), b"")

    def _hashes(self, dataset: Dataset, split: str) -> Iterator[Hashes]:
        """Each shard's. The ranks take a few shards each at a time, so that none waits long for another."""
        shards, peers = dataset.shards(split), self._peers
        for start in range(0, len(shards), THREADS * peers.count):
            own = shards[start + THREADS * peers.rank :][:THREADS]
            for share in peers.each(partial(_read, dataset, own)):
                yield from share


def _read(dataset: Dataset, shards: list[Shard]) -> list[Hashes]:
    return list(content_hashes(dataset, shards))


def _lineage(dataset: Dataset, settings: Settings, began: datetime | None) -> lineage.Lineage:
    if dataset.stored_hashes(dataset.shards("train")[0]) is None:
        if "val" not in dataset.splits:
            return lineage.Lineage()  # `eval` and `export` can read the dataset, should they need to
        log.info("The dataset's indexes list no content, so it is read once to compare its splits.")
    found = lineage.of_run(settings.init_from, dataset, began) if settings.init_from else lineage.Lineage()
    return replace(found, sources={dataset.id: dataset} | found.sources)
