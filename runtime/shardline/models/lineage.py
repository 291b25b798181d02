"""What a model was trained on, so that its scores can leave those samples out."""

import logging
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import TypeAlias

import numpy as np

from shardline.errors import Retryable, ShardlineError
from shardline.models.card import Card
from shardline.models.run import RunRecord
from shardline.shards import Dataset, open_dataset
from shardline.shards.format.index import Hashes
from shardline.shards.overlap import content_hashes, without
from shardline.storage import Location, Store, open_store

log = logging.getLogger(__name__)

SEEN_FILE = "trained-on.bin"
_READ_BYTES = 32 << 20

# By a dataset's id: that dataset, for its train split, or a run, for the hashes in its SEEN_FILE.
Sources: TypeAlias = dict[str, Dataset | Store]


@dataclass
class Lineage:
    sources: Sources = field(default_factory=dict)
    gap: str | None = None  # why there may be more

    def checked(self, allow_unknown_overlap: bool) -> Sources:
        if self.gap and not allow_unknown_overlap:
            raise ShardlineError(
                f"{self.gap}, so scores could count samples that the model was trained on. "
                "Put it back, or give --allow-unknown-overlap."
            )
        return self.sources

    def add_dataset(self, location: str, dataset_id: str, opened: Dataset) -> None:
        with _if_readable():
            dataset = opened if opened.id == dataset_id else open_dataset(location)
            if dataset.id == dataset_id:
                self.sources[dataset_id] = dataset
                return
        self.gap = self.gap or f"The dataset {dataset_id} can no longer be read at {location}"


def open_recorded(location: str | None, dataset_id: str | None) -> Dataset:
    """The dataset that a run or a card records, unless another has taken its place."""
    if location is None:
        raise ShardlineError("The model records no dataset. Name one with --data.")
    try:
        dataset = open_dataset(location)
    except ShardlineError as error:
        raise type(error)(f"{error} If the model's dataset has moved, name it with --data.") from error
    if dataset.id != dataset_id:
        raise ShardlineError(
            f"{dataset.uri} is no longer the dataset that the model was made with, so its held-out samples "
            "may have been seen in training. To use it anyway, name it with --data."
        )
    return dataset


def of_run(run: Location, opened: Dataset, used_at: datetime | None = None) -> Lineage:
    """A run with no SEEN_FILE is traced through its dataset and --init-from.

    `opened` saves a lookup. A run that began after `used_at` has taken the place of the one that is meant.
    """
    found, store, visited = Lineage(), open_store(run), set()
    while store.uri not in visited:
        visited.add(store.uri)
        if not (record := _record(store)):
            return replace(found, gap=f"The run {store.uri} can no longer be read")
        if used_at and record.began > used_at:
            return replace(found, gap=f"The run {store.uri} has been replaced by a later one")
        if store.exists(SEEN_FILE):
            found.sources[record.dataset_id] = store
            break
        for used in record.trained_on:
            found.add_dataset(used.location, used.id, opened)
        store, used_at = open_store(record.settings.get("init_from") or store), record.began
    return found


def run_of(card: Card) -> tuple[str | None, int | None]:
    """The location of the run that made a version, and the step of its checkpoint."""
    described = re.search(r", step (\d+) of (.+)", card.source)  # a card of release 0.1 has no `run`
    return (card.run or described[2], int(described[1])) if described else (card.run, None)


def of_version(card: Card, opened: Dataset, split: str) -> Lineage:
    """A model that no run made is taken to have learnt from the train splits that it is known with."""
    if run := run_of(card)[0]:
        found = of_run(run, opened, card.created)
        if not found.gap:
            return found
    else:
        found = Lineage({} if split == "train" else {opened.id: opened})
    if card.dataset and card.dataset_id and card.dataset_id not in found.sources:
        found.add_dataset(card.dataset, card.dataset_id, opened)
    return found


def unseen(dataset: Dataset, split: str, sources: Sources) -> Dataset:
    """`dataset` without the samples of `split` that the model was trained on."""
    if not sources:
        return dataset
    own = np.concatenate(list(content_hashes(dataset, dataset.shards(split))))
    left = without(dataset, split, own, (hashes for each in sources.values() for hashes in _hashes(each)))
    report_left_out(dataset, left, split)
    return left


def report_left_out(whole: Dataset, left: Dataset, split: str) -> None:
    total = whole.splits[split]
    if count := total - left.splits.get(split, 0):
        log.info("Scores leave out the %s of %s %s samples that were trained on.", count, total, split)


def listed_in(run: Store) -> Iterator[Hashes]:
    size = run.entry(SEEN_FILE).size
    for start in range(0, size, _READ_BYTES):
        yield np.frombuffer(run.read_range(SEEN_FILE, start, min(_READ_BYTES, size - start)), "<u8")


def _hashes(source: Dataset | Store) -> Iterable[Hashes]:
    if isinstance(source, Store):
        return listed_in(source)
    return content_hashes(source, source.manifest.splits.get("train", []))


def _record(run: Store) -> RunRecord | None:
    with _if_readable():
        return RunRecord.load(run)
    return None


@contextmanager
def _if_readable() -> Iterator[None]:
    try:
        yield
    except Retryable:
        raise
    except ShardlineError:
        pass
