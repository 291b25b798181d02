"""Log groups that outlive their stack, and expire their events."""

from aws_cdk import RemovalPolicy
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_logs as logs
from constructs import Construct

RETENTION_DAYS = (
    1, 3, 5, 7, 14, 30, 60, 90, 120, 150, 180, 365, 400, 545, 731, 1096, 1827, 2192, 2557, 2922, 3288, 3653,
)  # fmt: skip


def retained_log_group(
    scope: Construct, id: str, retention_days: int, key: kms.IKey | None = None
) -> logs.LogGroup:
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
    if key:
        resource.kms_key_id = key.key_arn
    return group


def grant_log_key(grantee: iam.IGrantable, key: kms.IKey | None, *, write: bool = True) -> None:
    """Whoever writes or reads a group that has a key of its own must be able to use that key."""
    if key:
        grantee.grant_principal.add_to_principal_policy(
            iam.PolicyStatement(
                actions=["kms:Decrypt", *(["kms:GenerateDataKey"] if write else [])],
                resources=[key.key_arn],
                conditions={"StringLike": {"kms:ViaService": "logs.*.amazonaws.com"}},
            )
        )
