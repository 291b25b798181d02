import re

import pytest

from shardline.errors import ShardlineError
from shardline.export.gate import GateFailed, enforce
from shardline.export.options import Options
from shardline.models import Accuracy, Evaluation, promote
from shardline.storage import open_store
from tests.commands import refusal
from tests.export import modules
from tests.export.conftest import export
from tests.export.modules import source


def test_a_model_that_loses_too_much_is_refused_and_the_live_version_stays(bucket, digit_rows):
    live = export(source(modules.table), bucket, data=digit_rows)
    promote(bucket, "net", live.version)
    before = list(open_store(bucket).entries())

    line = refusal("export", source(modules.fragile), bucket, "--name", "net", "--data", digit_rows)

    int8, torch = map(float, re.search(r"INT8 scores (\S+)% and PyTorch (\S+)% in accuracy", line).groups())
    assert int8 < 50 and torch == pytest.approx(100 * live.evaluation.scores.torch)
    assert "on 200 val samples" in line
    assert "--accuracy-aware, --precision fp32" in line
    assert list(open_store(bucket).entries()) == before


def test_accuracy_aware_quantization_is_a_way_out(tmp_path, digit_rows):
    card = export(source(modules.fragile), tmp_path, data=digit_rows, accuracy_aware=True)
    scores = card.evaluation.scores
    assert scores.int8 >= scores.torch - 0.01 > 0.85
    assert (card.precision, card.accuracy_aware) == ("int8", True)
    assert 'type="FakeQuantize"' in (tmp_path / "net/1/model.xml").read_text()


def test_fp32_is_a_way_out(tmp_path, digit_rows):
    card = export(source(modules.fragile), tmp_path, data=digit_rows, precision="fp32")
    scores = card.evaluation.scores
    assert (card.precision, card.calibration_samples, scores.int8) == ("fp32", 0, None)
    assert scores.fp32 == scores.torch > 0.85
    assert "FakeQuantize" not in (tmp_path / "net/1/model.xml").read_text()


def test_a_diverged_model_does_not_pass_by_being_as_bad_in_int8(tmp_path, digit_rows):
    with pytest.raises(GateFailed, match="NaN in PyTorch"):
        export(source(modules.diverged), tmp_path, data=digit_rows)


def evaluation(**scores):
    return Evaluation(metric="accuracy", split="val", samples=100, scores=Accuracy(**scores), max_drop=1)


def test_a_loss_of_exactly_the_limit_passes():
    enforce(evaluation(torch=0.99, fp32=0.99, int8=0.98), Options())
    with pytest.raises(GateFailed, match=r"1\.01 points lost, 1 allowed"):
        enforce(evaluation(torch=0.99, fp32=0.99, int8=0.9799), Options())


def test_a_loss_in_conversion_is_not_blamed_on_int8():
    with pytest.raises(GateFailed, match="comes from the conversion"):
        enforce(evaluation(torch=0.99, fp32=0.5, int8=0.5), Options())


@pytest.mark.parametrize("points", [-1, 101, float("nan")])
def test_the_limit_is_in_points(points):
    with pytest.raises(ShardlineError, match="from 0 to 100"):
        Options(max_drop=points)
