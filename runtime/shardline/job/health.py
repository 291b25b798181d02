"""Checks the node under a job.

If Mountpoint dies, the container's view of it stays dead. A GPU may fail while the job runs. And a node
with other user data may take jobs after a failed boot, with an empty folder where the mount should be.
"""

import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path

from shardline.contract import env, node
from shardline.errors import Retryable
from shardline.gpus import gpu_expected

log = logging.getLogger(__name__)

_BOOT_LOG_LINES = 200
_GPU_CHECK_SECONDS = 90  # the node checks every 10, and tries a failing nvidia-smi for 50 more
_CUDA_PROBE = """
try:
    import torch
except ImportError:  # the job may use another framework
    raise SystemExit
try:
    torch.zeros(1, device="cuda").item()
except Exception as error:
    raise SystemExit(str(error).partition("\\n")[0])
"""


def data_folder(data: str | None, environ: Mapping[str, str]) -> Path:
    """Where the mount shows `data`, a URI under the datasets bucket. With no data, the whole mount."""
    below = data.removeprefix(environ[env.DATASETS]) if data else ""
    return Path(environ[env.DATASETS_MOUNT], below.strip("/"))


def check_node(data: str | None, environ: Mapping[str, str]) -> None:
    """Raises Retryable, since another node may be sound, after logging how this one booted."""
    state = Path(environ[env.STATE_DIR])
    if problem := _problem(data, state, environ):
        lines = _read(state / node.BOOT_LOG).splitlines()[-_BOOT_LOG_LINES:]
        log.error("The node's boot log:\n%s", "\n".join(lines) or "(empty)")
        raise Retryable(problem)


def wait_for_gpu_check(environ: Mapping[str, str], is_stopping: Callable[[], bool]) -> None:
    """Until the node, if it checks its GPUs, has done so again. A script cannot tell whose fault it met."""
    mark, now = Path(environ[env.STATE_DIR], node.GPUS_CHECKED), time.time()
    while mark.exists() and mark.stat().st_mtime <= now:
        if is_stopping() or time.time() > now + _GPU_CHECK_SECONDS:
            return
        time.sleep(0.2)


def check_cuda(environ: Mapping[str, str]) -> None:
    """Most scripts fall back on the CPU without a word. This asks the PyTorch that the script will import."""
    if not gpu_expected(environ):
        return
    probe = subprocess.run(
        [sys.executable, "-c", _CUDA_PROBE], env=environ, capture_output=True, errors="replace"
    )
    if probe.returncode:
        cause = "".join(probe.stderr.strip().splitlines()[-1:]) or f"status {probe.returncode}"
        raise Retryable(f"This node has a GPU, but CUDA did not start: {cause}")


def _problem(data: str | None, state: Path, environ: Mapping[str, str]) -> str | None:
    status = _read(state / node.BOOT_STATUS).strip()
    mount = f"The datasets mount at {environ[env.DATASETS_MOUNT]}"
    if status == node.GPU_FAULT:
        return "A GPU of this node is faulty, and the node is leaving the fleet."
    if status != node.BOOT_OK:
        return f"{mount} never came up (boot status: {status or 'none'})."
    try:
        with os.scandir(data_folder(data, environ)) as found:
            empty = next(found, None) is None
    except FileNotFoundError:
        empty = True
    except OSError as error:
        return f"{mount} has died ({error.strerror})."
    # An empty bucket is fine, but `submit` saw objects under the job's data.
    return f"{mount} shows nothing of {data}." if data and empty else None


def _read(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""
