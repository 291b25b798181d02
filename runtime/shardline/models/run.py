"""What a run records about itself. It is apart from training, so that reading it needs no torch."""

import json
import logging
import math
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import Field, field_validator

from shardline.documents import Document, Frozen
from shardline.errors import NotFound, Retryable, ShardlineError
from shardline.models.signature import SignatureDocument
from shardline.shards.format.manifest import Link
from shardline.storage import Location, Store, open_store
from shardline.storage.deletion import refuse_if_marked
from shardline.storage.heartbeat import Heartbeat

log = logging.getLogger(__name__)

RUN_FILE = "run.json"
METRICS_FILE = "metrics.jsonl"
OWNER_FILE = "owner.json"
USES = "used-by"
HEARTBEAT_FILE = "heartbeat.json"  # rank 0 writes it again and again, and deletes it as it ends
HEARTBEAT_SECONDS = 30
_MISSED_BEATS = 4


class Result(Frozen):
    run: str
    task: str | None = None
    steps: int
    epochs: int
    resumed_from: int | None
    final_loss: float  # the mean over the last epoch
    val_loss: float | None
    val_accuracy: float | None
    val_scores: dict[str, float] = Field(default_factory=dict)  # the task's metrics
    initial_scores: dict[str, float] = Field(default_factory=dict)  # the same, before the first step
    val_by_dataset: dict[str, dict[str, float]] = Field(default_factory=dict)  # of a mix, by location
    val_samples: int
    val_left_out: int = 0  # of the split, since they were trained on
    samples_per_second: float
    tokens: int | None = None  # over all ranks and epochs, without padding
    tokens_per_second: float | None = None
    padding_share: float | None = None
    cut_tokens: int | None = None
    mfu: float | None = None
    peak_memory_gib: float | None = None  # of one rank
    decode: str | None = None  # where images were being decoded at the end
    data_wait_share: float
    cache_hit_share: float
    limit: Literal["data", "compute"]
    advice: str
    gradient_bytes_sent: int | None  # by one rank, with --compress
    gradient_bytes_saved: int | None
    ranks: int
    device: str
    precision: str


class UsedDataset(Link):
    weight: float | None = None  # its share of an epoch, if one was chosen


class Code(Frozen):
    libraries: dict[str, str]
    commit: str | None = None
    modified: bool = False  # whether tracked files differed from that commit
    job: str | None = None  # the location of its spec, beside which is its source


class RunRecord(SignatureDocument):
    dataset: str  # of several, the one that `eval` and `export` take: the first that has a val split
    dataset_id: str
    datasets: list[UsedDataset] = Field(default_factory=list)  # see `trained_on`
    classes: list[str]
    settings: dict[str, Any]
    base_model: str | None = None  # SOURCE@REVISION of the published weights that it began with
    tracking_id: str | None = None  # by which each attempt finds the run in MLflow or W&B
    started: datetime | None = None  # an earlier release recorded none of these three, and no `Use`
    parent_step: int | None = None  # of the checkpoint that --init-from gave
    code: list[Code] = Field(default_factory=list)  # one more for each change between its attempts
    result: Result | None = None  # None until the run has finished

    @property
    def trained_on(self) -> list[UsedDataset]:
        """The location and id of each of its datasets. An earlier release recorded only `dataset`."""
        return self.datasets or [UsedDataset(location=self.dataset, id=self.dataset_id)]

    @property
    def began(self) -> datetime:
        """For comparing: a run that records no start is older than any that does."""
        return self.started or datetime.min.replace(tzinfo=UTC)

    @field_validator("settings")
    @classmethod
    def _name_the_model(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if not isinstance(settings.get("model"), str):
            raise ValueError("they name no model")
        return settings

    @classmethod
    def load(cls, store: Store) -> Self | None:
        try:
            return cls.parse(store.read(RUN_FILE), store.locate(RUN_FILE))
        except NotFound:
            return None


class Use(Document):
    """A note in a run, by which `clean` finds a model or a run that was made from it, wherever that is."""

    kind: Literal["model", "run"]
    location: str
    process: Heartbeat | None = None  # until the command ends


@contextmanager
def in_use(run: Location, by: Store, kind: Literal["model", "run"]) -> Iterator[None]:
    """Keeps `clean` from the run, if it is one, while `by` is made from it and for as long as that stays."""
    key, use = f"{USES}/{uuid.uuid4().hex}.json", Use(kind=kind, location=by.uri)
    store = _noted(run, key, use.model_copy(update={"process": Heartbeat.now()}))
    try:
        if store:
            refuse_if_marked(store)
        yield
    finally:
        with suppress(ShardlineError):  # the first note serves too, once its process is dead
            if store and any(by.entries()):
                store.write(key, use.encode())
            elif store:
                store.delete(key)


def _noted(run: Location, key: str, use: Use) -> Store | None:
    is_run = False
    try:
        if is_run := (store := open_store(run)).exists(RUN_FILE):
            store.write(key, use.encode())
            return store
    except Retryable:
        raise
    except ShardlineError as error:
        if is_run:
            log.warning("%s So `clean` finds this use only among the %ss that it searches.", error, use.kind)
    return None


def is_running(run: Store) -> bool:
    try:
        last = Heartbeat.parse(run.read(HEARTBEAT_FILE), run.locate(HEARTBEAT_FILE))
    except NotFound:
        return False
    return last.is_alive(_MISSED_BEATS * HEARTBEAT_SECONDS)


def read_history(run: Store) -> list[dict[str, float]]:
    """The finite numbers in each row of a run's metrics file. Damaged rows are left out, with a warning."""
    try:
        lines = run.read(METRICS_FILE).splitlines()
    except NotFound:
        return []
    rows = []
    for line in lines:
        try:
            row = {name: value for name, value in json.loads(line).items() if math.isfinite(value)}
        except (ValueError, TypeError, AttributeError):
            continue
        if "step" in row:
            rows.append(row)
    if len(rows) < len(lines):
        log.warning("%s has %d damaged rows.", run.locate(METRICS_FILE), len(lines) - len(rows))
    return rows
