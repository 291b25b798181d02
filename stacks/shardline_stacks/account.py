"""What the `project` and `account` settings mean for every stack."""

from typing import Any

from aws_cdk import PermissionsBoundary, Stack
from aws_cdk import aws_kms as kms

from shardline.contract import outputs
from shardline_stacks.settings import Settings

PROJECT_TAG = "shardline:project"


def tags(settings: Settings) -> dict[str, str]:
    return {**settings.account.tags, PROJECT_TAG: settings.project.name}


def stack_options(settings: Settings, part: str, description: str) -> dict[str, Any]:
    """No account or region is named, so a synth looks nothing up and needs no credentials."""
    boundary = None
    if policy := settings.account.permissions_boundary:
        by_arn = policy.startswith("arn:")
        boundary = PermissionsBoundary.from_arn(policy) if by_arn else PermissionsBoundary.from_name(policy)
    return {
        "id": outputs.stack_name(settings.project.name, part),
        "description": f"Shardline: {description}",
        "permissions_boundary": boundary,
        "tags": tags(settings),
    }


def customer_key(stack: Stack, settings: Settings) -> kms.IKey | None:
    arn = settings.account.kms_key_arn
    return kms.Key.from_key_arn(stack, "Key", arn) if arn else None
