"""A dataset being written: its claim on a location, its journal, and the manifest that ends it."""

import json
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Literal, NamedTuple

from pydantic import BaseModel

from shardline.errors import Conflict, NotFound, ShardlineError
from shardline.shards.dataset import Dataset, open_dataset
from shardline.shards.manifest import FORMAT_VERSION, MANIFEST_KEY, Manifest, Shard, Tally, content_id
from shardline.storage import LocalStore, Store

log = logging.getLogger(__name__)

LEFT_OUT_KEY = "left-out.jsonl"
TARS, INDEXES, JOURNAL = "shards", "index", "pending"
_CLAIM_KEY = f"{JOURNAL}/claim.json"


class LeftOut(NamedTuple):
    name: str
    outcome: Literal["skipped", "rejected"]  # not meant as a sample; meant as one, but unusable
    reason: str


class Step(BaseModel):
    """A journal entry, written once a shard and its index are stored."""

    split: str
    shard: Shard
    last_name: str
    rejected: dict[str, str]  # reasons by name, since the step before


class _Claim(BaseModel):
    format_version: int = FORMAT_VERSION
    origin: str
    folders: list[str]  # those that hold nothing but this writer's objects


class Draft:
    """`origin` identifies the input. Work left by the same origin continues; any other is discarded."""

    def __init__(self, store: Store, origin: str) -> None:
        self.store = store
        self.steps: list[Step] = []
        self._origin = origin

    def published(self) -> Dataset | None:
        """The dataset, if this very input has been published here already."""
        if not self.store.exists(MANIFEST_KEY):
            return None
        dataset = open_dataset(self.store)
        if dataset.manifest.origin != self._origin:
            raise Conflict(
                f"{self.store.uri} already holds the dataset {dataset.id}, made from other files or "
                "options. A dataset never changes: choose a new location."
            )
        return dataset

    def begin(self, *, writes_tars: bool = True) -> None:
        folders = [TARS, INDEXES] if writes_tars else [INDEXES]
        claim = self._claim()
        if claim and claim.origin == self._origin:
            with suppress(NotFound):
                while True:
                    self.steps.append(Step.model_validate_json(self.store.read(self._next_step_key())))
        else:
            if claim:
                log.warning("Starting again: the files or options differ from the interrupted attempt's.")
                self._clear([*(name for name in folders if name in claim.folders), JOURNAL])
            for folder in map(self.store.child, folders):
                if any(entry.key for entry in folder.entries()):
                    raise Conflict(f"{folder.uri} already holds other files. Choose a new location.")
            claim = _Claim(origin=self._origin, folders=folders)
            self.store.write(_CLAIM_KEY, claim.model_dump_json().encode())
        for folder in map(self.store.child, folders):
            if isinstance(folder, LocalStore):
                folder.discard_unfinished()

    def record(self, step: Step) -> None:
        self._check_claim()
        self.store.write(self._next_step_key(), step.model_dump_json().encode())
        self.steps.append(step)

    def publish(
        self,
        classes: Sequence[str],
        splits: Mapping[str, list[Shard]],
        files: Tally,
        left_out: Iterable[LeftOut] = (),
        shards_at: str | None = None,
    ) -> Dataset:
        self._check_claim()
        self.store.write_stream(LEFT_OUT_KEY, (f"{json.dumps(i._asdict())}\n".encode() for i in left_out))
        splits = {name: shards for name, shards in splits.items() if shards}
        manifest = Manifest(
            id=content_id(classes, splits),
            classes=list(classes),
            splits=splits,
            shards_at=shards_at,
            files=files,
            origin=self._origin,
        )
        manifest.publish(self.store)
        with suppress(ShardlineError):  # the dataset is whole even if this writer may not delete
            self._clear([JOURNAL])
        return Dataset(self.store, manifest)

    def _next_step_key(self) -> str:
        return f"{JOURNAL}/{len(self.steps):06}.json"

    def _claim(self) -> _Claim | None:
        try:
            return _Claim.model_validate_json(self.store.read(_CLAIM_KEY))
        except NotFound:
            return None

    def _check_claim(self) -> None:
        claim = self._claim()
        if not claim or claim.origin != self._origin:
            raise Conflict(f"Another command has begun writing to {self.store.uri}.")

    def _clear(self, folders: Iterable[str]) -> None:
        """The claim sorts last in the journal, so it outlives everything that it vouches for."""
        for folder in map(self.store.child, folders):
            for entry in list(folder.entries()):
                folder.delete(entry.key)
            if isinstance(folder, LocalStore):
                with suppress(OSError):
                    folder.root.rmdir()


def left_out(dataset: Dataset) -> Iterator[LeftOut]:
    """Each file that was not packed, rejected ones first."""
    for line in dataset.store.read(LEFT_OUT_KEY).splitlines():
        yield LeftOut(**json.loads(line))
