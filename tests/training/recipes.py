"""Small recipes for the tests. Variables in the environment make them misbehave on cue."""

import itertools
import os
import signal
import time
from pathlib import Path

import torch
import torch.distributed as dist
from torch import nn

from shardline.images import Preprocessing
from shardline.training import Recipe

IMAGES = Preprocessing(size=8, crop_fraction=1.0)


def _block(inputs, outputs, *more):
    return nn.Sequential(nn.Linear(inputs, outputs), nn.Tanh(), *more)


def plain(task):
    """Odd sizes, which two ranks cannot share evenly, and nothing that depends on how a batch is divided."""
    model = nn.Sequential(nn.Flatten(), _block(192, 33), _block(33, 21), nn.Linear(21, len(task.classes)))
    return Recipe(model=model, preprocessing=IMAGES, lr=3e-3)


def noisy(task):
    """Has every kind of state: batch statistics, dropout, random crops and a frozen parameter."""
    convolution = nn.Sequential(nn.Conv2d(3, 5, 3), nn.BatchNorm2d(5), nn.ReLU())
    hidden = _block(180, 33, nn.Dropout(0.2))
    hidden[0].bias.requires_grad = False
    model = nn.Sequential(convolution, nn.Flatten(), hidden, nn.Linear(33, len(task.classes)))
    return Recipe(model=model, preprocessing=IMAGES, crop=0.7, lr=3e-3)


def wide(task):
    """Fills several of DDP's buckets."""
    model = nn.Sequential(nn.Flatten(), _block(192, 700), _block(700, 700), nn.Linear(700, len(task.classes)))
    return Recipe(model=model, preprocessing=IMAGES)


class _Oracle(nn.Module):
    def __init__(self):
        super().__init__()
        self.scale = nn.Sequential(nn.Sequential(nn.Linear(1, 1)))

    def forward(self, guess):
        return 10 * nn.functional.one_hot(guess.long(), 2) + 0 * self.scale(guess[:, None].float())


def oracle():
    """Predicts the class in each sample's `guess` field, and appends the names it trains on to $SEEN."""

    def read(sample):
        return int(sample.fields["guess"]), sample.label

    def note(sample):
        if "SEEN" in os.environ and dist.is_initialized():
            with Path(os.environ["SEEN"]).open("a") as file:
                file.write(f"{sample.name}\n")
        return read(sample)

    return Recipe(
        model=_Oracle(), train_transform=note, eval_transform=read, example_inputs=(torch.zeros(2),)
    )


def cued(task):
    """`noisy`, where rank 1 marks its progress in $PROGRESS and meets $FAULT at its tenth step."""
    recipe, steps = noisy(task), itertools.count(1)

    def loss(output, target):
        if recipe.model.training and dist.get_rank() == 1:
            step = next(steps)
            if step == 10 and "FAULT" in os.environ:
                _FAULTS[os.environ["FAULT"]]()
            if "PROGRESS" in os.environ:
                _mark(Path(os.environ["PROGRESS"]), step)
        return nn.functional.cross_entropy(output, target)

    print("A recipe may print what it likes.")
    recipe.loss = loss
    return recipe


def _mark(folder, step):
    """Holds at $HOLD_AT until the test has sent its signal, however slow the machine."""
    (folder / str(step)).write_text(str(os.getpid()))
    while step == int(os.environ["HOLD_AT"]) and not (folder / "signalled").exists():
        time.sleep(0.05)


def _raise():
    raise ValueError("the recipe's own mistake")


_FAULTS = {"raise": _raise, "kill": lambda: signal.raise_signal(signal.SIGKILL)}
