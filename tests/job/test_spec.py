from pathlib import Path

import pytest

from shardline.errors import ShardlineError
from shardline.job.outputs import OutputFolder
from shardline.job.spec import RESULT, SPEC, JobResult, JobSpec
from shardline.storage import open_store

V1 = open_store(Path(__file__).parent / "fixtures/v1")


def test_format_1_opens(tmp_path):
    spec = JobSpec.parse(V1.read(SPEC), SPEC)
    assert (spec.command[-1], spec.export.max_drop) == ("{data}", 0.5)
    assert JobResult.parse(V1.read(RESULT), RESULT).export == {"version": 3}
    OutputFolder(tmp_path, V1, rank=0).restore()
    assert ((tmp_path / "latest").read_text(), (tmp_path / "latest").stat().st_mtime) == ("weights\n", 1)


def test_a_newer_format_is_refused():
    with pytest.raises(ShardlineError, match="format 2"):
        JobSpec.parse(b'{"format": 2}', SPEC)
