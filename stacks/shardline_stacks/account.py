"""What the `project` and `account` settings mean for every stack."""

from typing import Any

from aws_cdk import Aws, Environment, Fn, PermissionsBoundary, Stack
from aws_cdk import aws_kms as kms

from shardline.contract import outputs, regions
from shardline_constructs import rules
from shardline_stacks.settings import Settings

PROJECT_TAG = outputs.PROJECT_TAG


def tags(settings: Settings) -> dict[str, str]:
    return {**settings.account.tags, PROJECT_TAG: settings.project.name}


def stack_options(settings: Settings, part: str, description: str) -> dict[str, Any]:
    """A synth looks nothing up and needs no credentials, whether or not the account is pinned."""
    boundary = None
    if policy := settings.account.permissions_boundary:
        by_arn = policy.startswith("arn:")
        boundary = PermissionsBoundary.from_arn(policy) if by_arn else PermissionsBoundary.from_name(policy)
    name, account = outputs.stack_name(settings.project.name, part), settings.account
    return {
        "id": name,
        "stack_name": name,  # or a stage would put its own in front
        "env": Environment(account=account.id, region=account.region)
        if account.id or account.region
        else None,
        "termination_protection": account.protect,
        "description": f"Shardline: {description}",
        "permissions_boundary": boundary,
        "tags": tags(settings),
    }


def customer_key(stack: Stack, settings: Settings) -> kms.IKey | None:
    arn = settings.account.kms_key_arn
    return kms.Key.from_key_arn(stack, "Key", arn) if arn else None


def log_key(stack: Stack, settings: Settings) -> kms.IKey | None:
    arn = settings.account.kms_key_arn
    return kms.Key.from_key_arn(stack, "LogKey", arn) if arn and settings.account.key_covers_logs else None


def require_account(stack: Stack, settings: Settings) -> None:
    """CloudFormation checks the pin too, so it holds however the template gets there."""
    if account := settings.account.id:
        rules.require(
            stack, "Account", Fn.condition_equals(Aws.ACCOUNT_ID, account), regions.only_account(account)
        )
    if region := settings.account.region:
        message = regions.only_in("account.region", region)
        rules.require(stack, "PinnedRegion", Fn.condition_equals(Aws.REGION, region), message)
