"""No score counts a sample that the model was trained on, in validation, `eval` or the gate."""

import json
import shutil

import numpy as np
import pytest

from shardline.errors import ShardlineError
from shardline.loading import Loader
from shardline.models.lineage import SEEN_FILE, unseen
from shardline.shards import Dataset, Sample, open_dataset, pack, write_dataset
from shardline.shards.format.lines import LineStream
from shardline.shards.format.manifest import FileCounts
from shardline.shards.writing.draft import Draft
from shardline.shards.writing.writer import write_shards
from shardline.storage import open_store
from tests.evaluation.conftest import OUTPUTS, PIXELS, command, command_json, png
from tests.evaluation.linear import linear
from tests.export.conftest import export, train
from tests.support.handmade_models import COLOURS
from tests.support.ranks import run

STILL = {"model": f"{linear.__module__}:linear", "epochs": 1, "batch_size": 4, "lr": 1e-9}


def colours(location, **splits):
    """Of the 90 colours, the model is right on the first 60 only."""

    def sample(split, n):
        label = (OUTPUTS[n].argmax() + (n >= 60)) % 3
        return Sample(f"{split}-{n}.png", int(label), {"png": png(PIXELS[n])})

    samples = {split: [sample(split, n) for n in rows] for split, rows in splits.items()}
    return write_dataset(location, samples, classes=COLOURS, shard_size=20_000).uri


def as_released(data):
    """Its indexes lose their content hashes, which the release did not store."""
    dataset = open_dataset(data)
    for shard in (shard for split in dataset.splits for shard in dataset.shards(split)):
        dataset.store.write(shard.index_key, dataset.index(shard).to_bytes())
        assert dataset.stored_hashes(shard) is None
    return data


LEAKY = {"train": range(20), "val": [*range(10), *range(30, 70), *range(10, 15)]}


@pytest.mark.parametrize("stored", [str, as_released])
def test_validation_eval_and_the_gate_leave_out_the_overlap_of_given_splits(stored, tmp_path):
    data, out, models = stored(colours(tmp_path / "data", **LEAKY)), tmp_path / "run", tmp_path / "models"
    result = train(data, out, **STILL)
    assert (result.val_accuracy, result.val_samples, result.val_left_out) == (0.75, 40, 15)
    gate = export(out, models, precision="fp32").evaluation
    assert (gate.scores.torch, gate.samples) == (0.75, 40)
    for model in ([out], [models, "--name", "net"]):
        found = command_json("eval", *model)
        assert (found["accuracy"], found["samples"], found["left_out"]) == (0.75, 40, 15)
        assert {each["name"] for each in found["mistakes"]} == {f"val-{n}.png" for n in range(60, 70)}
        assert command_json("eval", *model, "--split", "train")["samples"] == 20


def test_ranks_share_the_reading_and_agree(tmp_path):
    data = as_released(colours(tmp_path / "data", **LEAKY))
    result = run(data, tmp_path / "run", 2, **STILL)
    assert (result.val_accuracy, result.val_samples) == (0.75, 40)


def test_a_new_dataset_or_a_resumed_run_is_not_read_for_it(tmp_path, monkeypatch):
    old = as_released(colours(tmp_path / "old", **LEAKY))
    train(old, tmp_path / "resumed", **STILL)
    read, samples_of = [], Dataset._samples_of
    monkeypatch.setattr(Dataset, "_samples_of", lambda *each: read.append(each[1].key) or samples_of(*each))
    assert train(old, tmp_path / "resumed", **STILL | {"epochs": 2}).val_samples == 40
    assert not any("train" in key for key in read)
    read.clear()
    assert train(colours(tmp_path / "new", **LEAKY), tmp_path / "run", **STILL).val_samples == 40
    assert not read


@pytest.mark.parametrize("is_released", [False, True])
def test_what_the_run_before_trained_on_is_left_out_of_any_dataset(is_released, tmp_path):
    first = colours(tmp_path / "first", train=range(10))
    second = colours(tmp_path / "second", train=range(10, 20), val=[*range(5), *range(30, 70)])
    other = colours(tmp_path / "other", val=[*range(20), *range(30, 70)])
    train(first, tmp_path / "parent", **STILL)
    assert train(second, tmp_path / "run", **STILL, init_from=str(tmp_path / "parent")).val_samples == 40
    train(second, tmp_path / "run", **STILL | {"epochs": 2})
    if is_released:
        for name in ("parent", "run"):
            (tmp_path / name / SEEN_FILE).unlink()
    else:
        for gone in (first, second, tmp_path / "parent"):
            shutil.rmtree(gone)
    assert (
        export(tmp_path / "run", tmp_path / "models", data=other, precision="fp32").evaluation.samples == 40
    )
    for model in ([tmp_path / "run"], [tmp_path / "models", "--name", "net"]):
        assert command_json("eval", *model, "--data", other)["samples"] == 40


def refused_until_allowed(fault, *words):
    with pytest.raises(ShardlineError, match=rf"{fault}.*--allow-unknown-overlap"):
        command(*words)
    return command_json(*words, "--allow-unknown-overlap")


def run_as_released(run):
    (run / SEEN_FILE).unlink()
    record = json.loads((run / "run.json").read_text())
    (run / "run.json").write_text(json.dumps(record | {"started": None}))


@pytest.mark.parametrize("fault", ["can no longer be read", "replaced by a later one"])
def test_a_version_whose_run_is_lost_is_not_scored_unasked(fault, tmp_path):
    data, out, models = colours(tmp_path / "data", **LEAKY), tmp_path / "run", tmp_path / "models"
    other = colours(tmp_path / "other", train=range(80, 90), val=[*range(20), *range(30, 70)])
    train(data, out, **STILL)
    export(out, models, precision="fp32")
    shutil.rmtree(out)
    if "replaced" in fault:
        train(other, out, **STILL)
    words = "eval", models, "--name", "net", "--data", other
    assert refused_until_allowed(fault, *words)["samples"] == 40  # what is still known is left out
    assert command_json(*words, "--split", "train")["samples"] == 10


def test_a_version_with_its_run_does_not_need_the_dataset_that_it_was_exported_with(tmp_path):
    first = colours(tmp_path / "first", train=range(20), val=range(70))
    second = colours(tmp_path / "second", train=range(5), val=range(70))
    train(first, tmp_path / "run", **STILL)
    export(tmp_path / "run", tmp_path / "models", data=second, precision="fp32")
    shutil.rmtree(second)
    assert command_json("eval", tmp_path / "models", "--name", "net", "--data", first)["samples"] == 50


def test_a_released_run_whose_dataset_is_lost_is_not_scored_or_built_on_unasked(tmp_path):
    first, out = colours(tmp_path / "first", train=range(10)), tmp_path / "run"
    other = colours(tmp_path / "other", train=range(70, 90), val=range(40))
    train(first, out, **STILL)
    run_as_released(out)
    shutil.rmtree(first)
    assert refused_until_allowed(first, "eval", out, "--data", other)["samples"] == 40
    words = "export", out, tmp_path / "models", "--name=net", "--precision=fp32", "--data", other
    assert refused_until_allowed(first, *words)["version"] == 1
    with pytest.raises(ShardlineError, match="--allow-unknown-overlap"):
        train(other, tmp_path / "child", **STILL, init_from=str(out))
    train(other, tmp_path / "child", **STILL, init_from=str(out), allow_unknown_overlap=True)
    assert command_json("eval", tmp_path / "child")["samples"] == 40


@pytest.mark.parametrize("fault", ["can no longer be read", "replaced by a later one"])
def test_a_released_run_whose_parent_is_lost_resumes_but_is_not_scored_unasked(fault, tmp_path):
    data, parent, out = colours(tmp_path / "data", **LEAKY), tmp_path / "parent", tmp_path / "run"
    train(colours(tmp_path / "first", train=range(30, 40)), parent, **STILL)
    train(data, out, **STILL, init_from=str(parent))
    run_as_released(out)
    shutil.rmtree(parent)
    if "replaced" in fault:
        train(data, parent, **STILL)
    resumed = train(data, out, **STILL | {"epochs": 2})
    assert resumed.resumed_from and (resumed.val_accuracy, resumed.val_samples) == (None, 0)
    assert refused_until_allowed(fault, "eval", out)["samples"] == 40
    assert train(data, out, **STILL | {"epochs": 3}, allow_unknown_overlap=True).val_samples == 40


def test_a_resized_copy_is_known_and_all_of_it_is_refused(tmp_path):
    for n in range(12):
        open_store(tmp_path / "photos").write(f"{COLOURS[n % 3]}/{n}.png", png(PIXELS[n]))
    small = pack(tmp_path / "photos", tmp_path / "small", resize=4)
    assert next(small.samples()).image not in map(png, PIXELS)
    train(small.uri, tmp_path / "run", **STILL)
    whole = pack(tmp_path / "photos", tmp_path / "whole").uri
    with pytest.raises(ShardlineError, match=r"trained on all 12 .*--split train"):
        command("eval", tmp_path / "run", "--data", whole)
    assert command_json("eval", tmp_path / "run", "--data", whole, "--split", "train")["samples"] == 12


def test_a_val_that_is_all_in_train_gives_no_score(tmp_path):
    result = train(colours(tmp_path / "data", train=range(30), val=range(30)), tmp_path / "run", **STILL)
    assert (result.val_accuracy, result.val_left_out) == (None, 30)
    with pytest.raises(ShardlineError, match=r"All 30 val samples.*--split train"):
        export(tmp_path / "run", tmp_path / "models")


@pytest.mark.parametrize("seed", range(4))
def test_any_samples_can_be_left_out_of_lines_and_of_tars_with_a_cache(seed, tmp_path):
    rng = np.random.default_rng(seed)
    val = [Sample(f"é{n}", -1, {"txt": b"%d" % n * int(rng.integers(1, 20_000))}) for n in range(10, 70)]
    seen = [sample for sample in val if rng.random() < 0.5]
    splits = {"train": seen, "val": val}
    if seed % 2:
        whole = write_dataset(tmp_path / "data", splits, shard_size=300_000)
    else:
        (draft := Draft(open_store(tmp_path / "data"), "lines")).begin()
        shards = {
            name: [shard for shard, _ in write_shards(draft.store, name, each, 300_000, 0, LineStream)]
            for name, each in splits.items()
        }
        whole = draft.publish([], shards, FileCounts(found=0, packed=0, skipped=0, rejected=0))
    left, expected = unseen(whole, "val", {whole.id: whole}), [each for each in val if each not in seen]
    assert list(left.samples("val")) == expected
    for dataset, wanted in (whole, val), (left, expected), (left, expected):
        loader = Loader(dataset, "val", 7, shuffle=False, workers=0, cache_dir=tmp_path / "cache")
        assert [sample for batch in loader for sample in batch] == wanted
