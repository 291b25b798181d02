"""What differs between AWS's regions. The tests compare these tables with cfn-lint's and moto's data."""

import re
from collections.abc import Mapping, Sequence

from shardline.contract import catalog

# The accounts that hold AWS's Deep Learning Containers. CDK's own table lacks several regions.
_USUAL_REGIONS = (
    "ap-northeast-1", "ap-northeast-2", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "ca-central-1",
    "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1",
    "us-east-1", "us-east-2", "us-west-1", "us-west-2",
)  # fmt: skip
IMAGE_REGISTRIES: Mapping[str, str] = dict.fromkeys(_USUAL_REGIONS, "763104351884") | {
    "af-south-1": "626614931356",
    "ap-east-1": "871362719292",
    "ap-east-2": "975050140332",
    "ap-northeast-3": "364406365360",
    "ap-south-2": "772153158452",
    "ap-southeast-3": "907027046896",
    "ap-southeast-4": "457447274322",
    "ap-southeast-5": "550225433462",
    "ap-southeast-6": "633930458069",
    "ap-southeast-7": "590183813437",
    "ca-west-1": "204538143572",
    "cn-north-1": "727897471807",
    "cn-northwest-1": "727897471807",
    "eu-central-2": "380420809688",
    "eu-south-1": "692866216735",
    "eu-south-2": "503227376785",
    "il-central-1": "780543022126",
    "me-central-1": "914824155844",
    "me-south-1": "217643126080",
    "mx-central-1": "637423239942",
}

# Elsewhere, CloudFormation rejects a template that would create an AWS::Budgets::Budget.
WITH_BUDGETS = (
    "ap-northeast-1", "ap-northeast-2", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "ca-central-1",
    "cn-north-1", "cn-northwest-1", "eu-central-1", "eu-isoe-west-1", "eu-west-1", "eu-west-2", "eu-west-3",
    "eusc-de-east-1", "sa-east-1", "us-east-1", "us-east-2", "us-iso-east-1", "us-iso-west-1",
    "us-isob-east-1", "us-isob-west-1", "us-isof-east-1", "us-isof-south-1", "us-west-1", "us-west-2",
)  # fmt: skip

# Their interface endpoints have other service names.
CHINA = ("cn-north-1", "cn-northwest-1")

# Where a fleet's default type is not offered, and a type that is. None: the catalog has no such type.
WITHOUT_DEFAULT: Mapping[str, Mapping[str, str | None]] = {
    catalog.DEFAULT_TRAINING: {
        "af-south-1": "g4dn.2xlarge",
        "ap-east-1": "g4dn.2xlarge",
        "ap-northeast-3": "g4dn.2xlarge",
        "ap-southeast-1": "g4dn.2xlarge",
        "ap-southeast-3": "g5.2xlarge",
        "ap-southeast-4": None,
        "ca-west-1": None,
        "eu-south-1": "g4dn.2xlarge",
        "eu-west-1": "g5.2xlarge",
        "il-central-1": "g5.2xlarge",
        "me-south-1": "g4dn.2xlarge",
        "us-west-1": "g4dn.2xlarge",
    },
    catalog.DEFAULT_INFERENCE: {"me-south-1": "c6i.large"},
}

NO_IMAGE = (
    "AWS's PyTorch image has no known registry in this region. Copy it to your own ECR repository, and give "
    "that as training.image."
)
NO_BUDGET = (
    "There is no budget: CloudFormation cannot make one in this region. Make it in the Billing console."
)
NO_ISOLATED_VPC = (
    "network.isolated cannot make endpoints in China. Make the VPC yourself, and give it as network.vpc_id."
)


def only_in(key: str, region: str) -> str:
    return f"{key} is for {region}. Deploy there, or change it."


def only_account(account: str) -> str:
    return f"account.id is {account}. Sign in to that account, or change it."


def _named_by(value: str) -> str | None:
    """The region of an ARN, of an image in ECR, or of a zone."""
    if value.startswith("arn:"):
        return value.split(":")[3] if value.count(":") >= 5 else None
    if ".dkr.ecr." in value:
        return value.partition(".dkr.ecr.")[2].partition(".")[0]
    zone = re.fullmatch(r"([a-z]{2,4}(?:-[a-z]+)+-\d)[a-z]", value)
    return zone[1] if zone else None


def pinned(
    *,
    key_arn: str | None,
    certificate_arn: str | None,
    zones: Sequence[str],
    isolated_image: str | None,
    region: str | None = None,
    pool_zones: Mapping[str, str | None] | None = None,
) -> dict[str, str]:
    """The settings that work in only one region, each with its region."""
    values = {
        "account.kms_key_arn": key_arn,
        "inference.certificate_arn": certificate_arn,
        "network.availability_zones": zones[0] if zones else None,
        "training.image": isolated_image,  # an isolated VPC reaches only its own region's ECR
        **{f"training.pools.{name}.zone": zone for name, zone in (pool_zones or {}).items()},
    }
    named = {key: _named_by(value) for key, value in values.items() if value}
    return {key: value for key, value in {"account.region": region, **named}.items() if value}
