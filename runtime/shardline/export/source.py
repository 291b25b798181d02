"""What is being exported: a run, a pretrained timm model, or the module that a user's function returns."""

import logging
from dataclasses import dataclass, replace
from pathlib import Path

from shardline.errors import ShardlineError
from shardline.export.classes import Classes, named, timm_classes
from shardline.export.graph import Graph
from shardline.export.options import Options
from shardline.images import IMAGE_EXTENSIONS, Preprocessing
from shardline.shards import Dataset, open_dataset
from shardline.training import Recipe, Task, is_run, load_recipe, load_trained
from shardline.training.resolver import is_function

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Source:
    description: str
    recipe: Recipe
    graph: Graph
    classes: Classes
    dataset: Dataset | None


def open_source(source: str, options: Options) -> Source:
    dataset = open_dataset(options.data) if options.data else None
    if _is_location(source):
        return _from_run(source, dataset, options)
    if options.best:
        raise ShardlineError(f"--best chooses among a run's checkpoints, and {source} is not a run.")
    if is_function(source):
        names = dataset.classes if dataset else []
        recipe = load_recipe(source, Task(classes=names, image_size=options.image_size))
        recipe = _as_image_classifier(recipe, dataset)
        graph = _graph(recipe, source)
        return Source(source, recipe, graph, named(names, graph.width), dataset)
    name = source.removeprefix("timm/")
    recipe = load_recipe(name, Task(image_size=options.image_size, pretrained=True))
    graph = _graph(recipe, source)
    return Source(f"timm {name}, pretrained", recipe, graph, timm_classes(recipe.model, graph.width), dataset)


def _is_location(source: str) -> bool:
    if "://" in source or is_run(source):
        return True
    if ":" in source or source.startswith("timm/"):
        return False
    return "/" in source or Path(source).exists()


def _from_run(run: str, dataset: Dataset | None, options: Options) -> Source:
    if options.image_size:
        raise ShardlineError("--image-size does not apply to a run, which keeps the size it was trained at.")
    trained = load_trained(run, best=options.best)
    if not trained.finished and not options.best:
        log.warning("The run has not finished. Exporting its checkpoint of step %d.", trained.step)
    if dataset is None:
        try:
            dataset = open_dataset(trained.dataset)
        except ShardlineError as error:
            raise type(error)(f"{error} If the run's dataset has moved, name it with --data.") from error
        if dataset.id != trained.dataset_id:
            raise ShardlineError(
                f"{dataset.uri} is no longer the dataset that the run trained on, so its held-out samples "
                "may have been seen in training. To use it anyway, name it with --data."
            )
    recipe = replace(
        trained.recipe,
        model=trained.model,
        preprocessing=trained.preprocessing,
        example_inputs=trained.example_inputs,
    )
    graph = _graph(recipe, run)
    description = f"{trained.model_name}, step {trained.step} of {run}"
    return Source(description, recipe, graph, named(trained.classes, graph.width), dataset)


def _graph(recipe: Recipe, source: str) -> Graph:
    if not recipe.example_inputs:
        raise ShardlineError(f"{source} gives no example inputs. Set example_inputs in its Recipe.")
    return Graph(recipe.model.cpu(), recipe.example_inputs, recipe.preprocessing)


def _as_image_classifier(recipe: Recipe, dataset: Dataset | None) -> Recipe:
    """A module whose example is a batch of square RGB images, given a dataset of images, takes images."""
    if dataset is None or recipe.preprocessing or recipe.eval_transform:
        return recipe
    match [getattr(example, "shape", None) for example in recipe.example_inputs or ()]:
        case [(_, 3, height, width)] if height == width:
            fields = next(dataset.samples(next(iter(dataset.splits)))).fields
            if any(extension in IMAGE_EXTENSIONS for extension in fields):
                log.warning(
                    "Images will get ImageNet's crop and normalisation. For others, return a Recipe with "
                    "its preprocessing."
                )
                return replace(recipe, preprocessing=Preprocessing(size=height))
    return recipe
