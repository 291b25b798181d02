"""A two-node job that reads through the mount, loses a node, and ends by exporting its model."""

import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass

from shardline.errors import ShardlineError
from shardline.tools.rehearsal.account import SUBMITTER, Account
from shardline.tools.rehearsal.processes import Process
from shardline.tools.rehearsal.scheduler import run_job

log = logging.getLogger(__name__)

_MODEL = "drill"


@dataclass(frozen=True)
class Drill:
    exit_codes: list[int]  # of the main node, one for each attempt
    resumed_from: int
    steps: int
    val_accuracy: float
    exported_version: int


def lose_a_node(account: Account, dataset: str, command: list[str]) -> Drill:
    log.info("    Again on two nodes, through the mount, killing one after the first checkpoint")
    options = ["--project", account.project, "--data", dataset, "--nodes", "2", "--client", "mount"]
    options += ["--export", _MODEL]
    job = account.shardline(
        "submit", *options, *command, "--checkpoint-every", "5", "--json", caller=SUBMITTER
    )
    bucket, _, prefix = job["run"].removeprefix("s3://").partition("/")
    s3 = account.client("s3")
    main_logs = {}

    def watch(attempt: int, nodes: Sequence[Process]) -> None:
        main_logs[attempt] = nodes[0].log
        if attempt == 1 and nodes[1].popen.poll() is None:
            saved = s3.list_objects_v2(Bucket=bucket, Prefix=f"{prefix}/checkpoints/").get("Contents", [])
            if any(item["Key"].endswith("/manifest.json") for item in saved):
                nodes[1].kill()

    exit_codes = run_job(account, job["job_id"], ranks=1, watch=watch)
    lines = main_logs[len(exit_codes)].read_text(errors="replace").splitlines()
    result, exported = (json.loads(line) for line in lines if line.startswith("{"))
    if not result["resumed_from"]:
        raise ShardlineError("The job ended before it could lose a node. Drill with more data or epochs.")
    return Drill(
        exit_codes, result["resumed_from"], result["steps"], result["val_accuracy"], exported["version"]
    )
