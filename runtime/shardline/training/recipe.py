"""What a model needs in order to be trained, and what its author is told about the job."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn

from shardline.images import Preprocessing


@dataclass(frozen=True, kw_only=True)
class Task:
    """The argument of a recipe function."""

    classes: Sequence[str] = field(default_factory=list)  # empty if the samples have no labels
    image_size: int | None = None
    pretrained: bool = False


def top_class_is_target(output: Any, target: Tensor) -> Tensor | None:
    """Top-1 hits for a classifier. None for any other model, which then reports only its loss."""
    if isinstance(output, Tensor) and output.ndim == 2 and target.ndim == 1 and target.dtype == torch.int64:
        return output.argmax(1) == target
    return None


@dataclass(kw_only=True)
class Recipe:
    """A batch is `(*inputs, target)`, and a step minimises `loss(model(*inputs), target)`.

    With `preprocessing` the model takes images: the transforms may be left out, and uint8 batches
    are normalised on the device. Any other model needs `train_transform`, from a sample to a tuple.
    """

    model: nn.Module
    loss: Callable[[Any, Tensor], Tensor] = nn.functional.cross_entropy  # the mean over a batch
    correct: Callable[[Any, Tensor], Tensor | None] = top_class_is_target  # one boolean per prediction
    optimizer: Callable[[nn.Module, float], torch.optim.Optimizer] | None = None  # from the model and lr
    lr: float = 1e-3
    preprocessing: Preprocessing | None = None
    crop: float = 1.0  # the smallest share of an image that a training crop keeps
    train_transform: Callable[..., Any] | None = None
    eval_transform: Callable[..., Any] | None = None
    collate: Callable[..., Any] | None = None
    example_inputs: tuple[Tensor, ...] | None = None  # for export; by default taken from the data
    blocks: Sequence[nn.Module] | None = None  # the units of FSDP and of activation checkpointing
    has_unused_parameters: bool = False  # some steps leave some parameters without a gradient

    def __post_init__(self) -> None:
        if self.preprocessing is None:
            self.eval_transform = self.eval_transform or self.train_transform
        elif self.example_inputs is None:
            self.example_inputs = (torch.zeros(2, 3, self.preprocessing.size, self.preprocessing.size),)
