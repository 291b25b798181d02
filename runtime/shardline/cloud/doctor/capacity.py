"""Whether EC2 will let the fleets start: the account's quotas, and the types in each zone."""

import boto3
from botocore.exceptions import ClientError

from shardline.cloud.doctor.check import CONFIG, Check, Status, error_code
from shardline.cloud.doctor.plan import Plan
from shardline.cloud.quotas import quota_for
from shardline.contract import catalog
from shardline.errors import ShardlineError


def gpu_quota(session: boto3.Session, plan: Plan, *, nodes: int, spot: bool) -> Check:
    quota = quota_for(plan.training_type, spot=spot)
    each = _vcpus(plan.training_type)
    allowed, needed = quota.read(session), each * (1 if spot else nodes)
    detail = f"{quota.name}: {allowed} vCPUs, enough for {allowed // each} x {plan.training_type}."
    if allowed >= needed:
        return Check(Status.OK, detail)
    # Several nodes always run On-Demand, whatever the fleet is.
    if not (plan.spot if spot else nodes > 1 or not plan.spot):
        return Check(Status.SKIPPED, f"{detail} These jobs do not use it.")
    return Check(Status.FAILED, detail, quota.how_to_raise(needed, session.region_name))


def standard_quota(session: boto3.Session, plan: Plan) -> Check:
    quota = quota_for(plan.inference_type)
    each, allowed = _vcpus(plan.inference_type), quota.read(session)
    most = plan.min_instances + 1 if plan.max_instances is None else plan.max_instances
    detail = f"{quota.name}: {allowed} vCPUs, enough for {allowed // each} x {plan.inference_type}."
    fix = quota.how_to_raise(max(most, plan.min_instances) * each, session.region_name)
    # A rolling update starts a server before it stops one, where MaxInstances leaves room.
    if allowed < (needed := max(plan.min_instances, min(most, plan.min_instances + 1))) * each:
        return Check(Status.FAILED, f"{detail} Deploying and updating the fleet takes {needed}.", fix)
    if allowed < most * each:
        return Check(Status.WARNING, f"{detail} The fleet may ask for {most}.", fix)
    return Check(Status.OK, detail)


def zones(session: boto3.Session, plan: Plan) -> Check:
    ec2 = session.client("ec2", config=CONFIG)
    reply = ec2.describe_availability_zones(Filters=[{"Name": "zone-type", "Values": ["availability-zone"]}])
    existing = sorted(zone["ZoneName"] for zone in reply["AvailabilityZones"])
    chosen = plan.zones or existing[:2]
    if plan.subnets and not plan.zones:
        try:
            subnets = ec2.describe_subnets(SubnetIds=plan.subnets)["Subnets"]
        except ClientError as error:
            if not error_code(error).startswith("InvalidSubnetID"):
                raise
            return Check(Status.FAILED, error.response["Error"]["Message"], "Correct network.subnet_ids.")
        chosen = sorted({subnet["AvailabilityZone"] for subnet in subnets})

    offered: dict[str, set[str]] = {plan.training_type: set(), plan.inference_type: set()}
    pages = ec2.get_paginator("describe_instance_type_offerings").paginate(
        LocationType="availability-zone", Filters=[{"Name": "instance-type", "Values": list(offered)}]
    )
    for offering in (offering for page in pages for offering in page["InstanceTypeOfferings"]):
        offered[offering["InstanceType"]].add(offering["Location"])
    gaps = {name: [zone for zone in chosen if zone not in where] for name, where in offered.items()}
    if not any(gaps.values()):
        return Check(Status.OK, f"{' and '.join(offered)} are offered in {', '.join(chosen)}.")

    detail = " ".join(f"{name} is not offered in {', '.join(gap)}." for name, gap in gaps.items() if gap)
    good = [zone for zone in existing if all(zone in where for where in offered.values())]
    if len(good) < 2:
        fix = f"No two zones of {session.region_name} have both types. Choose another type or region."
    elif "subnets" in plan.model_fields_set and not plan.zones:
        fix = f"Choose another type, or subnets in these zones: {', '.join(good)}."
    else:
        fix = f"Deploy with -c network.availability_zones={','.join(good[:2])}"
    return Check(Status.FAILED, detail, fix)


def _vcpus(instance_type: str) -> int:
    if instance_type not in catalog.INSTANCES:
        raise ShardlineError(f"The deployed type {instance_type} is not in this release's catalog.")
    return catalog.INSTANCES[instance_type].vcpus
