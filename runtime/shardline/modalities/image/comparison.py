"""Recipes with both an `eval_transform`, which training scores, and `preprocessing`, which a server runs."""

import logging
from contextlib import closing
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor, nn

from shardline.errors import ShardlineError
from shardline.images import InvalidImage, Preprocessing
from shardline.loading import EvalImages, Loader, Normalize
from shardline.models.reference import relative_error
from shardline.shards import Dataset
from shardline.training.recipe import Recipe

log = logging.getLogger(__name__)

_SAMPLES = 32
# Two libraries' resizing of one crop stays within these. Another crop, flip or normalisation does not.
_PIXEL_TOLERANCE = 0.2
_OUTPUT_TOLERANCE = 0.2


class _Normalizing(nn.Module):
    """Training normalises the uint8 images of a recipe that has preprocessing."""

    def __init__(self, model: nn.Module, normalize: Normalize) -> None:
        super().__init__()
        self.model, self.normalize = model, normalize

    def forward(self, images: Tensor, *others: Tensor) -> Any:
        return self.model(self.normalize(images), *others)


def as_served(recipe: Recipe, dataset: Dataset | None) -> Recipe:
    """The recipe itself if a server's pixels are the transform's. If not, a model of its tensors."""
    preprocessing = recipe.preprocessing
    if preprocessing is None or recipe.eval_transform is None:
        return recipe
    if dataset is None:
        raise ShardlineError(
            "A server runs the recipe's preprocessing, not its eval_transform, and their pixels may differ. "
            "Give --data to have the two compared, or remove one."
        )
    inputs = _first_inputs(dataset, recipe.eval_transform, recipe.collate)
    normalize = Normalize(preprocessing.mean, preprocessing.std)
    raw = inputs[0].dtype == torch.uint8
    scored = [normalize(inputs[0]) if raw else inputs[0], *inputs[1:]]
    if _same_as_served(recipe.model.cpu().eval(), scored, dataset, preprocessing):
        return recipe
    log.warning(
        "The recipe's eval_transform gives other pixels than its preprocessing, and a server cannot run it. "
        "So this version takes the transform's tensors, not images. To serve images, make the two agree or "
        "remove eval_transform."
    )
    model = _Normalizing(recipe.model, normalize) if raw else recipe.model
    return replace(
        recipe,
        model=model,
        input=None,
        preprocessing=None,
        example_inputs=tuple(x[:2].contiguous() for x in inputs),
    )


def as_pixels(images: Tensor, preprocessing: Preprocessing) -> Tensor:
    """A transform's batch as a server holds it: uint8, with the channels last."""
    images = images.permute(0, 2, 3, 1)
    if images.dtype == torch.uint8:
        return images
    shares = images * torch.tensor(preprocessing.std) + torch.tensor(preprocessing.mean)
    return (255 * shares).round().clamp(0, 255).to(torch.uint8)


def _first_inputs(dataset: Dataset, transform: Any, collate: Any = None) -> list[Tensor]:
    split = "val" if "val" in dataset.splits else next(iter(dataset.splits))
    loader = Loader(
        dataset, split, _SAMPLES, transform=transform, collate=collate, workers=0, rank=0, world_size=1
    )
    with closing(loader), closing(iter(loader)) as batches:
        return list(next(batches)[:-1])


@torch.no_grad()
def _same_as_served(
    model: nn.Module, scored: list[Tensor], dataset: Dataset, preprocessing: Preprocessing
) -> bool:
    try:
        [pixels] = _first_inputs(dataset, EvalImages(preprocessing))
    except InvalidImage:  # the transform reads samples that are not images
        return False
    served = Normalize(preprocessing.mean, preprocessing.std)(pixels)
    if [each.shape for each in scored] != [served.shape]:
        return False
    if relative_error(served.numpy(), scored[0].numpy()) > _PIXEL_TOLERANCE:
        return False
    found, expected = model(served), model(*scored)
    return isinstance(found, Tensor) and relative_error(found.numpy(), expected.numpy()) <= _OUTPUT_TOLERANCE
