"""Evaluates a run's checkpoint in PyTorch, with the transform and the metrics that training uses."""

import logging
from collections.abc import Callable, Generator
from contextlib import closing
from copy import copy
from functools import partial
from typing import Any

import numpy as np
import torch

from shardline.errors import ShardlineError
from shardline.evaluation.result import MISTAKES, Evaluation, OnProgress, refuse_nan
from shardline.evaluation.samples import Labels, choose_samples, held_out
from shardline.loading import Loader
from shardline.loading.pipeline import ImageTransform
from shardline.models import lineage
from shardline.models.run import read_history
from shardline.shards import Dataset, Sample
from shardline.storage import Location, open_store
from shardline.tasks.base import Array
from shardline.tasks.loss import compute_loss, nonzero
from shardline.tasks.report import Findings, report_of
from shardline.training import Recipe, load_trained
from shardline.training.data.adapter import adapter_of
from shardline.training.runs.run_file import RunFile

log = logging.getLogger(__name__)


@torch.no_grad()
def evaluate_run(
    run: Location,
    *,
    data: str | Dataset | None = None,
    split: str | None = None,
    best: bool = False,
    allow_unknown_overlap: bool = False,
    on_progress: OnProgress = lambda done, total: None,
) -> Evaluation:
    """Score a split's samples that were not trained on, in FP32, on a GPU if there is one.

    Args:
        run: A run of `shardline train`. A recipe that it names is imported.
        data: The dataset. By default, the one that the run trained on.
        split: By default `val`, then `test`, then the only one that the run did not train on. With
            `train`, no sample is left out.
        best: Take the best checkpoint in place of the last.
        allow_unknown_overlap: Score even if the runs or datasets that it learnt from can no longer be read.
        on_progress: Called with the samples that are done, and their total.
    """
    store = open_store(run)
    described = RunFile.trained(store)
    wants_seen = split == "train"
    whole, split = choose_samples(data, split, described.dataset, described.dataset_id)
    seen = {} if wants_seen else lineage.of_run(store, whole).checked(allow_unknown_overlap)
    dataset = held_out(whole, split, seen)
    task = described.task_kind.for_samples(dataset.manifest.input, dataset.classes)
    trained = load_trained(store, best=best)
    if not trained.finished and not best:
        log.warning("The run has not finished. Scoring its checkpoint of step %d.", trained.step)
    recipe, report = trained.recipe, report_of(task, dataset.classes)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model, on_device = trained.model.to(device), adapter_of(recipe).on_device(device)
    objective, loss_of = recipe.objective(task), recipe.loss_for(task)
    batches = adapter_of(recipe).scored_batches(dataset, split, task, described.as_settings(), device)
    size = described.settings.get("batch_size") or recipe.batch_size
    batches = batches or _batches(dataset, split, recipe, size, Labels(report), device)
    done, sums, fits = 0, torch.zeros(2, dtype=torch.float64, device=device), True
    validated: list[tuple[Array, Array]] = []
    with closing(batches):
        for inputs, target, samples in batches:
            output = model(*on_device(inputs))
            if fits := fits and isinstance(output, torch.Tensor):
                outputs, targets = output.float().cpu().numpy(), target.cpu().numpy()
                if fits := report.fits(outputs, targets):
                    refuse_nan(
                        outputs.reshape(1, -1) if len(outputs) > samples else outputs, dataset, split, done
                    )
                    report.add(outputs, targets)
            if (pair := objective.validate(output, target)) is not None:
                validated.append(pair)
            sums += torch.stack(compute_loss(loss_of, output, target))
            done += samples
            on_progress(done, dataset.splits[split])
    scores = objective.scores(*map(np.concatenate, zip(*validated, strict=True))) if validated else {}
    findings = report.conclude(MISTAKES)[1] if fits else Findings()
    return Evaluation(
        title=f"{store.uri.rpartition('/')[2]}: {trained.model_name}, step {trained.step}",
        model={"run": store.uri, "model": trained.model_name, "step": trained.step},
        takes=described.input_kind,
        task=task,
        dataset=dataset,
        split=split,
        left_out=whole.splits[split] - dataset.splits[split],
        scores=scores | findings.scores | {"loss": float(sums[0] / nonzero(sums[1]))},
        findings=findings,
        history=read_history(store),
    )


def _batches(
    dataset: Dataset, split: str, recipe: Recipe, size: int, labels: Labels, device: torch.device
) -> Generator[tuple[list[Any], torch.Tensor, int], None, None]:
    options = _reading(recipe, labels)
    loader = Loader(dataset, split, size, shuffle=False, rank=0, world_size=1, device=device, **options)
    with closing(loader), closing(iter(loader)) as batches:
        for *inputs, target in batches:
            yield inputs, target, labels.task.count_samples(target)


def _reading(recipe: Recipe, labels: Labels) -> dict[str, Any]:
    """The Loader's arguments. Whichever transform reads a sample, it sees the model's own label."""
    transform = recipe.eval_transform or adapter_of(recipe).eval_transform(labels.target)
    if transform is None:
        raise ShardlineError("The run's recipe cannot read samples. Give it an eval_transform.")
    if not isinstance(transform, ImageTransform):
        relabelling = partial(_after_relabelling, labels, transform)
        return {"transform": relabelling, "collate": recipe.collate, "workers": 0}
    if recipe.eval_transform:
        own, transform = transform.target, copy(transform)
        transform.target = partial(_after_relabelling, labels, own) if own else labels.target
    return {"transform": transform}


def _after_relabelling(labels: Labels, read: Callable[[Sample], Any], sample: Sample) -> Any:
    return read(labels.relabelled(sample))
