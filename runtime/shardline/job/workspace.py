"""A job's own folder on the node, and the Python environment for its requirements file."""

import os
import shutil
import sys
import sysconfig
import tempfile
import venv
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

REQUIREMENTS = "requirements.txt"


@contextmanager
def workspace(work_dir: Path) -> Iterator[Path]:
    """A new folder, removed afterwards. Nodes outlive jobs, so those of killed jobs are removed too."""
    jobs = work_dir.absolute() / "jobs"
    jobs.mkdir(parents=True, exist_ok=True)
    with FileLock(work_dir / "jobs.lock"):
        for other in jobs.iterdir():
            with suppress(Timeout, OSError), FileLock(other / "lock", timeout=0):
                shutil.rmtree(other, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(dir=jobs))
        lock = FileLock(folder / "lock")
        lock.acquire()
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)
        lock.release()


def layered_python(folder: Path, environ: Mapping[str, str]) -> dict[str, str]:
    """Make a virtual environment on top of this one, and return the variables that select it.

    pip sees the image's torch as installed there, and can change nothing that other jobs use.
    """
    venv.create(folder, symlinks=True)
    packages = sysconfig.get_path("purelib", "venv", {"base": str(folder)})
    inherited = [path for path in sys.path[1:] if Path(path).is_dir()]
    Path(packages, "image.pth").write_text("".join(f"{path}\n" for path in inherited))
    return {
        "PATH": prepended(str(folder / "bin"), environ.get("PATH")),
        # Scripts such as torchrun name the image's interpreter, which must find these packages too.
        "PYTHONPATH": prepended(packages, environ.get("PYTHONPATH")),
    }


def install_command(folder: Path) -> list[str]:
    pip = [str(folder / "bin/python"), "-m", "pip"]
    return [*pip, "install", "--disable-pip-version-check", "--progress-bar=off", "-r", REQUIREMENTS]


def prepended(first: str, search_path: str | None) -> str:
    return os.pathsep.join(filter(None, [first, search_path]))
