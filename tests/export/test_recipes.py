"""Export scores a recipe as training does, and a version takes the pixels that it was scored on."""

from functools import partial

import numpy as np
import pytest
import torch
from torch import nn
from torchvision.transforms import v2

from shardline.errors import ShardlineError
from shardline.images import Preprocessing, decode, prepare
from shardline.loading import Normalize
from shardline.models import ir, read_card
from shardline.models.core import core
from shardline.shards import Sample, open_dataset, write_dataset
from shardline.training import Recipe
from tests.export.conftest import export, train
from tests.export.datasets import write_photographs

PLAIN = Preprocessing(size=8, crop_fraction=1)


def recipe(outputs=10, preprocessing=PLAIN, **parts):
    model = nn.Sequential(nn.Flatten(), nn.Linear(192, outputs))
    return Recipe(model=model, preprocessing=preprocessing, lr=0.01, **parts)


def pixels(sample, change=lambda image: image):
    return change(torch.tensor(decode(sample.image)).permute(2, 0, 1)), sample.label


def transformed(change):
    transform = partial(pixels, change=change)
    return recipe(train_transform=transform, eval_transform=transform)


def inverted():
    return transformed(lambda image: 255 - image)


def scaled():
    return transformed(lambda image: image / 255)


def normalized():
    return transformed(Normalize())


def is_odd():
    """One logit, and targets that are the labels."""
    return recipe(
        outputs=1,
        loss=lambda out, label: nn.functional.binary_cross_entropy_with_logits(out[:, 0], label % 2.0),
        correct=lambda out, label: (out[:, 0] > 0) == (label % 2 == 1),
    )


def spare_outputs():
    return recipe(outputs=16)


def squashed():
    return recipe(preprocessing=Preprocessing(size=8, crop_fraction=1, crop_mode="squash"))


def train_and_export(function, digits, folder):
    result = train(digits, folder / "run", model=f"{__name__}:{function.__name__}", epochs=1, batch_size=32)
    card = export(result.run, folder / "models", precision="fp32")
    assert card.evaluation.metric == "accuracy"
    assert card.evaluation.scores.fp32 == pytest.approx(result.val_accuracy) and result.val_accuracy > 0.75
    return card


@pytest.mark.parametrize("function", [inverted, scaled])
def test_a_transform_that_a_server_cannot_repeat_gives_a_model_of_its_tensors(
    function, digits, tmp_path, caplog
):
    card = train_and_export(function, digits, tmp_path)
    assert (card.preprocessing, card.inputs[0].shape, card.classes) == (
        None,
        (-1, 3, 8, 8),
        tuple("0123456789"),
    )
    assert "takes the transform's tensors, not images" in caplog.text


def test_a_transform_that_gives_the_servers_pixels_still_serves_images(digits, tmp_path, caplog):
    card = train_and_export(normalized, digits, tmp_path)
    compiled = core().compile_model(tmp_path / "models/net/1/model.xml", "CPU", dict(ir.COMPILE_OPTIONS))
    samples = list(open_dataset(digits).samples("val"))
    answers = compiled(np.stack([prepare(each.image, card.preprocessing) for each in samples]))[0].argmax(1)
    assert np.mean(answers == [each.label for each in samples]) == pytest.approx(card.evaluation.scores.fp32)
    assert "eval_transform" not in caplog.text


def by_torchvision(*steps):
    change = v2.Compose([*steps, v2.ToDtype(torch.float32, scale=True), v2.Normalize(PLAIN.mean, PLAIN.std)])
    torch.manual_seed(0)
    model = nn.Sequential(
        nn.Conv2d(3, 8, 7, 4), nn.ReLU(), nn.AdaptiveAvgPool2d(4), nn.Flatten(), nn.Linear(128, 3)
    )
    return Recipe(model=model, preprocessing=Preprocessing(), eval_transform=partial(pixels, change=change))


def usual_crop():
    return by_torchvision(v2.Resize(256), v2.CenterCrop(224))


def no_crop():
    return by_torchvision(v2.Resize((224, 224)))


@pytest.mark.parametrize(("function", "takes_images"), [(usual_crop, True), (no_crop, False)])
def test_another_librarys_resizing_is_the_same_pixels_and_another_crop_is_not(
    function, takes_images, tmp_path
):
    data = write_photographs(tmp_path / "data", train=3, val=9)
    card = export(
        f"{__name__}:{function.__name__}", tmp_path / "models", data=data, precision="fp32", max_drop=100
    )
    assert (card.preprocessing is not None) == takes_images


def test_with_no_data_the_two_cannot_be_compared_and_nothing_is_published(tmp_path):
    with pytest.raises(ShardlineError, match=r"not its eval_transform.*--data"):
        export(f"{__name__}:inverted", tmp_path, precision="fp32")
    assert not list(tmp_path.rglob("card.json"))


def test_a_recipes_own_correct_is_what_the_gate_scores(digits, tmp_path):
    train_and_export(is_odd, digits, tmp_path)


def test_a_model_with_spare_outputs_keeps_its_class_names(digits, tmp_path):
    assert train_and_export(spare_outputs, digits, tmp_path).classes[8:12] == (
        "8",
        "9",
        "class_10",
        "class_11",
    )


def test_a_transform_gets_another_datasets_labels_as_the_run_knew_them(digits, tmp_path):
    trained = train_and_export(scaled, digits, tmp_path).evaluation.scores
    held_out = [
        Sample(it.name, 9 - it.label, {"png": it.image}) for it in open_dataset(digits).samples("val")
    ]
    other = write_dataset(tmp_path / "other", {"val": held_out}, classes=list("9876543210")).uri
    card = export(tmp_path / "run", tmp_path / "models", data=other, precision="fp32")
    assert card.evaluation.scores == trained


@pytest.mark.parametrize("function", [normalized, squashed])
def test_a_recipes_preprocessing_reaches_its_card(function, digits, tmp_path):
    card = train_and_export(function, digits, tmp_path)
    assert (
        read_card(tmp_path / "models", "net", 1).preprocessing
        == card.preprocessing
        == function().preprocessing
    )
