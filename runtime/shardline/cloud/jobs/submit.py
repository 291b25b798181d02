"""Submits a job, after refusing any that could only wait forever or fail on a rented GPU."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from shardline.cloud.deployment import CLIENT_CONFIG, Deployment
from shardline.cloud.jobs.fleet import batch_client
from shardline.cloud.jobs.placement import Place, place
from shardline.cloud.jobs.request import JobRequest
from shardline.cloud.jobs.search import ENDED, list_jobs
from shardline.contract import env, outputs, pools
from shardline.errors import ShardlineError
from shardline.job import tools
from shardline.job.source import archive
from shardline.job.spec import SOURCE, SPEC, TOOLS, Export, JobSpec
from shardline.models.versions import model_store
from shardline.shards import open_dataset
from shardline.storage import S3Store, open_store
from shardline.storage.failures import aws_errors

if TYPE_CHECKING:
    from mypy_boto3_batch.type_defs import ContainerOverridesTypeDef, SubmitJobRequestTypeDef

SPEC_PARAMETER = "spec"  # unlike the environment, parameters read back the same from every kind of job
PRICE_PARAMETER = "usd_per_node_hour"


@dataclass(frozen=True)
class Submitted:
    job_id: str
    name: str
    run: str
    nodes: int
    gpus: int
    instance_type: str  # the first that it may get
    pool: str = pools.DEFAULT
    parts: int = 1  # of an array
    usd_per_hour: float | None = None  # of all its nodes; None if there is no list price
    most_usd: float | None = None  # if every attempt ran until its time-out
    reservation: str | None = None  # described


def submit(deployment: Deployment, request: JobRequest) -> Submitted:
    request.check()
    files = request.files()
    where = place(deployment, request)
    queue, definition, nodes = where.queue, where.definition, request.nodes_together
    if clash := sorted(request.environment.keys() & {*definition.secrets, env.SECRETS}):
        raise ShardlineError(
            f"--env {clash[0]} would be stored with the run, and jobs get it from training.secrets."
        )
    submitter = _submitter(deployment)
    if request.export is not None:
        model_store(deployment.models, request.export)
    data = _locate_data(deployment, request.data) if request.data is not None else None
    if data and request.needs_packed_data:
        open_dataset(data)
    if request.name:
        _refuse_second_writer(deployment, request.name)

    stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"
    name = request.name or f"job-{stamp}"
    run = open_store(deployment.runs).child(name)
    submission = run.child(f"jobs/{stamp}")
    source = archive(request.source, files) if request.source else None
    laptop_tools = tools.archive()
    stop_at = where.reservation.stop_at if where.reservation else None
    spec = JobSpec(
        name=name,
        run=run.uri,
        command=list(request.command),
        gpus=where.gpus,
        data=data,
        source_sha256=hashlib.sha256(source).hexdigest() if source else None,
        tools_sha256=hashlib.sha256(laptop_tools).hexdigest(),
        output=request.output_folder,
        environment=dict(request.environment),
        export=Export(name=request.export, max_drop=request.max_drop) if request.export else None,
        array=request.parts if request.parts > 1 else None,
        stop_at=stop_at.timestamp() if stop_at else None,
    )
    if source:
        submission.write(SOURCE, source)
    submission.write(TOOLS, laptop_tools)
    submission.write(SPEC, spec.encode())

    price, hours = where.usd_per_node_hour, _most_hours(request, where)
    call: SubmitJobRequestTypeDef = {
        "jobName": name,
        "jobQueue": queue,
        "jobDefinition": definition.arn,
        "parameters": {SPEC_PARAMETER: submission.locate(SPEC)}
        | ({} if price is None else {PRICE_PARAMETER: str(price)}),
        "tags": definition.tags | {outputs.SUBMITTER_TAG: submitter},
    }
    overrides = _overrides(submission.locate(SPEC), where)
    if nodes == 1:
        call["containerOverrides"] = overrides
    else:
        call["nodeOverrides"] = {
            "numNodes": nodes,
            "nodePropertyOverrides": [{"targetNodes": "0:", "containerOverrides": overrides}],
        }
    if spec.array:
        call["arrayProperties"] = {"size": spec.array}
    if request.timeout_hours:
        call["timeout"] = {"attemptDurationSeconds": round(request.timeout_hours * 3600)}
    with aws_errors(f"the job queue {queue}"):
        job_id = batch_client(deployment.session).submit_job(**call)["jobId"]
    hourly = None if price is None else price * nodes * request.parts
    return Submitted(
        job_id,
        name,
        run.uri,
        nodes,
        spec.gpus,
        where.types[0],
        pool=where.pool,
        parts=request.parts,
        usd_per_hour=None if hourly is None else round(hourly, 4),
        most_usd=None if hourly is None or hours is None else round(hourly * hours, 2),
        reservation=str(where.reservation) if where.reservation else None,
    )


def _locate_data(deployment: Deployment, data: str) -> str:
    root = deployment.datasets
    store = open_store(data) if "://" in data else open_store(root).child(data)
    if not isinstance(store, S3Store) or not f"{store.uri}/".startswith(f"{root}/"):
        raise ShardlineError(
            f"Jobs can read only below {root}, and --data {data} is not. Pack or copy it there."
        )
    if not any(entry.size for entry in store.entries()):
        if Path(data).exists():
            raise ShardlineError(f"--data {data} is on this machine. Pack or copy it to {root}/NAME first.")
        known = ", ".join(open_store(root).folders()[:10]) or "nothing"
        raise ShardlineError(f"There is no folder {store.uri}. {root} holds: {known}.")
    return store.uri


def _refuse_second_writer(deployment: Deployment, name: str) -> None:
    for job in list_jobs(deployment, name):
        if job["status"] not in ENDED:
            raise ShardlineError(
                f"The job {name} is still {job['status']}, and two jobs cannot share a run. "
                "Cancel it, or choose another --name."
            )


def _overrides(spec_uri: str, where: Place) -> "ContainerOverridesTypeDef":
    overrides: ContainerOverridesTypeDef = {"environment": [{"name": env.JOB_SPEC, "value": spec_uri}]}
    if where.gpus != where.definition.gpus:
        overrides["resourceRequirements"] = [
            {"type": "GPU", "value": str(where.gpus)},
            {"type": "VCPU", "value": str(where.vcpus)},
            {"type": "MEMORY", "value": str(where.memory_mib)},
        ]
    return overrides


def _submitter(deployment: Deployment) -> str:
    """A user's name, or a role's session name, which IAM Identity Center sets to the user's."""
    with aws_errors("AWS STS"):
        arn = deployment.session.client("sts", config=CLIENT_CONFIG).get_caller_identity()["Arn"]
    return re.sub(r"[^\w.=+@-]", "_", re.split("[:/]", arn)[-1])


def _most_hours(request: JobRequest, where: Place) -> float | None:
    hours = request.timeout_hours or where.definition.timeout_hours
    return hours and hours * where.definition.attempts
