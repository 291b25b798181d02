"""Log groups that outlive their stack, and expire their events."""

from aws_cdk import RemovalPolicy
from aws_cdk import aws_logs as logs
from constructs import Construct

RETENTION_DAYS = (
    1,
    3,
    5,
    7,
    14,
    30,
    60,
    90,
    120,
    150,
    180,
    365,
    400,
    545,
    731,
    1096,
    1827,
    2192,
    2557,
    2922,
    3288,
    3653,
)


def retained_log_group(scope: Construct, id: str, retention_days: int) -> logs.LogGroup:
    """The name is generated, so a retained group never blocks a later deploy.

    The group also survives a first deploy that rolls back, which is when its boot logs are wanted most.
    """
    if retention_days not in RETENTION_DAYS:
        raise ValueError(
            f"CloudWatch cannot keep logs for {retention_days} days; use one of {RETENTION_DAYS}"
        )
    group = logs.LogGroup(scope, id, removal_policy=RemovalPolicy.RETAIN)
    resource = group.node.default_child
    assert isinstance(resource, logs.CfnLogGroup)
    resource.retention_in_days = retention_days
    return group
