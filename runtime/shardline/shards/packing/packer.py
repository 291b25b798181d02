"""`pack`: plan from the listing alone, then stream the files into shards, journalling each."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from shardline.errors import ShardlineError
from shardline.shards.dataset import Dataset
from shardline.shards.draft import INDEXES, JOURNAL, TARS, Draft, Step
from shardline.shards.manifest import FORMAT_VERSION, Shard
from shardline.shards.packing.kinds import attach_sidecars, skip_strays
from shardline.shards.packing.label_csv import LabelCsv
from shardline.shards.packing.labels import label_by_csv
from shardline.shards.packing.layout import hold_out, label_by_folders
from shardline.shards.packing.listing import Listing
from shardline.shards.packing.reading import SampleReader
from shardline.shards.parallel import Progress, in_parallel
from shardline.shards.sample import Sample
from shardline.shards.writing import SHARD_SIZE, check_shard_size, write_shards
from shardline.storage import LocalStore, Location, Store, open_store, read_object

log = logging.getLogger(__name__)


def pack(
    source: Location,
    dataset: Location,
    *,
    labels: str | os.PathLike[str] | None = None,
    file_column: str | None = None,
    label_column: str | None = None,
    shard_size: int = SHARD_SIZE,
    val_fraction: float | None = None,
    resize: int | None = None,
    keep_other_files: bool = False,
    strict: bool = False,
    seed: int = 0,
    workers: int | None = None,
    progress: Progress = lambda done, total: None,
) -> Dataset:
    """Shuffle the files under `source` into shards. Called again, it continues, or returns what it made."""
    files, store = open_store(source), open_store(dataset)
    check_shard_size(shard_size)
    if val_fraction is not None and not 0 <= val_fraction < 1:
        raise ShardlineError(f"--val-fraction must be at least 0 and below 1, not {val_fraction}.")
    if resize is not None and resize < 1:
        raise ShardlineError(f"--resize must be a number of pixels above 0, not {resize}.")
    if labels is None and (file_column or label_column):
        raise ShardlineError("--file-column and --label-column need --labels.")
    _check_apart(files, store)
    table = None if labels is None else LabelCsv(str(labels), read_object(labels), file_column, label_column)
    workers = workers or (min(32, os.cpu_count() or 1) + 2 if isinstance(files, LocalStore) else 32)

    with closing(Listing(files, seed, progress)) as listing:
        attach_sidecars(listing)
        if table:
            label_by_csv(listing, table)
        skip_strays(listing, workers, keep=keep_other_files or table is not None)
        if not table:
            label_by_folders(listing)
        _check_not_empty(listing)
        if val_fraction:
            hold_out(listing, val_fraction)

        options = FORMAT_VERSION, listing.digest(), shard_size, resize, seed, strict
        draft = Draft(store, hashlib.sha256(repr(options).encode()).hexdigest())
        if published := draft.published():
            return published
        draft.begin()
        classes = listing.classes()
        writer = _Writer(listing, draft, SampleReader(files, classes, resize), workers, strict, progress)
        splits = {split: writer.write(split, shard_size) for split in ("train", "val", "test")}
        _check_not_empty(listing)
        return draft.publish(classes, splits, listing.tally(), listing.left_out())


class _Writer:
    def __init__(
        self,
        listing: Listing,
        draft: Draft,
        read: SampleReader,
        workers: int,
        strict: bool,
        progress: Progress,
    ) -> None:
        self._listing, self._draft, self._read = listing, draft, read
        self._workers, self._strict, self._progress = workers, strict, progress
        self._rejected: dict[str, str] = {}
        if strict and (first := next(listing.left_out(), None)) and first.outcome == "rejected":
            raise ShardlineError(f"{listing.source.locate(first.name)}: {first.reason}")
        for step in draft.steps:
            for name, reason in step.rejected.items():
                listing.reject(name, reason)
        self._total = listing.count("samples")
        self._done = sum(step.shard.samples for step in draft.steps)
        if self._done:
            log.info("Continuing after %d of %d samples.", self._done, self._total)

    def write(self, split: str, shard_size: int) -> list[Shard]:
        steps = [step for step in self._draft.steps if step.split == split]
        shards = [step.shard for step in steps]
        samples = self._samples(split, steps[-1].last_name if steps else None)
        for shard, last_name in write_shards(self._draft.store, split, samples, shard_size, len(shards)):
            self._draft.record(Step(split=split, shard=shard, last_name=last_name, rejected=self._rejected))
            self._rejected = {}
            shards.append(shard)
        return shards

    def _samples(self, split: str, after: str | None) -> Iterator[Sample]:
        items = self._listing.shuffled(split, after)
        for item, result in in_parallel(self._read, items, self._workers, lambda item: item.size):
            self._done += 1
            self._progress(self._done, self._total)
            if isinstance(result, Sample):
                yield result
            elif self._strict:
                raise ShardlineError(f"{self._listing.source.locate(item.name)}: {result}")
            else:
                self._rejected[item.name] = result
                self._listing.reject(item.name, result)


def _check_apart(source: Store, dataset: Store) -> None:
    def real(store: Store) -> str:
        return (
            f"{Path(store.uri).resolve() if isinstance(store, LocalStore) else store.uri}".rstrip("/") + "/"
        )

    written = tuple(real(dataset.child(folder)) for folder in (TARS, INDEXES, JOURNAL))
    if real(dataset).startswith(real(source)) or real(source).startswith(written):
        raise ShardlineError(
            f"The dataset {dataset.uri} would be written inside the source {source.uri}. Put it elsewhere."
        )


def _check_not_empty(listing: Listing) -> None:
    if listing.count("samples"):
        return
    source = listing.source
    if first := next(listing.left_out(), None):
        found = listing.count("files")
        raise ShardlineError(
            f"None of the {found:,} files in {source.uri} can be packed. {first.name}: {first.reason}"
        )
    if isinstance(source, LocalStore) and not source.root.is_dir():
        raise ShardlineError(
            f"The source {source.uri} {'is not a folder' if source.root.exists() else 'does not exist'}."
        )
    raise ShardlineError(f"There are no files under {source.uri}.")
