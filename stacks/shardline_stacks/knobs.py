"""Sizing knobs: a stack parameter, unless a setting fixes the value.

`cdk deploy` keeps a parameter's previous value, so a setting that only changed a default would do nothing.
"""

from collections.abc import Iterable

from aws_cdk import CfnParameter, Stack


def choice(
    stack: Stack, name: str, setting: str | None, *, default: str, among: Iterable[str], description: str
) -> str:
    if setting is not None:
        return setting
    return CfnParameter(
        stack, name, default=default, allowed_values=list(among), description=description
    ).value_as_string


def number(
    stack: Stack,
    name: str,
    setting: int | None,
    *,
    default: int,
    least: int,
    most: int | None = None,
    description: str,
) -> float:
    if setting is not None:
        return setting
    return CfnParameter(
        stack, name, type="Number", default=default, min_value=least, max_value=most, description=description
    ).value_as_number
