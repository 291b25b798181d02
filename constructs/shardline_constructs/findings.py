"""Acknowledges cdk-nag findings, each on one construct and with its reason. Needs no cdk-nag itself."""

from typing import Any, cast

from aws_cdk import Acknowledgment, CfnResource, Stack, Validations
from aws_cdk import aws_iam as iam
from constructs import IConstruct


def acknowledge(construct: IConstruct, rule: str, reason: str) -> None:
    """Covers the construct's own resource alone, and records the reason in that resource's Metadata."""
    resource = construct.node.default_child
    if not isinstance(resource, CfnResource):
        return
    entry = {"id": f"AwsSolutions-{rule}", "reason": reason}
    entries = (resource.get_metadata("cdk_nag") or {}).get("rules_to_suppress", [])
    if all(known["id"] != entry["id"] for known in entries):
        Validations.of(resource).acknowledge(Acknowledgment(**entry))
        resource.add_metadata("cdk_nag", {"rules_to_suppress": [*entries, entry]})


def acknowledge_wildcards(role: IConstruct, resources: list[str], reason: str) -> None:
    """Each is acknowledged by name, so any other wildcard in the role's policy is still a finding."""
    for policy in (child for child in role.node.children if isinstance(child, iam.Policy)):
        for resource in resources:
            acknowledge(policy, f"IAM5[Resource::{_spelled(Stack.of(role).resolve(resource))}]", reason)


def acknowledge_policy(policy: iam.ManagedPolicy, reason: str) -> None:
    """Covers the wildcards that it has now."""
    for statement in Stack.of(policy).resolve(policy.document)["Statement"]:
        resources = statement["Resource"]
        for name in map(_spelled, resources if isinstance(resources, list) else [resources]):
            if "*" in name and statement["Effect"] == "Allow":
                acknowledge(policy, f"IAM5[Resource::{name}]", reason)


def attach_aws_policy(role: iam.IRole, name: str, reason: str) -> None:
    role.add_managed_policy(iam.ManagedPolicy.from_aws_managed_policy_name(name))
    acknowledge(role, f"IAM4[Policy::arn:<AWS::Partition>:iam::aws:policy/{name}]", reason)


def allow_wildcard(
    role: iam.IGrantable,
    actions: list[str],
    resource: str,
    *,
    reason: str,
    conditions: dict[str, Any] | None = None,
) -> None:
    """Grants actions on a resource with a `*` in it, and says why."""
    principal = role.grant_principal
    principal.add_to_principal_policy(
        iam.PolicyStatement(actions=actions, resources=[resource], conditions=conditions)
    )
    if hasattr(principal, "node"):
        acknowledge_wildcards(cast(IConstruct, principal), [resource], reason)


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
