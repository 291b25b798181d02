"""Imported once by the fork server, so that a rank starts in milliseconds rather than seconds."""

import os
from contextlib import suppress

import torch._dynamo
import torch.distributed.fsdp

import shardline.training.engine  # noqa: F401

torch.set_num_threads(1)
os.environ["DS_ACCELERATOR"] = "cpu"
with suppress(ModuleNotFoundError):
    import deepspeed  # noqa: F401
