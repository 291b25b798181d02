import sys

import pytest
import torch

from shardline.errors import ShardlineError
from shardline.training import Task, load_recipe
from shardline.training.strategies.blocks import find_blocks

TASK = Task(classes=["a", "b", "c"], image_size=32)


@pytest.mark.parametrize(("name", "blocks"), [("Tiny_CNN", 6), ("ResNet18", 8), ("test_vit", 6)])
def test_a_named_model_fits_the_classes_and_size_and_has_blocks(name, blocks):
    recipe = load_recipe(name, TASK)
    assert recipe.model(*recipe.example_inputs).shape == (2, 3)
    assert recipe.preprocessing.size == 32
    assert len(find_blocks(recipe.model)) == blocks


@pytest.fixture
def own_code(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(
        "import torch\n"
        "def classifier(task): return torch.nn.Linear(1, len(task.classes))\n"
        "def pair(): return torch.nn.Linear(4, 1), torch.zeros(1, 4)\n"
        "def forgetful(): pass\n"
    )
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield tmp_path
    sys.modules.pop("mine", None)


def test_a_function_is_found_by_module_or_by_file(own_code):
    assert load_recipe(f"{own_code}/mine.py:classifier", TASK).model.out_features == 3
    recipe = load_recipe("mine:pair")
    assert recipe.preprocessing is None
    assert torch.equal(*recipe.example_inputs, torch.zeros(1, 4))


@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("resnet81", "Did you mean resnet18"),
        ("absent:recipe", "needs the module absent"),
        ("mine:absent", "has no function absent"),
        ("mine:forgetful", "returned NoneType"),
        ("s3://bucket/model", "neither module:function"),
    ],
)
def test_a_wrong_name_is_explained(name, complaint, own_code):
    with pytest.raises(ShardlineError, match=complaint):
        load_recipe(name, TASK)
