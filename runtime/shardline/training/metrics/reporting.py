"""Reports how a run is going: to the terminal or the log, its metrics files, the dashboard and a tracker."""

import json
import logging
import tempfile
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Self

from rich.console import Console
from rich.progress import Progress, TextColumn
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.event_file_writer import EventFileWriter

from shardline.contract import metrics
from shardline.errors import ShardlineError
from shardline.models.run import HEARTBEAT_FILE, HEARTBEAT_SECONDS, METRICS_FILE, read_history
from shardline.storage import LocalStore, OwnedStore
from shardline.storage.heartbeat import Heartbeat
from shardline.tasks import TaskKind
from shardline.telemetry import Metrics
from shardline.training.metrics.evaluation import Scores
from shardline.training.metrics.totals import Totals
from shardline.training.metrics.tracking.tracker import Tracker

log = logging.getLogger(__name__)

_LOG_SECONDS = 30
_FIGURES = (
    "loss",
    "samples_per_second",
    "tokens_per_second",
    "padding_share",
    "mfu",
    "peak_memory_gib",
    "data_wait_share",
    "cache_hit_share",
)

TENSORBOARD = "tensorboard"
_UPLOAD_SECONDS = 30


class Reporter:
    """Rank 0 has the only one."""

    def __init__(self, store: OwnedStore, step: int, task: TaskKind, tracker: Tracker | None = None) -> None:
        self.log, self._store = MetricsLog(store, step, tracker), store
        self._task_kind = task
        self._dashboard = Metrics()
        self._console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
        columns = *Progress.get_default_columns()[1:], TextColumn("{task.description}", markup=False)
        self._bar = Progress(
            *columns,
            console=self._console,
            transient=True,
            refresh_per_second=2,
            disable=not self._console.is_terminal,
        )
        self._task = self._bar.add_task("training", total=1)
        self._logged_at = time.monotonic()
        self._open = ExitStack()

    def __enter__(self) -> Self:
        self._open.enter_context(heartbeat(self._store))
        self._open.callback(self.log.close)
        self._open.enter_context(self._dashboard)
        if self._console.is_terminal:
            self._open.enter_context(self._bar)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def advance(self, progress: float) -> None:
        self._bar.update(self._task, completed=progress)

    def window(self, step: int, epoch: int, totals: Totals, lr: float, *, ends_epoch: bool) -> None:
        figures = {name: value for name in _FIGURES if (value := getattr(totals, name)) is not None}
        self.log.add(step, epoch, figures | {"lr": lr})
        self._dashboard.record(metrics.SAMPLES_PER_SECOND, totals.samples_per_second)
        self._dashboard.record(metrics.DATA_WAIT_SHARE, 100 * totals.data_wait_share)
        if totals.cached_bytes or totals.fetched_bytes:  # reads run ahead, so a window may have none
            self._dashboard.record(metrics.CACHE_HIT_SHARE, 100 * totals.cache_hit_share)
        self._bar.update(self._task, description=_line(step, epoch, totals))
        is_due = time.monotonic() - self._logged_at >= _LOG_SECONDS
        if is_due and not (self._console.is_terminal or ends_epoch):  # an epoch's end has a line of its own
            self._say(_line(step, epoch, totals))

    def start(self, scores: Scores) -> None:
        shown = [f"val {name} {self._task_kind.show(name, value)}" for name, value in scores.named.items()]
        self._say(f"before training: {', '.join([f'val loss {scores.loss:.4f}', *shown])}")

    def epoch(self, step: int, epoch: int, totals: Totals, scores: Scores | None) -> None:
        line = _line(step, epoch, totals)
        if scores is not None:
            scalars = {"val_loss": scores.loss}
            line += f", val loss {scores.loss:.4f}"
            for name, value in scores.named.items():
                scalars[f"val_{name}"] = value
                line += f", val {name} {self._task_kind.show(name, value)}"
            for name, figures in _short_names(scores.by_dataset).items():
                scalars |= {f"{name}/val_{key}": value for key, value in figures.items() if key != "samples"}
            self.log.add(step, epoch, scalars)
        self._say(line)

    def _say(self, line: str) -> None:
        self._logged_at = time.monotonic()
        self._console.print(line)


def _short_names(by_location: Mapping[str, Mapping[str, float]]) -> dict[str, Mapping[str, float]]:
    """By the last part of each location, if that tells them apart."""
    short = {location.rpartition("/")[2]: figures for location, figures in by_location.items()}
    return short if len(short) == len(by_location) else dict(by_location)


def _line(step: int, epoch: int, totals: Totals) -> str:
    figures = [f"loss {totals.loss:.4f}", f"{totals.samples_per_second:,.0f} samples/s"]
    if totals.tokens_per_second:
        figures.append(f"{totals.tokens_per_second:,.0f} tokens/s")
    if totals.mfu:
        figures.append(f"MFU {totals.mfu:.1%}")
    figures += [f"peak {totals.peak_memory_gib:.1f} GiB", f"data wait {totals.data_wait_share:.0%}"]
    return f"epoch {epoch}, step {step}: {', '.join(figures)}"


class MetricsLog:
    """The metrics file and TensorBoard's scalars. S3 cannot append, so both are uploaded whole.

    Rows after `step`, which an interrupted attempt wrote and this one will write again, are dropped.
    """

    def __init__(self, store: OwnedStore, step: int, tracker: Tracker | None = None) -> None:
        self._store, self._tracker = store, tracker
        self._rows = [json.dumps(row).encode() for row in read_history(store.base) if row["step"] <= step]
        self._scratch = tempfile.TemporaryDirectory(prefix="shardline-")
        self._events = EventFileWriter(self._scratch.name)
        self._events.add_event(Event(step=step + 1, session_log=SessionLog(status=SessionLog.START)))
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="metrics")
        self._uploaded_at, self._uploaded_rows = time.monotonic(), -1

    def add(self, step: int, epoch: int, scalars: Mapping[str, float]) -> None:
        now = time.time()
        row = {"step": step, "epoch": epoch, "time": round(now, 3), **scalars}
        self._rows.append(json.dumps(row).encode())
        if self._tracker:
            self._tracker.add(row)
        values = [Summary.Value(tag=name, simple_value=value) for name, value in scalars.items()]
        self._events.add_event(Event(wall_time=now, step=step, summary=Summary(value=values)))
        if time.monotonic() - self._uploaded_at >= _UPLOAD_SECONDS:
            self.flush()

    def flush(self) -> None:
        """Upload in the background. A failure is only logged."""
        self._uploaded_at = time.monotonic()
        self._thread.submit(self._upload)

    def close(self) -> None:
        self.flush()
        self._thread.shutdown()
        self._events.close()
        self._scratch.cleanup()

    def _upload(self) -> None:
        rows = self._rows[:]
        if len(rows) == self._uploaded_rows:
            return
        self._events.flush()
        try:
            self._store.write(METRICS_FILE, b"".join(row + b"\n" for row in rows))
            for path in Path(self._scratch.name).iterdir():
                self._store_events(f"{TENSORBOARD}/{path.name}", path.read_bytes())
            self._uploaded_rows = len(rows)
        except (ShardlineError, OSError) as error:
            log.warning("The run's metrics were not saved. %s", error)

    def _store_events(self, key: str, events: bytes) -> None:
        """A running TensorBoard follows a file that grows, but not one that is replaced."""
        base = self._store.base
        if isinstance(base, LocalStore) and base.exists(key):
            with (base.root / key).open("ab") as file:
                file.write(events[file.tell() :])
        else:
            self._store.write(key, events)


@contextmanager
def heartbeat(run: OwnedStore) -> Iterator[None]:
    """Shows that the run is alive, from a thread, since a step may take long. A failed write is ignored."""
    ended = threading.Event()

    def beat() -> None:
        with suppress(ShardlineError):
            run.write(HEARTBEAT_FILE, Heartbeat.now().encode())

    def repeat() -> None:
        while not ended.wait(HEARTBEAT_SECONDS):
            beat()

    beat()
    (thread := threading.Thread(target=repeat, name="heartbeat", daemon=True)).start()
    try:
        yield
    finally:
        ended.set()
        thread.join()
        with suppress(ShardlineError):
            run.delete(HEARTBEAT_FILE)
