"""Scores the held-out split: every sample once, with none padded or dropped."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass

import torch
import torch.distributed as dist

from shardline.loading import Loader
from shardline.training.feed import Feed
from shardline.training.strategies.base import Strategy


@dataclass(frozen=True)
class Scores:
    loss: float
    accuracy: float | None
    samples: int

    @property
    def merit(self) -> float:
        return -self.loss if self.accuracy is None else self.accuracy


@torch.no_grad()
def evaluate(strategy: Strategy, feed: Feed, loader: Loader, between_batches: Callable[[], None]) -> Scores:
    strategy.share_buffers()
    strategy.module.eval()
    # Sharded weights are gathered by every rank for every batch, so all ranks make as many passes.
    passes = torch.tensor(len(loader), device=strategy.device)
    dist.all_reduce(passes, dist.ReduceOp.MAX)
    sums = torch.zeros(4, dtype=torch.float64, device=strategy.device)
    loss_sum, samples, right, predictions = sums
    with closing(iter(loader)) as batches:
        for _ in range(int(passes)):
            if (batch := next(batches, None)) is None:
                strategy.forward(feed.filler())
            else:
                inputs, target = feed.split(batch)
                output = strategy.forward(inputs)
                loss_sum += strategy.loss(output, target).double() * len(target)
                samples += len(target)
                if (hits := strategy.recipe.correct(output, target)) is not None:
                    right += hits.sum()
                    predictions += hits.numel()
            between_batches()
    dist.all_reduce(sums)
    strategy.module.train()
    return Scores(
        float(loss_sum / samples), float(right / predictions) if predictions else None, int(samples)
    )
