import pytest

from shardline.job.spec import RESULT, JobResult, submission_of


def test_every_page_of_both_queues_is_listed_newest_first(batch, shardline):
    for number in range(105):
        batch.add(f"job-{number}", "SUCCEEDED", jobQueue=["one", "many"][number % 2])
    jobs = shardline("status", "--json", "--limit", 200).json["jobs"]
    assert [job["name"] for job in jobs] == [f"job-{number}" for number in reversed(range(105))]


def test_an_old_job_that_still_runs_is_listed_past_the_limit(batch, shardline):
    for name, state in (("forgotten", "RUNNING"), ("old", "SUCCEEDED"), ("new", "SUCCEEDED")):
        batch.add(name, state)
    table = shardline("status", "--limit", 1).out.partition("\n\n")[0]
    assert [line.split()[0] for line in table.splitlines() if line[1] != " "][1:] == ["new", "forgotten"]


@pytest.mark.parametrize(
    ("arrange", "reason"),
    [
        (lambda batch, job: None, "waits for 1 x g6.2xlarge to start"),
        (lambda batch, job: setattr(batch, "quota", 0), "G and VT quota is 0 vCPUs"),
        (lambda batch, job: batch.environment.update(state="DISABLED"), "compute environment is disabled"),
        (lambda batch, job: batch.resources.update(desiredvCpus=256), "MaxVcpus of 256, running ahead"),
        (lambda batch, job: job.update(status="STARTING"), "pulling the image"),
        (lambda batch, job: job.update(attempts=[{"statusReason": "Host EC2"}]), "Attempt 2. It waits"),
        (
            lambda batch, job: job.update(
                statusReason="CAPACITY:INSUFFICIENT_INSTANCE_CAPACITY - Service..."
            ),
            "EC2 has no such instance free",
        ),
    ],
)
def test_status_says_why_a_job_waits(batch, shardline, arrange, reason):
    batch.add("ahead", "RUNNING")
    arrange(batch, batch.add("mine", "RUNNABLE"))
    assert reason in shardline("status", "mine", "--json").json["reason"]


@pytest.mark.parametrize(
    ("attempts", "reason"),
    [
        ([{"exitCode": 1}], "Node 1: KeyError: 'label'"),
        ([{"exitCode": 137, "reason": "OutOfMemoryError: Container killed"}], "It ran out of memory"),
        ([{"exitCode": 75}, {"exitCode": 139}], "Essential container in task exited; exit status 139"),
    ],
)
def test_status_gives_the_error_of_the_last_attempt(batch, shardline, attempts, reason):
    submitted = shardline("submit", "--json", "--", "ls").json
    job = batch.jobs[submitted["job_id"]]
    job |= {"status": "FAILED", "statusReason": "Essential container in task exited"}
    job["attempts"] = [{"container": container} for container in attempts]
    result = JobResult(attempt=1, outcome="failed", message="Node 1: KeyError: 'label'")
    submission_of(job["parameters"]["spec"]).write(RESULT, result.encode())

    found = shardline("status", submitted["job_id"], "--json").json

    assert found["reason"].startswith(reason)
    assert found["run"] == submitted["run"]


@pytest.mark.parametrize("state", ["RUNNABLE", "RUNNING"])
def test_cancel_stops_the_newest_job_of_that_name_once(batch, shardline, state):
    earlier, job = batch.add("mine", "SUCCEEDED"), batch.add("mine", state)
    assert shardline("cancel", "mine", "--json").json == {
        "job_id": job["jobId"],
        "name": "mine",
        "cancelled": True,
    }
    assert (earlier["status"], job["status"]) == ("SUCCEEDED", "FAILED")
    assert "It was cancelled" in shardline("status", "mine").out
    assert shardline("cancel", "mine").out == "mine has already ended: FAILED.\n"


@pytest.mark.parametrize("reference", ["min", "MINE", "m*", ""])
def test_cancel_never_guesses(batch, shardline, reference):
    job = batch.add("mine", "RUNNING")
    assert "has no job" in shardline("cancel", reference).err
    assert job["status"] == "RUNNING"
