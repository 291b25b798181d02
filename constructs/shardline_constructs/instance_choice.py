"""An instance type that may be a stack parameter, and the values that must follow it."""

from collections.abc import Callable, Mapping

from aws_cdk import CfnMapping, Token
from constructs import Construct

from shardline.contract import catalog


def facts_of(
    scope: Construct,
    instance_type: str,
    *,
    choices: Mapping[str, catalog.Instance],
    check: Callable[[str], catalog.Instance],
    facts: Callable[[catalog.Instance], dict[str, int]],
) -> dict[str, str]:
    """Plain values for a type known at synth; otherwise look-ups that CloudFormation makes at deploy time."""
    if not Token.is_unresolved(instance_type):
        return {name: str(value) for name, value in facts(check(instance_type)).items()}
    table = {
        name: {fact: str(value) for fact, value in facts(instance).items()}
        for name, instance in choices.items()
    }
    mapping = CfnMapping(scope, "InstanceTypes", mapping=table)
    return {fact: mapping.find_in_map(instance_type, fact) for fact in next(iter(table.values()))}
