"""What the training loop asks of a strategy, and the steps that most of them share."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

from shardline.training.checkpoints.manager import Stateful
from shardline.training.recipe import Recipe
from shardline.training.settings import Precision, Settings
from shardline.training.strategies.blocks import find_blocks, recompute_activations
from shardline.training.strategies.compression import Compression

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


class Strategy(ABC):
    def __init__(
        self, recipe: Recipe, settings: Settings, device: torch.device, precision: Precision
    ) -> None:
        self.recipe, self.settings, self.device, self.precision = recipe, settings, device, precision
        self.extra: dict[str, Stateful] = {}  # what checkpoints hold besides the model and optimizer
        self.compression: Compression | None = None
        self.blocks = find_blocks(recipe.model) if recipe.blocks is None else list(recipe.blocks)
        if settings.activation_checkpointing:
            self.blocks = recompute_activations(recipe.model, self.blocks)
        self.module, self.optimizer = self._distribute()
        if settings.compile:
            # Only `forward`: a call that passes through FSDP's hooks would silently run uncompiled.
            sharded_blocks = self.blocks if settings.strategy == "fsdp" else []
            for part in sharded_blocks or [recipe.model]:
                part.forward = torch.compile(part.forward)

    @abstractmethod
    def _distribute(self) -> tuple[nn.Module, torch.optim.Optimizer]:
        """The module to call, on the device, and the optimizer of its parameters."""

    def forward(self, inputs: Sequence[Any]) -> Any:
        with self._autocast():
            return self.module(*inputs)

    def loss(self, output: Any, target: Tensor) -> Tensor:
        with self._autocast():
            return self.recipe.loss(output, target)

    def accumulating(self, last: bool) -> AbstractContextManager[None]:
        """Surrounds one batch's forward and backward passes. `last` is true just before the update."""
        return nullcontext()

    def backward(self, loss: Tensor) -> None:
        loss.backward()

    def update(self) -> None:
        self._clip()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def share_buffers(self) -> None:
        """Each rank keeps its own batch statistics; rank 0's are saved, so they are the ones to score."""
        for buffer in self.recipe.model.buffers() if dist.get_world_size() > 1 else ():
            dense = buffer.contiguous()
            dist.broadcast(dense, 0)
            buffer.copy_(dense)

    def _clip(self) -> None:
        if self.settings.clip:
            nn.utils.clip_grad_norm_(self.module.parameters(), self.settings.clip)

    def _autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, DTYPES[self.precision], enabled=self.precision != "fp32")
