"""What a user can choose about an export."""

from dataclasses import dataclass

from shardline.contract.defaults import export as defaults
from shardline.errors import ShardlineError
from shardline.models.card import Precision


@dataclass(frozen=True, kw_only=True)
class Options:
    """The options of `shardline export`.

    Args:
        data: The dataset to calibrate and score on, in place of the run's own.
        split: The split to score. By default, the held-out one. Only `train` keeps training samples.
        precision: `int8` quantizes the model, and `fp32` does not. `int4` is for language models.
        max_drop: The points of the task's metric that may be lost.
        accuracy_aware: Keep layers in float until the loss is within `max_drop`. It is slower.
        calibration_samples: How many training samples to calibrate on.
        max_samples: Score only this many samples.
        best: Take a run's best checkpoint, in place of its last.
        image_size: The side of the square input, for a source that is not a run.
        classes: A file of the outputs' names, one a line.
        preprocessing: `imagenet` or a JSON file of `Preprocessing` fields, for an image model with none.
        task: The task's name, in place of the one that the run or dataset records.
        allow_chance: Publish a model that scores no better than guessing.
        allow_worse: Publish a run that scores worse than it did before its first step.
        allow_few_samples: Publish a model whose held-out samples are too few to judge it by.
        allow_unfinished: Take the checkpoint of a run that has not finished.
        max_length: The most tokens of a text, in place of the run's or the model's own limit.
        truncate: Have servers cut a longer text, and not refuse it.
        trust_remote_code: Run the Python code that comes with a Hugging Face model.
        allow_unknown_overlap: Score even if the runs or datasets that it learnt from can no longer be read.
    """

    data: str | None = None
    split: str | None = None
    precision: Precision = defaults.PRECISION
    max_drop: float = defaults.MAX_DROP
    accuracy_aware: bool = False
    calibration_samples: int = defaults.CALIBRATION_SAMPLES
    max_samples: int | None = None
    best: bool = False
    image_size: int | None = None
    classes: str | None = None
    preprocessing: str | None = None
    task: str | None = None
    allow_chance: bool = False
    allow_worse: bool = False
    allow_few_samples: bool = False
    allow_unfinished: bool = False
    max_length: int | None = None
    truncate: bool = False
    trust_remote_code: bool = False
    allow_unknown_overlap: bool = False

    @property
    def gate_is_off(self) -> bool:
        return self.max_drop == 100

    def __post_init__(self) -> None:
        if not 0 <= self.max_drop <= 100:
            raise ShardlineError(f"--max-drop is {self.max_drop}. Give points, from 0 to 100.")
        if self.accuracy_aware and self.precision != "int8":
            raise ShardlineError("--accuracy-aware is a way to quantize, so it needs --precision int8.")
