"""Finds a deployment's buckets, queues and endpoint through its stacks' outputs."""

import os

import boto3
from botocore.config import Config
from botocore.exceptions import ClientError

from shardline.contract import env, outputs
from shardline.contract.pools import Pool, from_outputs
from shardline.errors import NotFound, ShardlineError
from shardline.storage.failures import aws_errors

CLIENT_CONFIG = Config(retries={"mode": "standard", "max_attempts": 5})


def aws_session() -> boto3.Session:
    """A session in the region that the CDK CLI deploys to. Unlike it, boto3 does not read AWS_REGION."""
    with aws_errors("the AWS profile"):
        session = boto3.Session(region_name=os.environ.get("AWS_REGION") or None)
    if not session.region_name:
        raise ShardlineError("No AWS region is set. Set AWS_REGION, or give the profile a region.")
    return session


class Deployment:
    """A stack is read when first needed, so that a job can be submitted with no inference stack."""

    def __init__(self, project: str, session: boto3.Session) -> None:
        self.project = project
        self.session = session
        self._outputs: dict[str, dict[str, str]] = {}

    @property
    def datasets(self) -> str:
        return self.output(outputs.STORAGE, outputs.DATASETS_URI)

    @property
    def runs(self) -> str:
        return self.output(outputs.STORAGE, outputs.RUNS_URI)

    @property
    def models(self) -> str:
        return self.output(outputs.STORAGE, outputs.MODELS_URI)

    @property
    def pools(self) -> dict[str, Pool]:
        """By name, the default one first."""
        self.output(outputs.TRAINING, outputs.JOB_QUEUE)
        return from_outputs(self.outputs(outputs.TRAINING))

    def output(self, part: str, name: str) -> str:
        if name not in self.outputs(part):
            stack = outputs.stack_name(self.project, part)
            raise ShardlineError(f"The stack {stack} has no output {name}. Finish deploying it.")
        return self.outputs(part)[name]

    def outputs(self, part: str) -> dict[str, str]:
        """Every output of one stack, or NotFound if it is not deployed."""
        if part not in self._outputs:
            self._outputs[part] = self._read(outputs.stack_name(self.project, part))
        return self._outputs[part]

    def _read(self, stack: str) -> dict[str, str]:
        with aws_errors(f"the stack {stack}"):
            client = self.session.client("cloudformation", config=CLIENT_CONFIG)
            try:
                found = client.describe_stacks(StackName=stack)["Stacks"][0]
            except ClientError as error:
                if "does not exist" not in str(error):
                    raise
                raise NotFound(
                    f"There is no stack {stack} in {self.session.region_name}. "
                    "Deploy it, or check --project, AWS_PROFILE and AWS_REGION."
                ) from error
        return {item["OutputKey"]: item["OutputValue"] for item in found.get("Outputs", [])}


def find_deployment(project: str | None = None) -> Deployment:
    return Deployment(project or os.environ.get(env.PROJECT) or outputs.DEFAULT_PROJECT, aws_session())
