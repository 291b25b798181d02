"""Which samples are scored, and the labels that the model knows them by."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from shardline.errors import ShardlineError
from shardline.models.classes import match
from shardline.models.lineage import Sources, open_recorded, unseen
from shardline.packing import pack
from shardline.packing.tables.finding import find_tables
from shardline.shards import NO_LABEL, Dataset, Sample, open_dataset
from shardline.shards.format.manifest import MANIFEST_KEY
from shardline.storage import open_store
from shardline.tasks import TaskKind
from shardline.tasks.base import Array
from shardline.tasks.report import Report


def choose_samples(
    data: str | Dataset | None, split: str | None, own: str | None, own_id: str | None
) -> tuple[Dataset, str]:
    """The dataset and split to score. `own` and `own_id` are those of the dataset that the model records."""
    dataset = open_dataset(data) if data else open_recorded(own, own_id)
    is_own = dataset.id == own_id
    if split is None:
        usable = [name for name in dataset.splits if not (is_own and name == "train")]
        split = next((name for name in ("val", "test") if name in usable), None)
        if split is None and len(usable) != 1:
            raise ShardlineError(
                f"{dataset.uri} has no val split. Name another dataset with --data, "
                f"or choose with --split from {', '.join(dataset.splits)}."
            )
        split = split or usable[0]
    dataset.shards(split)
    return dataset, split


def held_out(dataset: Dataset, split: str, trained_on: Sources) -> Dataset:
    """The dataset with only those samples of `split` that the model has not learnt from."""
    left = unseen(dataset, split, trained_on)
    if split not in left.splits:
        raise ShardlineError(
            f"The model was trained on all {dataset.splits[split]:,} of these samples, so no score of them "
            "is fair. Name others with --data, or ask for an optimistic score with --split train."
        )
    return left


class Labels:
    """Gives a dataset's samples the labels that the model knows them by."""

    def __init__(self, report: Report) -> None:
        self._report, self.task = report, report.task
        self._positions = match(report.labels, report.classes) if report.classes else None

    def relabelled(self, sample: Sample) -> Sample:
        if sample.label == NO_LABEL:
            if self._report.needs_class:
                raise ShardlineError(
                    f"The sample {sample.name} has no class to compare the answer with. Pack the dataset "
                    "from class folders or with --labels, or use `shardline score` for the answers alone."
                )
            return sample
        if self._positions is None:
            return sample
        if (position := self._positions[sample.label]) is None:
            labels, known = self._report.labels, self._report.classes
            raise ShardlineError(
                f"The model has no class {labels[sample.label]!r}. It lacks {self._positions.count(None)} of "
                f"the dataset's {len(labels)}, and its own include {', '.join(map(repr, known[:3]))}. "
                "Pack the dataset with the model's names, and without other classes."
            )
        return replace(sample, label=position)

    def target(self, sample: Sample) -> Array | int:
        return self._report.task.target(self.relabelled(sample))


@contextmanager
def packed(
    data: str | None,
    task: Callable[[], TaskKind],
    text_column: str | list[str] | None = None,
    label_column: str | None = None,
) -> Iterator[Dataset | None]:
    """A temporary dataset of `data`, if that is a table or a folder of them. A bad row is refused.

    Args:
        data: Where the samples are.
        task: Gives the model's task, which says how the labels are read.
        text_column: The table's column of texts, or the two of a pair.
        label_column: Its column of labels.
    """
    named = bool(text_column or label_column)
    if not data or open_store(data).exists(MANIFEST_KEY) or not find_tables(data, certain=named):
        if named:
            raise ShardlineError("--text-column and --label-column are for a table. Name one with --data.")
        yield None
        return
    kind = task().model_copy(update={"classes": ()})
    with tempfile.TemporaryDirectory(prefix="shardline-") as folder:
        yield pack(data, folder, task=kind, text_column=text_column, label_column=label_column, strict=True)
