"""Acknowledges cdk-nag findings, each on one construct and with its reason. Needs no cdk-nag itself."""

from typing import Any

from aws_cdk import Acknowledgment, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import IConstruct


def acknowledge(construct: IConstruct, rule: str, reason: str) -> None:
    Validations.of(construct).acknowledge(Acknowledgment(id=f"AwsSolutions-{rule}", reason=reason))


def acknowledge_wildcards(role: iam.IRole, resources: list[str], reason: str) -> None:
    """Each is acknowledged by name, so any other wildcard in the role's policy is still a finding."""
    policy = role.node.try_find_child("DefaultPolicy") or role
    for resource in resources:
        acknowledge(policy, f"IAM5[Resource::{_spelled(Stack.of(role).resolve(resource))}]", reason)


def allow_wildcard(
    role: iam.IRole,
    actions: list[str],
    resource: str,
    *,
    reason: str,
    conditions: dict[str, Any] | None = None,
) -> None:
    """Grants actions on a resource with a `*` in it, and says why."""
    role.add_to_principal_policy(
        iam.PolicyStatement(actions=actions, resources=[resource], conditions=conditions)
    )
    acknowledge_wildcards(role, [resource], reason)


def _spelled(value: Any) -> str:
    """A resolved CloudFormation value, as cdk-nag spells it in a finding's id."""
    match value:
        case {"Fn::Join": [separator, parts]}:
            return str(separator).join(map(_spelled, parts))
        case {"Fn::GetAtt": [resource, attribute]}:
            return f"<{resource}.{attribute}>"
        case {"Fn::ImportValue": name} | {"Fn::Sub": name}:
            return _spelled(name)
        case {"Ref": name}:
            return f"<{name}>"
    return str(value).replace("${", "<").replace("}", ">")
