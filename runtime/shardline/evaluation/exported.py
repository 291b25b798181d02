"""Evaluates an exported version as a server would run it."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

import numpy as np

from shardline.errors import ShardlineError
from shardline.evaluation.result import MISTAKES, Evaluation, OnProgress, refuse_nan
from shardline.evaluation.samples import Labels, choose_samples, held_out
from shardline.evaluation.version import LoadedVersion, choose_version
from shardline.models import lineage
from shardline.shards import Dataset, Sample
from shardline.shards.parallel import batched
from shardline.storage import Location
from shardline.tasks.base import Array
from shardline.tasks.report import Findings, report_of

_BATCH_SIZE = 64
_GROUP = 32  # samples, whose passages may be each other's negatives, as in a batch of validation


def evaluate_version(
    models: Location,
    name: str,
    *,
    version: int | None = None,
    data: str | Dataset | None = None,
    split: str | None = None,
    allow_unknown_overlap: bool = False,
    on_progress: OnProgress = lambda done, total: None,
) -> Evaluation:
    """Score a split's samples that were not trained on, with the version's own engine and preprocessing.

    Args:
        models: Where models are kept.
        name: The model's name.
        version: By default the promoted one or, if there is none, the newest.
        data: The dataset. By default, the one that the version was exported with.
        split: By default `val`, then `test`, then the only one that the model has not seen. With
            `train`, no sample is left out.
        allow_unknown_overlap: Score even if the runs or datasets that it learnt from can no longer be read.
        on_progress: Called with the samples that are done, and their total.
    """
    card = choose_version(models, name, version)
    wants_seen = split == "train"
    whole, split = choose_samples(data, split, card.dataset, card.dataset_id)
    seen = {} if wants_seen else lineage.of_version(card, whole, split).checked(allow_unknown_overlap)
    dataset = held_out(whole, split, seen)
    task = card.task_kind.for_samples(dataset.manifest.input, dataset.classes)
    described = partial(
        Evaluation,
        title=f"{name}, version {card.version} ({card.precision.upper()})",
        model={"model": name, "version": card.version, "precision": card.precision},
        task=task,
        dataset=dataset,
        split=split,
        left_out=whole.splits[split] - dataset.splits[split],
    )
    if card.task_kind.runtime:
        from shardline.evaluation.language import score_tokens

        scores = score_tokens(models, card, dataset, split, on_progress)
        return described(takes=card.input_kind, scores=scores, findings=Findings())
    report = report_of(task, dataset.classes)
    labels, model = Labels(report), LoadedVersion(models, card, truncate=True)  # as in training and the gate
    unscorable = ShardlineError(
        f"The outputs of {name} cannot be compared with the labels of {dataset.uri}. Evaluate the run that "
        "it came from, or export it with the --task and --classes that it has."
    )
    if len(card.outputs) != 1:
        raise unscorable
    done = 0
    with closing(_answers(model, dataset.samples(split), labels)) as batches:
        for rows, targets in batches:
            if len({row.shape for row in rows}) > 1 or not report.fits(outputs := np.stack(rows), targets):
                raise unscorable
            count = task.count_samples(targets)
            refuse_nan(outputs.reshape(1, -1) if len(outputs) > count else outputs, dataset, split, done)
            report.add(outputs, targets)
            done += count
            on_progress(done, dataset.splits[split])
    scores, findings = report.conclude(MISTAKES)
    return described(takes=model.takes, scores=scores | findings.scores, findings=findings)


def _answers(
    model: LoadedVersion, samples: Iterable[Sample], labels: Labels
) -> Generator[tuple[list[Array], Array], None, None]:
    """Batches of the model's outputs, and their targets."""
    takes = model.takes

    def files() -> Iterator[tuple[tuple[str, Any], bytes]]:
        for group in batched(samples, _GROUP):
            model.takes, rows, targets = takes.files_of(group, list(map(labels.target, group)))
            named = group if len(rows) == len(group) else [group[0]] * len(rows)
            for sample, row, target in zip(named, rows, targets, strict=True):
                yield (sample.name, target), row

    with closing(model.run(files())) as results:
        for batch in batched(results, _BATCH_SIZE):
            outputs = []
            for (sample, _), result in batch:
                if isinstance(result, ShardlineError):
                    raise ShardlineError(f"The sample {sample} cannot feed the model. {result}")
                outputs.append(result[model.card.outputs[0].name])
            yield outputs, np.array([target for (_, target), _ in batch])
