"""Scores each form of a model on the same samples, and refuses one that lost too much."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shardline.errors import ShardlineError
from shardline.export.graph import Arrays
from shardline.export.options import Options
from shardline.export.samples import Batch
from shardline.export.source import Source
from shardline.models import Accuracy, Evaluation
from shardline.models.card import Metric
from shardline.models.reference import spread

log = logging.getLogger(__name__)

_ROUNDING = 1e-9
_MEANING = {
    "accuracy": "accuracy",
    "agreement": "agreement with PyTorch's top class",
    "closeness": "closeness to PyTorch's outputs",
}


class GateFailed(ShardlineError):
    """The converted model lost more than was allowed. Nothing was published."""


class Judge:
    """Marks outputs against labels where the model has any that fit, and otherwise against PyTorch."""

    def __init__(self, source: Source, first: Batch, from_dataset: bool) -> None:
        self._graph, self._correct = source.graph, source.recipe.correct
        expected = self._graph.infer(first.inputs)
        self._spreads = [spread(output) for output in expected]
        self.metric: Metric = "closeness"
        if (
            first.target is not None
            and self._correct(self._graph.restore(expected), first.target) is not None
        ):
            self.metric = "accuracy"
        elif from_dataset and source.recipe.preprocessing and source.graph.width != 1:
            self.metric = "agreement"
        if from_dataset and self.metric != "accuracy":
            log.warning("The dataset has no labels that fit the model. Scoring %s.", _MEANING[self.metric])

    def mark(self, outputs: Arrays, expected: Arrays, batch: Batch) -> tuple[float, int]:
        """Marks won, and marks possible."""
        if self.metric == "closeness":
            worst = max(map(_error, outputs, expected, self._spreads))
            return max(0.0, 1 - worst) * len(batch), len(batch)
        if self.metric == "agreement":
            return float((outputs[0].argmax(1) == expected[0].argmax(1)).sum()), len(batch)
        assert batch.target is not None
        hits = self._correct(self._graph.restore(outputs), batch.target)
        assert hits is not None
        return float(hits.sum()), hits.numel()

    def score(
        self,
        engines: Mapping[str, Callable[[Arrays], Arrays]],
        batches: Iterable[Batch],
        advance: Callable[[int], None],
    ) -> Accuracy:
        """One pass, in which PyTorch and every engine get the very same arrays."""
        marks = {name: np.zeros(2) for name in ("torch", *engines)}
        done = 0
        for batch in batches:
            expected = self._graph.infer(batch.inputs)
            if any(np.isnan(output).any() for output in expected):
                raise GateFailed("The model gives NaN in PyTorch, so its training has probably diverged.")
            marks["torch"] += self.mark(expected, expected, batch)
            for name, infer in engines.items():
                marks[name] += self.mark(infer(batch.inputs), expected, batch)
            done += len(batch)
            advance(done)
        return Accuracy(**{name: float(won / max(possible, 1)) for name, (won, possible) in marks.items()})


def enforce(evaluation: Evaluation, options: Options) -> None:
    scores = evaluation.scores
    limit = evaluation.max_drop + _ROUNDING
    shipped = scores.fp32 if scores.int8 is None else scores.int8
    drop = 100 * (scores.torch - shipped)
    if drop <= limit:
        return
    if 100 * (scores.torch - scores.fp32) > limit:
        way_out = f"FP32 scores {scores.fp32:.2%}, so the loss comes from the conversion, not from INT8."
    elif options.accuracy_aware:
        way_out = "Use --precision fp32 or a larger --max-drop."
    else:
        way_out = "Try --accuracy-aware, --precision fp32 or a larger --max-drop."
    where = f"{evaluation.split} samples" if evaluation.split else "example rows"
    raise GateFailed(
        f"{options.precision.upper()} scores {shipped:.2%} and PyTorch {scores.torch:.2%} in "
        f"{_MEANING[evaluation.metric]} on {evaluation.samples} {where}: {drop:.2f} points lost, "
        f"{evaluation.max_drop:g} allowed. Nothing was published. {way_out}"
    )


def _error(found: NDArray[Any], expected: NDArray[Any], scale: float) -> float:
    """The mean difference over `scale` or, for whole numbers, the share that differ."""
    if found.size != expected.size:
        return 1.0
    found = found.reshape(expected.shape)
    differs = found != expected
    if expected.dtype.kind != "f" or not differs.any():
        return float(differs.sum() / max(expected.size, 1))
    error = np.abs(found[differs].astype(np.float64) - expected[differs]).sum() / expected.size / scale
    return float(error) if np.isfinite(error) else 1.0
