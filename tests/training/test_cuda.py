"""One GPU with NCCL. Each run is a process of its own, as DeepSpeed settles its device on import."""

import pytest
import torch

from shardline.training import load_trained
from tests.commands import refusal, run_json
from tests.training.ranks import assert_same_weights
from tests.training.test_examples import EXAMPLES, ROOT, run_main

pytestmark = pytest.mark.gpu

PLAIN = "tests.training.recipes:plain"


def train(data, out, *flags, model=PLAIN):
    return run_json(
        "train", "--data", data, "--out", out, "--model", model, "--batch-size=16", *flags, cwd=ROOT
    )


@pytest.mark.parametrize("strategy", ["ddp", "fsdp", "zero1", "zero2", "zero3"])
def test_a_run_resumed_on_the_gpu_matches_an_unbroken_one_on_the_cpu(strategy, digits, tmp_path):
    flags = "--schedule=constant", "--warmup=0", "--precision=fp32"
    on_cpu = train(digits, tmp_path / "cpu", *flags, "--max-steps=50", "--device=cpu")
    train(digits, tmp_path / "gpu", *flags, "--max-steps=23", f"--strategy={strategy}")
    on_gpu = train(digits, tmp_path / "gpu", *flags, "--max-steps=50", f"--strategy={strategy}")
    assert (on_gpu["device"], on_gpu["resumed_from"]) == ("cuda", 23)
    assert on_gpu["final_loss"] == pytest.approx(on_cpu["final_loss"], abs=1e-4)


@pytest.mark.parametrize(
    "flags",
    [
        "--precision=fp16 --clip=1",
        "--compress=fp16",
        "--compress=bf16 --accumulate=2",
        "--compress=powersgd",
        "--compile",
        "--strategy=fsdp --activation-checkpointing --clip=1",
        "--strategy=fsdp --compile",
        "--strategy=zero2 --compile",
        "--strategy=zero3 --activation-checkpointing",
    ],
)
def test_mixed_precision_learns_and_resumes(flags, digits, tmp_path):
    train(digits, tmp_path, *flags.split(), "--epochs=3", model="tiny-cnn")
    result = train(digits, tmp_path, *flags.split(), "--epochs=12", model="tiny-cnn")
    assert result["precision"] == ("fp16" if "precision" in flags else "bf16")
    assert result["resumed_from"] > 0
    assert result["val_accuracy"] > 0.8
    assert all(value.isfinite().all() for value in load_trained(tmp_path).model.state_dict().values())


def test_dropout_on_the_gpu_goes_on_from_its_saved_generator(digits, tmp_path):
    flags, model = ("--schedule=constant", "--warmup=0", "--precision=fp32"), "tests.training.recipes:noisy"
    train(digits, tmp_path / "unbroken", *flags, "--epochs=2", "--optimizer=sgd", model=model)
    for epochs in (1, 2):
        train(digits, tmp_path / "broken", *flags, f"--epochs={epochs}", "--optimizer=sgd", model=model)
    assert_same_weights(tmp_path / "broken", tmp_path / "unbroken", 2e-3)  # cuDNN may choose other kernels


@pytest.mark.parametrize("strategy", ["fsdp", "zero3"])
def test_the_language_model_learns_with_bf16_weights(strategy, tmp_path):
    run_main(EXAMPLES / "recipes/tokenize_text.py", ROOT / "LICENSE", tmp_path / "tokens")
    model = f"{EXAMPLES}/recipes/language_model.py:recipe"
    assert (
        train(tmp_path / "tokens", tmp_path / "run", f"--strategy={strategy}", model=model)["val_loss"] < 3.5
    )


def test_more_ranks_than_gpus_are_refused(digits, tmp_path):
    ranks = torch.cuda.device_count() + 1
    assert "a GPU for each rank" in refusal("train", "--data", digits, "--out", tmp_path, "--nproc", ranks)
