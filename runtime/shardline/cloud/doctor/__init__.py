"""Read-only checks of whether a deployment will work in this account."""

from collections.abc import Callable, Mapping
from functools import partial

from shardline.cloud.deployment import find_deployment
from shardline.cloud.doctor import account, capacity, storage
from shardline.cloud.doctor.check import Check, Status, attempted
from shardline.cloud.doctor.plan import Plan, read_settings, with_deployed

__all__ = ["Check", "Status", "diagnose"]


def diagnose(
    context: Mapping[str, object],
    *,
    project: str | None = None,
    nodes: int = 1,
    data: str | None = None,
    progress: Callable[[int, int | None], None] = lambda done, total: None,
) -> list[Check]:
    """`context` holds the settings that `cdk deploy` would be given."""
    plan = read_settings(context)
    deployment = find_deployment(project or plan.project)
    session = deployment.session
    checks = [account.credentials(session)]
    if checks[0].status != Status.OK:
        return checks

    def deployed() -> Check:
        nonlocal plan
        plan, found = with_deployed(plan, deployment)
        return found

    checks.append(attempted("deployment", deployed))
    remaining: dict[str, Callable[[Plan], Check]] = {
        "CDK bootstrap": partial(account.bootstrap, session),
        "GPU quota, On-Demand": partial(capacity.gpu_quota, session, nodes=nodes, spot=False),
        "GPU quota, Spot": partial(capacity.gpu_quota, session, nodes=nodes, spot=True),
        "standard quota": partial(capacity.standard_quota, session),
        "zones": partial(capacity.zones, session),
        "route to S3": partial(storage.route, session),
        "reading S3": partial(storage.read_one, deployment, data),
    }
    for done, (name, check) in enumerate(remaining.items()):
        progress(done, len(remaining))
        checks.append(attempted(name, partial(check, plan)))
    return checks
