"""Trains only the last layer of a ResNet-18, with label smoothing and torchvision's augmentation.

shardline train --data DATASET --out RUN --model linear_probe:recipe --pretrained
"""

from dataclasses import replace
from functools import partial

import torch
from torch import Tensor, nn
from torchvision.transforms import v2

from shardline.images import decode
from shardline.shards import Sample
from shardline.training import Recipe, Task, load_recipe


def recipe(task: Task) -> Recipe:
    resnet = load_recipe("resnet18", task)
    for name, parameter in resnet.model.named_parameters():
        parameter.requires_grad = name.startswith("fc.")
    augment = v2.Compose([v2.RandomResizedCrop(task.image_size or 224, (0.5, 1)), v2.ColorJitter(0.3, 0.3)])

    def transform(sample: Sample) -> tuple[Tensor, int]:
        return augment(torch.tensor(decode(sample.image)).permute(2, 0, 1)), sample.label

    loss = partial(nn.functional.cross_entropy, label_smoothing=0.1)
    return replace(resnet, train_transform=transform, loss=loss, lr=3e-3)
