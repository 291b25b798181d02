"""The container image that jobs run in, and the right to pull it."""

import re

from aws_cdk import Aws, CfnMapping
from aws_cdk import aws_iam as iam
from constructs import Construct

from shardline_constructs.roles import grant_ecr_login

REPOSITORY = "pytorch"
TAG = "2.14.0-cu133-amzn2023"

ECR_IMAGE = re.compile(
    r"(?P<account>\d{12})\.dkr\.ecr\.(?P<region>[a-z0-9-]+)\.amazonaws\.com(\.cn)?/(?P<repository>[^:@]+)([:@].+)?"
)

# The accounts that hold AWS's Deep Learning Containers. CDK's own table lacks several regions.
_USUAL_REGIONS = (
    "ap-northeast-1", "ap-northeast-2", "ap-south-1", "ap-southeast-1", "ap-southeast-2", "ca-central-1",
    "eu-central-1", "eu-north-1", "eu-west-1", "eu-west-2", "eu-west-3", "sa-east-1",
    "us-east-1", "us-east-2", "us-west-1", "us-west-2",
)  # fmt: skip
_REGISTRIES = dict.fromkeys(_USUAL_REGIONS, "763104351884") | {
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


class JobImage(Construct):
    """AWS's PyTorch Deep Learning Container from the region's own registry, unless `uri` names another."""

    def __init__(self, scope: Construct, id: str, *, uri: str | None = None) -> None:
        super().__init__(scope, id)
        self._repository_arn: str | None = None
        if uri is None:
            accounts = {region: {"Account": account} for region, account in _REGISTRIES.items()}
            account = CfnMapping(self, "Registries", mapping=accounts).find_in_map(Aws.REGION, "Account")
            uri = f"{account}.dkr.ecr.{Aws.REGION}.{Aws.URL_SUFFIX}/{REPOSITORY}:{TAG}"
            self._repository_arn = _repository_arn(account, Aws.REGION, REPOSITORY)
        elif found := ECR_IMAGE.fullmatch(uri):
            self._repository_arn = _repository_arn(**found.groupdict())
        self.uri = uri

    def grant_pull(self, role: iam.IRole) -> None:
        if self._repository_arn:
            grant_ecr_login(role)
            actions = ["ecr:BatchCheckLayerAvailability", "ecr:BatchGetImage", "ecr:GetDownloadUrlForLayer"]
            role.add_to_principal_policy(
                iam.PolicyStatement(actions=actions, resources=[self._repository_arn])
            )


def _repository_arn(account: str, region: str, repository: str) -> str:
    return f"arn:{Aws.PARTITION}:ecr:{region}:{account}:repository/{repository}"
