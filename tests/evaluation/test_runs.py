import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from sklearn import metrics

from shardline.errors import ShardlineError
from shardline.loading import Loader
from shardline.models.signature import Signature
from shardline.shards import Sample, open_dataset, write_dataset
from shardline.storage import open_store
from shardline.tasks.classify import Classify
from shardline.tasks.embed import Embed
from shardline.tasks.regress import Regress
from shardline.tasks.tag import Tag
from shardline.training import Checkpoints, Task
from shardline.training.runs.run_file import RunFile
from tests.evaluation.answers import NOISY, PREDICTED, TRUE, evaluated
from tests.evaluation.conftest import OUTPUTS, PIXELS, command, command_json, png, write_labelled
from tests.evaluation.linear import linear
from tests.support.handmade_models import COLOURS

V1 = Path(__file__).parents[1] / "training" / "v1"


def write_run(location, task, data, spoil=None):
    """An unfinished run. With `spoil`, its last checkpoint has those weights, and is not its best."""
    recipe = linear(Task.of(task, image_size=None))
    optimizer = torch.optim.SGD(recipe.model.parameters(), 0.1)
    loader = Loader(data, next(iter(open_dataset(data).splits)), workers=0)
    with Checkpoints(location, recipe.model, optimizer, loader) as checkpoints:
        checkpoints.report(1.0)
        checkpoints.save()
        if spoil is not None:
            checkpoints.wait()
            recipe.model[2].weight.data.fill_(spoil)
            checkpoints.step()
            checkpoints.report(0.0)
            checkpoints.save()
    settings = {"model": f"{__name__}:linear", "image_size": None, "batch_size": 16}
    fields = Signature.fields_of(recipe.input_kind, task)
    RunFile(**fields, dataset=data, dataset_id=open_dataset(data).id, settings=settings).save(
        open_store(location)
    )
    return location


TAGS = ["|".join(np.array(COLOURS)[row]) for row in NOISY > 0]


@pytest.mark.parametrize(
    ("task", "data_task", "labels"),
    [
        (Classify(classes=COLOURS), Classify().fitted(TRUE), TRUE),
        (Tag(classes=COLOURS), Tag().fitted(TAGS), TAGS),
        (Regress(mean=1, std=2), Regress(), list(map(str, NOISY[:, 0]))),
        (Embed(dimensions=3, classes=("seen", "in", "training")), Classify().fitted(TRUE), TRUE),
    ],
    ids=["classify", "tag", "regress", "embed"],
)
def test_a_run_scores_as_its_exported_twin(task, data_task, labels, tmp_path):
    twin = evaluated(tmp_path, task, data_task, labels, np.eye(3, task.width))
    result = command_json("eval", write_run(tmp_path / "run", task, twin["dataset"]))
    assert result[task.metric] == pytest.approx(twin[task.metric], rel=1e-4)
    assert result.get("confusion") == twin.get("confusion")
    assert [each["name"] for each in result["mistakes"][:3]] == [
        each["name"] for each in twin["mistakes"][:3]
    ]


def test_best_is_another_checkpoint_and_nan_is_no_answer(location, tmp_path):
    data = write_labelled(f"{location}/data", Classify(classes=COLOURS), TRUE)
    run = write_run(f"{location}/run", Classify(classes=COLOURS), data, spoil=float("nan"))
    result = command_json("eval", run, "--best", "--report", f"{location}/page.html")
    assert result["accuracy"] == pytest.approx(np.mean(TRUE == PREDICTED))
    targets = torch.tensor([COLOURS.index(name) for name in TRUE])
    assert result["loss"] == pytest.approx(float(torch.nn.CrossEntropyLoss()(torch.tensor(OUTPUTS), targets)))
    assert open_store(location).read("page.html").count(b"<img") == len(result["mistakes"]) > 0
    with pytest.raises(ShardlineError, match=r"0\.png is NaN"):
        command("eval", run)


def test_a_mistake_is_shown_with_its_own_sample_across_blocks(tmp_path):
    fields = [{"png": png(PIXELS[n]), "padding": bytes(100_000)} for n in range(90)]
    labels = [(OUTPUTS[n].argmax() + (n in (30, 77))) % 3 for n in range(90)]
    samples = [Sample(str(n), int(labels[n]), fields[n]) for n in range(90)]
    data = write_dataset(tmp_path / "data", {"val": samples}, classes=COLOURS, shard_size=5 << 20).uri
    run = write_run(tmp_path / "run", Classify(classes=COLOURS), data)
    assert {each["name"] for each in command_json("eval", run)["mistakes"]} == {"30", "77"}
    other = write_labelled(tmp_path / "other", Classify(classes=("red", "violet")), ["red", "violet"])
    with pytest.raises(ShardlineError, match="has no class 'violet'"):
        command("eval", run, "--data", other)


def test_training_samples_are_scored_only_when_asked_for(tmp_path):
    data = write_labelled(tmp_path / "data", Classify(classes=COLOURS), TRUE[:9], ["train"])
    run = write_run(tmp_path / "run", Classify(classes=COLOURS), data)
    with pytest.raises(ShardlineError, match="has no val split"):
        command("eval", run)
    assert command_json("eval", run, "--split", "train")["samples"] == 9
    shutil.rmtree(data)
    write_labelled(data, Classify(classes=COLOURS), TRUE[:8])
    with pytest.raises(ShardlineError, match="no longer the dataset"):
        command("eval", run)


def test_a_run_of_the_first_release_with_its_own_transform(tmp_path):
    true, guesses = ["yes"] * 5 + ["no"] * 2, [1, 1, 1, 0, 0, 0, 1]
    samples = [Sample(str(n), int(true[n] == "no"), {"guess": b"%d" % guesses[n]}) for n in range(7)]
    data = write_dataset(tmp_path / "data", {"val": samples}, classes=["yes", "no"]).uri
    words = "eval", V1 / "run", "--data", data, "--allow-unknown-overlap"  # its dataset has moved
    result = command_json(*words, "--report", tmp_path / "page.html")
    assert (result["task"], result["accuracy"]) == ("raw", 4 / 7)
    assert result["confusion"] == metrics.confusion_matrix(true, [("no", "yes")[n] for n in guesses]).tolist()
    assert "Training curves" in (tmp_path / "page.html").read_text()


def write_records(location):
    store, old = open_store(location), json.loads((V1 / "run" / "run.json").read_text())
    scored = old["result"] | {"val_accuracy": 0.75, "val_loss": 0.5}
    newer = old["settings"] | {"lr": 0.1, "init_from": None, "checkpoint_seconds": 300.0}
    store.write("a/run.json", json.dumps(old | {"result": scored}).encode())
    store.write("b/run.json", b'{"format": 1, "data')
    going = old | {"format": 2, "task": "absent", "result": None, "settings": newer}
    store.write("sweep/c/run.json", json.dumps(going).encode())
    store.write("sweep/c/metrics.jsonl", b'{"step":4,"val_loss":2.0,"val_f":0.25}\n{"step":6,"loss":1}\n{"st')


def test_runs_shows_what_differs_and_goes_on_past_a_damaged_run(location):
    write_records(location)
    a, b, c = command_json("runs", location)["runs"]
    assert [(run["name"], run["state"]) for run in (a, b, c)] == [
        ("a", "finished"),
        ("b", "unreadable"),
        ("sweep/c", "unfinished"),
    ]
    assert (a["options"], c["options"]) == ({"lr": None}, {"lr": 0.1})
    assert (a["scores"], c["scores"], c["steps"]) == (
        {"accuracy": 0.75, "loss": 0.5},
        {"f": 0.25, "loss": 2},
        6,
    )
    shown = command("runs", location)
    assert all(part in shown for part in ("lr=0.1", "75.00%", "run.json is damaged"))
    assert [run["name"] for run in command_json("runs", f"{location}/a", f"{location}/b")["runs"]] == [
        "a",
        "b",
    ]
    with pytest.raises(ShardlineError, match="holds no run"):
        command("runs", f"{location}/nothing")


@pytest.mark.parametrize(("task", "order"), [(Classify, "bcad"), (Regress, "acbd")])
def test_runs_ranks_those_of_one_dataset_by_their_tasks_metric(tmp_path, task, order):
    old = json.loads((V1 / "run" / "run.json").read_text()) | {"format": 2, "task": task.name}
    for name, score, dataset in [("a", 0.1, "1"), ("b", 0.9, "1"), ("c", 0.5, "1"), ("d", 0.7, "2")]:
        result = old["result"] | {"val_scores": {task.metric: score}, "val_loss": 1}
        record = old | {"result": result, "dataset_id": dataset}
        open_store(tmp_path).write(f"{name}/run.json", json.dumps(record).encode())
    found = command_json("runs", tmp_path)["runs"]
    assert [(run["name"], run["rank"]) for run in found] == list(zip(order, [1, 2, 3, None], strict=True))


def test_only_the_eval_of_a_run_imports_torch(colours, tmp_path):
    data = write_labelled(tmp_path / "data", Classify().fitted(TRUE), TRUE[:9])
    commands = [
        ["runs", str(V1)],
        ["eval", colours, "--name", "colours", "--data", data, "--report", str(tmp_path / "page.html")],
        ["score", colours, "colours", data, "--out", str(tmp_path / "scores.csv")],
    ]
    script = f"""
import sys
sys.modules.update(torch=None, sklearn=None)
from shardline.cli.app import app
for arguments in {commands!r}:
    app(arguments, standalone_mode=False)
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "has 9 rows" in done.stdout
