import pytest
import torch

from shardline.training.optimization import Schedule
from shardline.training.settings import Settings


@pytest.mark.parametrize(
    ("shape", "factors"),
    [("cosine", [0.5, 1, 0.8536, 0]), ("linear", [0.5, 1, 0.75, 0]), ("constant", [0.5, 1, 1, 1])],
)
def test_each_group_warms_up_to_its_own_rate_and_decays(shape, factors):
    groups = [{"params": [torch.zeros(1)], "lr": lr} for lr in (1.0, 0.1)]
    optimizer = torch.optim.SGD(groups)
    schedule = Schedule(optimizer, Settings(data="data", out="run", schedule=shape, warmup=0.2))
    for progress, factor in zip([0.1, 0.2, 0.4, 1], factors, strict=True):
        schedule.apply(progress)
        assert [group["lr"] for group in groups] == pytest.approx([factor, factor / 10], abs=1e-4)
