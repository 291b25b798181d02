import time
from types import SimpleNamespace

from shardline.cloud.jobs import logs


def attempt(stream):
    return {"container": {"logStreamName": stream}}


def test_every_page_of_every_attempt_is_read_past_empty_pages(batch, shardline):
    batch.add("mine", "SUCCEEDED", attempts=[attempt("z"), attempt("a")], **attempt("a"))
    batch.streams = {"z": [["one"], [], [], ["[red]two"]], "a": [[], ["three"]]}

    done = shardline("logs")

    assert done.out == "one\n[red]two\nthree\n"
    assert done.err == "--- attempt 2 ---\nmine is SUCCEEDED.\n"
    assert [line["attempt"] for line in shardline("logs", "mine", "--json").json["lines"]] == [1, 1, 2]
    assert shardline("logs", "--minutes", 5).out == ""


def test_follow_waits_for_the_start_crosses_a_retry_and_takes_late_lines(
    batch, shardline, monkeypatch, caplog
):
    job = batch.add("mine", "RUNNABLE")
    steps = [
        lambda: job.update(status="RUNNING", **attempt("first")),  # its stream does not exist yet
        lambda: batch.streams.update(first=[["one"]]),
        lambda: batch.streams["first"].append(["two"]),
        lambda: job.update(status="RUNNABLE", attempts=[attempt("first")]),
        lambda: (job.update(status="RUNNING", **attempt("second")), batch.streams.update(second=[["three"]])),
        lambda: job.update(status="SUCCEEDED", stoppedAt=int(time.time() * 1000) + 3_600_000),
        lambda: batch.streams["second"].append(["late"]),
        lambda: job.update(stoppedAt=1),
    ]
    monkeypatch.setattr(logs, "time", SimpleNamespace(time=time.time, sleep=lambda _: steps.pop(0)()))

    assert shardline("logs", "mine", "--follow").out.split() == ["one", "two", "three", "late"]
    assert steps == []
    assert "RUNNABLE: It waits for 1 x g6.2xlarge" in caplog.text


def test_each_node_has_its_own_log(batch, shardline):
    job = batch.add("mine", "RUNNING", jobQueue="many", nodeProperties={"numNodes": 2})
    for node in "01":
        batch.add("mine", "RUNNING", jobId=f"{job['jobId']}#{node}", **attempt(node))
        batch.streams[node] = [[f"from node {node}"]]

    assert shardline("logs", "mine").out == "from node 0\n"
    assert shardline("logs", "mine", "--node", 1).out == "from node 1\n"
    assert "has no node 2" in shardline("logs", "mine", "--node", 2).err
