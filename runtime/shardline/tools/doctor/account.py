"""Who the caller is, and whether CDK can deploy here."""

import boto3

from shardline.contract import regions
from shardline.errors import Retryable, ShardlineError
from shardline.storage.failures import aws_errors
from shardline.tools.doctor.check import CONFIG, Check, Status
from shardline.tools.doctor.plan import Plan

_LEAST_BOOTSTRAP = 6  # what the templates' own CheckBootstrapVersion rule demands


def credentials(session: boto3.Session) -> Check:
    """No policy can deny this call, so any refusal is of the credentials themselves."""
    try:
        with aws_errors("AWS STS"):
            identity = session.client("sts", config=CONFIG).get_caller_identity()
    except Retryable as error:
        fix = "Check the network, any proxy, AWS_REGION and AWS_ENDPOINT_URL."
        return Check(Status.FAILED, str(error), fix, "credentials")
    except ShardlineError as error:
        fix = "Sign in with `aws sso login` or `aws configure`, and choose the profile with AWS_PROFILE."
        return Check(Status.FAILED, f"{str(error.__cause__).rstrip('.')}.", fix, "credentials")
    return Check(Status.OK, f"{identity['Arn']}, in {session.region_name}.", name="credentials")


def pinned(session: boto3.Session, plan: Plan) -> Check:
    found = session.client("sts", config=CONFIG).get_caller_identity()["Account"]
    if found != (wanted := str(plan.account).replace("-", "")):
        return Check(Status.FAILED, f"These credentials are for {found}.", regions.only_account(wanted))
    return Check(Status.OK, f"{found}, as account.id says.")


def bootstrap(session: boto3.Session, plan: Plan) -> Check:
    ssm = session.client("ssm", config=CONFIG)
    fix = f"Run `npx cdk bootstrap` with AWS_REGION={session.region_name}."
    try:
        version = int(
            ssm.get_parameter(Name=f"/cdk-bootstrap/{plan.qualifier}/version")["Parameter"]["Value"]
        )
    except ssm.exceptions.ParameterNotFound:
        return Check(Status.FAILED, f"{session.region_name} is not bootstrapped.", fix)
    if version < _LEAST_BOOTSTRAP:
        return Check(Status.FAILED, f"Version {version} is older than {_LEAST_BOOTSTRAP}.", fix)
    return Check(Status.OK, f"Version {version}.")
