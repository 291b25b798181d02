"""What AWS would refuse partway through a deploy, known with no call. Only findings are listed."""

from collections.abc import Iterator

from shardline.contract import catalog, regions, sizes
from shardline.tools.doctor.check import Check, Status
from shardline.tools.doctor.plan import Plan


def refusals(plan: Plan, region: str, nodes: int) -> Iterator[Check]:
    if plan.has_inference:
        yield from _servers(plan)
    if plan.has_training:
        yield from _nodes(plan, nodes)
    yield from _region(plan, region)


def _servers(plan: Plan) -> Iterator[Check]:
    try:
        sizes.check_servers(plan.min_instances, plan.most_instances)
    except ValueError as error:
        yield Check(Status.FAILED, f"{error}.", name="inference fleet")
    if plan.min_instances == 0 and plan.most_instances:
        yield Check(Status.FAILED, sizes.NO_SCALING_FROM_ZERO, name="inference fleet")


def _nodes(plan: Plan, nodes: int) -> Iterator[Check]:
    if (instance := catalog.TRAINING.get(plan.training_type)) is None:
        return  # deployed by another release
    try:
        sizes.check_vcpus(plan.max_vcpus, instance, nodes)
    except ValueError as error:
        yield Check(Status.FAILED, f"{error}.", name="training fleet")
    if instance.needs_own_ami and not plan.training_ami:
        yield Check(Status.FAILED, f"{catalog.NEEDS_OWN_AMI}.", name="GPU driver")


def _region(plan: Plan, region: str) -> Iterator[Check]:
    own_endpoints = plan.isolated and not plan.vpc
    pinned = regions.pinned(
        key_arn=plan.key_arn,
        certificate_arn=plan.certificate_arn,
        zones=plan.zones,
        isolated_image=plan.image if own_endpoints else None,
        region=plan.region,
        pool_zones={name: pool.zone for name, pool in plan.pools.items()},
    )
    problems = [regions.only_in(key, wanted) for key, wanted in pinned.items() if wanted != region]
    if plan.has_training and not plan.image and region not in regions.IMAGE_REGISTRIES:
        problems.append(regions.NO_IMAGE)
    if own_endpoints and region in regions.CHINA:
        problems.append(regions.NO_ISOLATED_VPC)
    if problems:
        yield Check(Status.FAILED, f"These settings cannot work in {region}.", " ".join(problems), "region")
    if plan.budget and region not in regions.WITH_BUDGETS:
        yield Check(Status.WARNING, regions.NO_BUDGET, name="budget")
