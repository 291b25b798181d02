"""Whether a further pool can get its nodes."""

import boto3

from shardline.cloud.quotas import quota_for
from shardline.cloud.reservations import read_reservation
from shardline.contract import catalog
from shardline.errors import NotFound
from shardline.tools.doctor.check import CONFIG, Check, Status
from shardline.tools.doctor.plan import Plan
from shardline.tools.doctor.zones import offerings, region_zones


def pool_zones(session: boto3.Session, name: str, plan: Plan) -> Check:
    pool, zones = plan.pools[name], _zones(session, name, plan)
    offered = offerings(session.client("ec2", config=CONFIG), pool.instance_types)
    missing = [each for each in pool.instance_types if not offered[each] & set(zones)]
    if not missing:
        return Check(Status.OK, f"{', '.join(pool.instance_types)}: offered in {' or '.join(zones)}.")
    elsewhere = sorted(set().union(*(offered[each] for each in missing)))
    fix = f"Set training.pools.{name}.zone to one of {', '.join(elsewhere)}." if elsewhere else ""
    status = Status.FAILED if len(missing) == len(offered) else Status.WARNING
    return Check(
        status, f"{', '.join(missing)}: not offered in {' or '.join(zones)}.", fix or "Choose another type."
    )


def pool_quota(session: boto3.Session, name: str, plan: Plan) -> Check:
    pool, found = plan.pools[name], []
    for instance in map(catalog.INSTANCES.__getitem__, pool.instance_types):
        quota = quota_for(instance.name, spot=pool.spot)
        nodes = (allowed := quota.read(session)) // instance.vcpus
        detail = f"{quota.name}: {allowed} vCPUs, enough for {nodes} x {instance.name}."
        if nodes:
            return Check(Status.OK, detail)
        found.append(Check(Status.FAILED, detail, quota.how_to_raise(instance.vcpus, session.region_name)))
    return found[0]


def pool_reservation(session: boto3.Session, name: str, plan: Plan) -> Check:
    pool, key = plan.pools[name], f"training.pools.{name}"
    try:
        reservation = read_reservation(session, pool.reservation_id or str(pool.capacity_block_id))
    except NotFound as error:
        return Check(Status.FAILED, str(error), f"Correct its id in {key}.")
    if reservation.is_over:
        return Check(Status.WARNING, str(reservation), f"Give {key} a new one, or remove the pool.")
    kind = "capacity_block_id" if reservation.is_block else "reservation_id"
    fixes = {
        f"Give it as {key}.{kind}.": reservation.is_block != bool(pool.capacity_block_id),
        f"Set {key}.instance_types to that type.": pool.instance_types != [reservation.instance_type],
        f"Set {key}.zone to that zone.": _zones(session, name, plan) != [reservation.zone],
    }
    fix = " ".join(text for text, is_needed in fixes.items() if is_needed)
    return Check(Status.FAILED if fix else Status.OK, str(reservation), fix)


def _zones(session: boto3.Session, name: str, plan: Plan) -> list[str]:
    """Where its nodes may start."""
    ec2, pool = session.client("ec2", config=CONFIG), plan.pools[name]
    if pool.zone and not pool.zone.startswith("subnet-"):
        return [pool.zone]
    if subnets := [pool.zone] if pool.zone else [] if plan.zones else plan.subnets:
        found = {
            it["SubnetId"]: it["AvailabilityZone"]
            for it in ec2.describe_subnets(SubnetIds=subnets)["Subnets"]
        }
        zones = [found[subnet] for subnet in subnets]
    else:
        zones = plan.zones or region_zones(ec2)[:2]
    return zones[:1] if pool.efa else zones
