"""A job on each further pool, and `score` as an array on one of CPUs."""

import csv
import io
import logging
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import islice

from shardline.contract import catalog, outputs, pools
from shardline.shards import Dataset
from shardline.tools.rehearsal.account import REGION, SUBMITTER, VIEWER, Account
from shardline.tools.rehearsal.emulator import RESERVATIONS_PATH
from shardline.tools.rehearsal.scheduler import run_job

log = logging.getLogger(__name__)

PARTS = 3
_FILES = 60


@dataclass(frozen=True)
class PoolRuns:
    markets: dict[str, str]  # of each pool that ran a job
    scored_rows: int | None  # None: there is no CPU pool
    scored_accuracy: float | None


def reserve(account: Account, left: timedelta = timedelta(days=1)) -> None:
    """Stand-ins for the reservations that the pools name, open now."""
    batch = account.client("batch")
    for pool in pools.from_outputs(account.outputs(outputs.TRAINING)).values():
        if pool.reservation_id:
            (queue,) = batch.describe_job_queues(jobQueues=[pool.queue])["jobQueues"]
            arn = queue["computeEnvironmentOrder"][0]["computeEnvironment"]
            (fleet,) = batch.describe_compute_environments(computeEnvironments=[arn])["computeEnvironments"]
            reservation = {
                "instanceType": fleet["computeResources"]["instanceTypes"][0],
                "availabilityZone": f"{REGION}a",
                "totalInstanceCount": 2,
                "state": "active",
                "reservationType": "capacity-block" if pool.is_capacity_block else "default",
                "endDate": (datetime.now(UTC) + left).isoformat(),
            }
            account.tell(RESERVATIONS_PATH + pool.reservation_id, reservation)


def run_on_pools(account: Account, packed: Dataset, model: str) -> PoolRuns | None:
    """None if there is only the default pool."""
    if len(pools.from_outputs(account.outputs(outputs.TRAINING))) == 1:
        return None
    project = "--project", account.project
    datasets, runs, models = (
        account.output(outputs.STORAGE, name)
        for name in (outputs.DATASETS_URI, outputs.RUNS_URI, outputs.MODELS_URI)
    )
    further = account.shardline("status", *project, caller=VIEWER)["pools"][1:]
    folder = f"{datasets}/{model}-files"
    truth = _upload_files(account, packed, folder)

    def run(pool: str, *words: object) -> None:
        job = account.shardline("submit", *project, "--pool", pool, *words, caller=SUBMITTER)
        run_job(account, job["job_id"], ranks=1)

    rows: list[dict[str, str]] = []
    for pool in further:
        log.info("    A job on the pool %s", pool["name"])
        if pool["instance_types"][0] in catalog.TRAINING:
            run(pool["name"], "--", "shardline", "inspect", f"{datasets}/{model}")
            continue
        run(pool["name"], "--", "shardline", "pack", folder, f"{folder}-packed-on-{pool['name']}")
        if not rows:
            log.info("    Scoring %s as an array of %d", folder, PARTS)
            out = f"{runs}/scores/scores.csv"
            run(
                pool["name"],
                "--array",
                PARTS,
                "--",
                "shardline",
                "score",
                models,
                model,
                folder,
                "--out",
                out,
            )
            bucket, _, key = out.removeprefix("s3://").partition("/")
            text = account.client("s3").get_object(Bucket=bucket, Key=key)["Body"].read().decode()
            rows = list(csv.DictReader(io.StringIO(text)))
    right = sum(row["label"].removeprefix("'") == truth[row["name"].removeprefix("'")] for row in rows)
    markets = {pool["name"]: pool["market"] for pool in further}
    return PoolRuns(markets, len(rows) or None, right / len(rows) if rows else None)


def _upload_files(account: Account, packed: Dataset, folder: str) -> dict[str, str]:
    """Some held-out samples, as files in a folder for each class. Returns each one's class."""
    bucket, _, prefix = folder.removeprefix("s3://").partition("/")
    s3, truth = account.client("s3"), {}
    for number, sample in enumerate(islice(packed.samples("val"), _FILES)):
        (extension, content), label = next(iter(sample.fields.items())), packed.classes[sample.label]
        truth[name := f"class-{sample.label}/{number:03}.{extension}"] = label
        s3.put_object(Bucket=bucket, Key=f"{prefix}/{name}", Body=bytes(content))
    return truth
