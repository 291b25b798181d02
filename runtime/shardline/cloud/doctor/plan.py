"""What the next deploy would run: the settings first, then what is deployed, then the defaults."""

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from shardline.cloud.deployment import Deployment
from shardline.cloud.doctor.check import CONFIG, Check, Status
from shardline.cloud.jobs.fleet import read_fleet
from shardline.contract import catalog, outputs
from shardline.errors import NotFound, ShardlineError

log = logging.getLogger(__name__)

_Names = Annotated[
    list[str],
    BeforeValidator(lambda value: value.replace(",", " ").split() if isinstance(value, str) else value),
]
_TrainingType = Annotated[str, AfterValidator(lambda name: catalog.training_instance(name.lower()).name)]
_InferenceType = Annotated[str, AfterValidator(lambda name: catalog.inference_instance(name.lower()).name)]


class Plan(BaseModel):
    """The few settings that the checks need. The CDK app, which the runtime cannot import, validates all."""

    model_config = ConfigDict(frozen=True, str_strip_whitespace=True)

    project: str | None = Field(None, alias="project.name")
    qualifier: str = Field("hnb659fds", alias="@aws-cdk/core:bootstrapQualifier")
    zones: _Names = Field([], alias="network.availability_zones")
    subnets: _Names = Field([], alias="network.subnet_ids")
    datasets: str | None = Field(None, alias="storage.datasets_uri")
    training_type: _TrainingType = Field(catalog.DEFAULT_TRAINING, alias="training.instance_type")
    spot: bool = Field(False, alias="training.spot")
    inference_type: _InferenceType = Field(catalog.DEFAULT_INFERENCE, alias="inference.instance_type")
    min_instances: int = Field(1, alias="inference.min_instances", ge=0)
    max_instances: int | None = Field(None, alias="inference.max_instances", ge=0)


KEYS = tuple(field.alias for field in Plan.model_fields.values())


def read_context(cdk_json: Path, assignments: Sequence[str]) -> dict[str, object]:
    """As the CDK command line builds it: the file's context, if there is one, under each `-c key=value`."""
    context: dict[str, object] = {}
    try:
        written = json.loads(cdk_json.read_bytes()).get("context", {}) if cdk_json.is_file() else {}
        for key, value in sorted(written.items()):
            context |= (
                {f"{key}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
            )
    except (ValueError, AttributeError) as error:
        raise ShardlineError(f"{cdk_json} is not a JSON object with a context: {error}.") from error
    for assignment in assignments:
        key, separator, value = assignment.partition("=")
        if not separator:
            raise ShardlineError(f"-c {assignment} must be key=value.")
        if key not in KEYS:
            log.warning("%s changes no check.", key)
        context[key] = value
    return context


def read_settings(context: Mapping[str, object]) -> Plan:
    try:
        return Plan.model_validate({key: value for key, value in context.items() if value not in (None, "")})
    except ValidationError as error:
        first = error.errors()[0]
        raise ShardlineError(f"{first['loc'][0]}: {first['msg'].removeprefix('Value error, ')}.") from error


def with_deployed(plan: Plan, deployment: Deployment) -> tuple[Plan, Check]:
    """A stack parameter keeps its value from one deploy to the next, so the defaults may not apply."""
    session = deployment.session
    live: dict[str, object] = {}
    found = Check(
        Status.SKIPPED, f"No fleet of {deployment.project} is deployed, so the settings are checked."
    )
    with suppress(NotFound):
        fleet = read_fleet(session, deployment.output(outputs.TRAINING, outputs.JOB_QUEUE))
        live |= {"training_type": fleet.instance_type, "spot": fleet.spot, "subnets": fleet.subnets}
        found = Check(Status.OK, f"The training fleet of {deployment.project} is valid.")
        if fleet.fault:
            found = Check(Status.FAILED, "The training fleet can start no job.", fleet.fault)
    with suppress(NotFound):
        name = deployment.output(outputs.INFERENCE, outputs.AUTO_SCALING_GROUP)
        scaling = session.client("autoscaling", config=CONFIG)
        for group in scaling.describe_auto_scaling_groups(AutoScalingGroupNames=[name])["AutoScalingGroups"]:
            template = group["LaunchTemplate"]
            versions = session.client("ec2", config=CONFIG).describe_launch_template_versions(
                LaunchTemplateId=template["LaunchTemplateId"], Versions=[template["Version"]]
            )
            live["inference_type"] = versions["LaunchTemplateVersions"][0]["LaunchTemplateData"][
                "InstanceType"
            ]
            live |= {"min_instances": group["MinSize"], "max_instances": group["MaxSize"]}
            live.setdefault("subnets", group["VPCZoneIdentifier"].split(","))
            if found.status == Status.SKIPPED:
                found = Check(Status.OK, f"Only the inference fleet of {deployment.project} is deployed.")
    return plan.model_copy(update={k: v for k, v in live.items() if k not in plan.model_fields_set}), found
