import hashlib
import os

import pytest

from shardline.errors import ShardlineError
from shardline.job import source


def make(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(name)


def test_code_is_shipped_and_clutter_secrets_and_old_outputs_are_not(tmp_path, caplog):
    make(
        tmp_path,
        "train.py",
        "lib/my model.py",
        "lib/output/writer.py",
        "big/x.bin",
        "a.ckpt",
        "output/old.pt",
    )
    make(tmp_path, ".git/HEAD", "lib/__pycache__/x.pyc", "env/pyvenv.cfg", "env/lib/x.py", ".env")
    (tmp_path / "loop").symlink_to(tmp_path)
    os.mkfifo(tmp_path / "pipe")

    names = source.source_files(tmp_path, output="output", exclude=["./big/", "*.ckpt"])

    assert names == ["train.py", "lib/my model.py", "lib/output/writer.py"]
    assert sorted(message.split()[0] for message in caplog.messages) == [".env", "loop", "output", "pipe"]


def test_linked_and_executable_files_arrive_usable(tmp_path):
    make(tmp_path, "elsewhere.py", "code/run.sh")
    (tmp_path / "code/run.sh").chmod(0o755)
    (tmp_path / "code/shared.py").symlink_to("../elsewhere.py")
    data = source.archive(tmp_path / "code", source.source_files(tmp_path / "code", output="output"))

    source.extract(data, hashlib.sha256(data).hexdigest(), "the archive", tmp_path / "node")

    assert (tmp_path / "node/shared.py").read_text() == "elsewhere.py"
    assert os.access(tmp_path / "node/run.sh", os.X_OK)


def test_a_folder_with_data_in_it_is_refused_by_its_largest_file(tmp_path):
    make(tmp_path, "train.py", "data/train.bin")
    os.truncate(tmp_path / "data/train.bin", 50 * 2**30)
    with pytest.raises(ShardlineError, match=r"256 MiB.*data/train\.bin.*--exclude"):
        source.source_files(tmp_path, output="output")
