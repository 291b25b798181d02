"""PyTorch's gradient compression hooks, with a count of their bytes and a state that can be resumed."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.algorithms.ddp_comm_hooks import default_hooks, powerSGD_hook
from torch.futures import Future
from torch.nn.parallel import DistributedDataParallel

from shardline.training.settings import Settings

POWERSGD_PLAIN_STEPS = 10  # PyTorch's 1,000 would outlast a short run

_HALVING = {"fp16": default_hooks.fp16_compress_hook, "bf16": default_hooks.bf16_compress_hook}
_MEMORIES = ("error_dict", "p_memory_dict", "q_memory_dict")


class Compression:
    """`plain_bytes` is what this rank would have given to all-reduce, and `sent_bytes` what it gave."""

    def __init__(self, module: DistributedDataParallel, settings: Settings, device: torch.device) -> None:
        self.plain_bytes = self.sent_bytes = 0
        self._mode, self._device = settings.compress, device
        # Names its state in a checkpoint, which fits no other mode or rank of PowerSGD.
        self.name = f"powersgd-{settings.powersgd_rank}" if self._mode == "powersgd" else self._mode
        self._power = powerSGD_hook.PowerSGDState(
            None,
            matrix_approximation_rank=settings.powersgd_rank,
            start_powerSGD_iter=POWERSGD_PLAIN_STEPS,
            orthogonalization_epsilon=1e-8,
            random_seed=settings.seed,
        )
        module.register_comm_hook(None, self._reduce)

    def _reduce(self, _: None, bucket: dist.GradBucket) -> Future[Tensor]:  # type: ignore[name-defined]
        gradients, power = bucket.buffer(), self._power
        self.plain_bytes += gradients.nbytes
        if self._mode in _HALVING:
            self.sent_bytes += 2 * len(gradients)
            return _HALVING[self._mode](dist.group.WORLD, bucket)  # type: ignore[arg-type]
        before = power.total_numel_after_compression
        reduced = powerSGD_hook.powerSGD_hook(power, bucket)
        elements = power.total_numel_after_compression - before or len(gradients)
        self.sent_bytes += elements * gradients.itemsize
        if self._device.type == "cpu":
            reduced.wait()  # gloo aborts if two buckets' chains of all-reduces interleave
        return reduced

    def state_dict(self) -> dict[str, Any]:
        state = {"plain_bytes": self.plain_bytes, "sent_bytes": self.sent_bytes, "iter": self._power.iter}
        return state | {name: getattr(self._power, name) for name in _MEMORIES}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.plain_bytes, self.sent_bytes = state["plain_bytes"], state["sent_bytes"]
        self._power.iter = state["iter"]
        for name in _MEMORIES:
            setattr(self._power, name, {key: value.to(self._device) for key, value in state[name].items()})
