"""The samples that calibrate a model, and the separate ones that score it."""

import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from torch import Tensor

from shardline.errors import ShardlineError
from shardline.export.graph import Arrays
from shardline.export.options import Options
from shardline.export.source import ExportSource
from shardline.loading import Loader
from shardline.loading.pipeline import ImageTransform
from shardline.models import TensorSpec, ir, lineage
from shardline.shards import NO_LABEL, Dataset, Sample
from shardline.tasks.ranking import Judged, Ranking
from shardline.training.data.adapter import adapter_of

log = logging.getLogger(__name__)

HELD_OUT = "val"
FEWEST_EXAMPLE_ROWS = 32
FEWEST_SAMPLES, _ENOUGH_TOKENS = 20, 100
_BATCH_SIZE = 16
_MOST_ROWS = 64  # of a batch, where a sample has several


@dataclass(frozen=True)
class Batch:
    inputs: Arrays
    target: Tensor | None = None

    def __len__(self) -> int:
        return len(np.atleast_1d(self.inputs[0]))

    def __getitem__(self, rows: slice) -> "Batch":
        inputs = tuple(values[rows] for values in self.inputs)
        return Batch(inputs, None if self.target is None else self.target[rows])

    def split(self, size: int) -> list["Batch"]:
        return [self[start : start + size] for start in range(0, len(self), size)]


@dataclass(frozen=True)
class Samples:
    # NNCF takes the mean of each batch's extremes. Batches of one would clip, and double the error.
    calibration: list[Batch]
    scoring: Iterable[Batch]  # can be read more than once
    count: int  # of scoring samples


def held_out(source: ExportSource, options: Options) -> ExportSource:
    """The source, with a dataset whose split to score has nothing that the model was trained on."""
    dataset, split = source.dataset, options.split or HELD_OUT
    if dataset is None or split == "train" or split not in dataset.splits:
        return source
    trained_on = lineage.of_run(source.run, dataset) if source.run else lineage.Lineage({dataset.id: dataset})
    left = lineage.unseen(dataset, split, trained_on.checked(options.allow_unknown_overlap))
    # A language model's exporter can sample its own text to score.
    if split not in left.splits and (options.split or not source.task.exporter):
        raise ShardlineError(
            f"All {dataset.splits[split]:,} {split} samples of {dataset.uri} are training samples too, so no "
            "score of them is fair. Name others with --data, or accept optimistic scores with --split train."
        )
    return replace(source, dataset=left)


def require_enough(dataset: Dataset, split: str, options: Options, tokens: int) -> None:
    """`tokens` are those that are scored one by one, if any."""
    count, allowed = dataset.splits[split], options.allow_few_samples or options.gate_is_off
    if count < FEWEST_SAMPLES and tokens < _ENOUGH_TOKENS and not allowed:
        raise ShardlineError(
            f"{dataset.uri} has {count} {split} samples to score, and it takes {FEWEST_SAMPLES} to tell a "
            "broken model from a sound one. Name more with --data, or give --allow-few-samples."
        )


def choose_split(source: ExportSource, options: Options) -> str | None:
    """Refuses before any conversion, so that the user does not wait to hear it."""
    dataset = source.dataset
    if dataset is None:
        if options.split:
            raise ShardlineError("--split names part of a dataset, so it needs --data.")
        rows = {len(np.atleast_1d(example.numpy())) for example in source.graph.example}
        if options.precision == "int8" and (len(rows) > 1 or min(rows) < FEWEST_EXAMPLE_ROWS):
            examples_will_do = adapter_of(source.recipe).calibrates_on_examples
            more = f" or {FEWEST_EXAMPLE_ROWS} or more example rows" if examples_will_do else ""
            raise ShardlineError(
                f"INT8 needs real samples to calibrate and score. Give --data DATASET{more}, "
                "or use --precision fp32."
            )
        return None
    if options.split or HELD_OUT in dataset.splits:
        dataset.shards(split := options.split or HELD_OUT)
        return split
    if options.precision == "fp32":
        log.warning("%s has no held-out split, so accuracy is not measured.", dataset.uri)
        return None
    raise ShardlineError(
        f"{dataset.uri} has no held-out split, so INT8's loss of accuracy cannot be measured. Name a dataset "
        "that has one with --data (`pack --val-fraction 0.1` makes one), accept optimistic scores with "
        "--split train, or use --precision fp32."
    )


def draw(source: ExportSource, split: str | None, fixed_batch: int | None, options: Options) -> Samples:
    """`fixed_batch` is the only batch size that the model takes, if it has one."""
    wanted = options.calibration_samples if options.precision == "int8" else 0
    if fixed_batch not in (None, 1) and (wanted or split):
        raise ShardlineError(
            f"The model takes only batches of {fixed_batch}, so samples cannot calibrate or score it. "
            "Have it take the size from its input, or use --precision fp32 with no --data."
        )
    if source.dataset is None or split is None:
        example = Batch(tuple(values.numpy() for values in source.graph.example))
        if not wanted:
            return Samples([], [example], len(example))
        half = len(example) // 2
        return Samples(example[: min(half, wanted)].split(_BATCH_SIZE), [example[half:]], len(example) - half)
    read = partial(SplitBatches, source, fixed_batch=fixed_batch)
    scoring = read(split, options.max_samples)
    if source.dataset.splits[split] < FEWEST_SAMPLES:
        targets = [batch.target for batch in scoring if batch.target is not None]
        tokens = sum(each.numel() for each in targets if each.ndim > 1 and not each.is_floating_point())
        require_enough(source.dataset, split, options, tokens)
    calibration = list(read("train", wanted)) if wanted else []
    return Samples(calibration, scoring, scoring.count)


class SplitBatches:
    """A seeded random part of a split, or all of it, with the inputs and targets that training scores."""

    def __init__(self, source: ExportSource, split: str, limit: int | None, fixed_batch: int | None) -> None:
        recipe, dataset = source.recipe, source.dataset
        assert dataset is not None
        available = sum(shard.samples for shard in dataset.shards(split))
        self.count = min(limit or available, available)
        self._adapter, self._task = adapter_of(recipe), source.task
        own = recipe.eval_transform and not isinstance(recipe.eval_transform, ImageTransform)
        target: Callable[[Sample], Any] = partial(_relabelled, source.task.target, source.targets)
        if isinstance(source.task, Ranking):
            target = source.task.target
            self._has_targets = _has_target(dataset, target)
        elif dataset.classes and source.targets is None and dataset.task_kind().one_class:
            self._has_targets = False  # its classes are not the model's
        else:
            self._has_targets = bool(own) or _has_target(dataset, target)
        target = target if self._has_targets else attrgetter("label")
        transform = recipe.eval_transform or self._adapter.eval_transform(target)
        options: dict[str, Any] = {"transform": transform}
        if isinstance(transform, ImageTransform):
            options["transform"] = copy(transform)
            options["transform"].target = transform.target or target
        else:
            each = (
                partial(_relabelled, transform, source.targets)
                if transform
                else partial(_prepared, source, target)
            )
            # No worker processes: forking is unsafe once OpenVINO has started its threads.
            options = {"transform": each, "collate": recipe.collate, "workers": 0}
        self._loader = Loader(dataset, split, fixed_batch or _BATCH_SIZE, rank=0, world_size=1, **options)

    def __iter__(self) -> Iterator[Batch]:
        left = self.count
        self._loader.set_epoch(0)  # every pass draws the same samples
        with closing(iter(self._loader)) as batches:
            for *inputs, target in batches:
                arrays = tuple(values.contiguous().numpy() for values in self._adapter.as_prepared(inputs))
                batch = Batch(arrays, target if self._has_targets else None)
                count = (
                    self._task.count_samples(target) if self._has_targets and self._task.ranks else len(batch)
                )
                yield from [batch[:left]] if count == len(batch) else batch.split(_MOST_ROWS)
                left -= count
                if left <= 0:
                    return


def _has_target(dataset: Dataset, target: Callable[[Sample], Any]) -> bool:
    """A dataset with no labels, or with another task's, can still calibrate the model."""
    try:
        first = next(dataset.samples(next(iter(dataset.splits))))
        if isinstance(found := target(first), Judged):
            return True
        return bool(np.ndim(found) or (dataset.classes and dataset.task_kind().one_class))
    except ShardlineError:
        return False


def _relabelled(transform: Any, targets: list[int] | None, sample: Sample) -> Any:
    """Targets are made from labels as the model knows them."""
    return transform(
        replace(sample, label=targets[sample.label]) if targets and sample.label != NO_LABEL else sample
    )


def _prepared(source: ExportSource, target: Callable[[Sample], Any], sample: Sample) -> tuple[Any, ...]:
    """With no transform, the input itself reads the sample."""
    takes, graph = source.recipe.input_kind, source.graph
    ports = [
        TensorSpec(name=name, datatype=ir.DATATYPES[example.numpy().dtype.name], shape=tuple(example.shape))
        for name, example in zip(graph.input_names, graph.example, strict=True)
    ]
    try:
        return (*takes.prepare(takes.file_of(sample), ports), target(sample))
    except ShardlineError as error:
        fault = str(error).replace("The file", f"The sample {sample.name}", 1)
        raise ShardlineError(f"{fault} For other data, return a Recipe with an eval_transform.") from error
