"""The kinds of value that settings take. `-c` gives only strings, so each can be read from one."""

import ipaddress
import json
import re
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BeforeValidator

from shardline.contract import catalog, env, pools
from shardline_constructs.log_group import RETENTION_DAYS

_Item = TypeVar("_Item")

_SET_BY_THE_STACKS = {
    *(env.PROJECT, env.BUNDLE, env.METRICS_NAMESPACE, env.DATASETS, env.RUNS, env.MODELS),
    *(env.STATE_DIR, env.DATASETS_MOUNT, env.MODELS_MOUNT, env.CACHE_DIR, env.WORK_DIR),
    *(env.HOST, env.PORT, env.GRPC_PORT, env.SECRETS),
}


def like(pattern: str, wanted: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} is not {wanted}")
        return value

    return AfterValidator(check)


def _split(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    if not value.lstrip().startswith("["):
        return value.replace(",", " ").split()
    try:
        return json.loads(value)
    except ValueError:
        raise ValueError(
            f"{value!r} is not a list; separate the items with commas, with no brackets"
        ) from None


def _distinct(items: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(dict.fromkeys(items))


def _range(value: str) -> str:
    network = ipaddress.IPv4Network(value)
    if network.prefixlen == 0:
        raise ValueError(f"{value!r} is every address; name the ranges that may call, such as 10.0.0.0/8")
    return str(network)


def _vpc_range(value: str) -> str:
    network = ipaddress.IPv4Network(value)
    if not 16 <= network.prefixlen <= 22:
        raise ValueError(f"{value!r} must be from a /16 to a /22")
    return str(network)


def _retention(days: int) -> int:
    if days not in RETENTION_DAYS:
        nearest = min(RETENTION_DAYS, key=lambda allowed: abs(allowed - days))
        raise ValueError(f"CloudWatch cannot keep logs for {days} days; the nearest it offers is {nearest}")
    return days


def _keep_warm(minutes: int) -> int:
    if minutes and not 20 <= minutes <= 10080:
        raise ValueError(f"Batch cannot wait {minutes} minutes; give 0, or 20 to 10080")
    return minutes


def _not_ours(name: str) -> str:
    if name in _SET_BY_THE_STACKS:
        raise ValueError(f"the stacks set {name}, and the nodes' mounts, ports and rights depend on it")
    return name


def _secret_arn(value: str) -> str:
    """The message leaves the value out, since it may be the secret itself."""
    arn = r"arn:aws[a-z-]*:secretsmanager:[a-z0-9-]+:\d{12}:secret:[\w/+=.@-]+-[A-Za-z0-9]{6}"
    if not re.fullmatch(arn + r"(:[^:\s]*:[\w-]*:[\w-]*)?", value):
        raise ValueError("give the complete ARN of a Secrets Manager secret, with its last six characters")
    return value


def _tag_key(key: str) -> str:
    if key.lower().startswith("aws:") or not re.fullmatch(r"[\w .:/=+@-]{1,128}", key):
        raise ValueError(
            f"{key!r} is not a tag key: letters, digits, spaces and _.:/=+-@, not starting with aws:"
        )
    return key


Several = Annotated[tuple[_Item, ...], BeforeValidator(_split), AfterValidator(_distinct)]

ProjectName = Annotated[
    str,
    like(
        r"[a-z][a-z0-9-]{0,30}[a-z0-9]", "2 to 32 lower-case letters, digits and hyphens, such as vision-dev"
    ),
]
TrainingType = Annotated[str, AfterValidator(lambda name: catalog.training_instance(name.lower()).name)]
InferenceType = Annotated[str, AfterValidator(lambda name: catalog.inference_instance(name.lower()).name)]
PoolName = Annotated[str, AfterValidator(pools.check_name)]
PoolTypes = Annotated[
    Several[Annotated[str, AfterValidator(str.lower)]],
    AfterValidator(lambda names: tuple(each.name for each in pools.instances(names))),
]
ClientRange = Annotated[str, AfterValidator(_range)]
VpcRange = Annotated[str, AfterValidator(_vpc_range)]
RetentionDays = Annotated[int, AfterValidator(_retention)]
KeepWarmMinutes = Annotated[int, AfterValidator(_keep_warm)]
TagKey = Annotated[str, AfterValidator(_tag_key)]
TagValue = Annotated[str, like(r"[\w .:/=+@-]{1,256}", "a tag value: letters, digits, spaces and _.:/=+-@")]
VariableName = Annotated[
    str,
    like(r"(?!AWS_BATCH)[A-Za-z_][A-Za-z0-9_]*", "a variable name (Batch reserves AWS_BATCH*)"),
    AfterValidator(_not_ours),
]
VariableValue = Annotated[str, like(r"[^\x00-\x1f]*", "one line of text")]

VpcId = Annotated[str, like(r"vpc-[0-9a-f]+", "a VPC id, such as vpc-0123456789abcdef0")]
SubnetId = Annotated[str, like(r"subnet-[0-9a-f]+", "a subnet id, such as subnet-0123456789abcdef0")]
GroupId = Annotated[str, like(r"sg-[0-9a-f]+", "a security group id, such as sg-0123456789abcdef0")]
AmiId = Annotated[str, like(r"ami-[0-9a-f]+", "an AMI id, such as ami-0123456789abcdef0")]
Zone = Annotated[str, like(r"[a-z]{2}(-[a-z]+)+-\d[a-z]", "a zone name, such as us-east-1a")]
ZoneOrSubnet = Annotated[
    str,
    like(r"[a-z]{2}(-[a-z]+)+-\d[a-z]|subnet-[0-9a-f]+", "a zone name, such as us-east-1a, or a subnet id"),
]
AccountId = Annotated[
    str, AfterValidator(lambda text: text.replace("-", "")), like(r"\d{12}", "an account id of 12 digits")
]
Region = Annotated[str, like(r"[a-z]{2,4}(-[a-z]+)+-\d", "a region, such as us-east-1")]
ReservationId = Annotated[str, like(r"cr-[0-9a-f]+", "a reservation's id, such as cr-0123456789abcdef0")]
SecretArn = Annotated[str, AfterValidator(_secret_arn)]
KeyArn = Annotated[
    str,
    like(
        r"arn:aws[a-z-]*:kms:[a-z0-9-]+:\d{12}:key/[\w-]+",
        "the ARN of a KMS key (an alias cannot be granted)",
    ),
]
CertificateArn = Annotated[
    str, like(r"arn:aws[a-z-]*:acm:[a-z0-9-]+:\d{12}:certificate/[\w-]+", "the ARN of an ACM certificate")
]
Policy = Annotated[
    str, like(r"(arn:aws[a-z-]*:iam::(\d{12}|aws):policy/)?[\w+=,.@/-]+", "the name or ARN of an IAM policy")
]
# The prefix goes into IAM policies, where * ? and $ have meanings, and into the nodes' mount options.
S3Uri = Annotated[
    str,
    AfterValidator(lambda uri: uri.rstrip("/")),
    like(
        r"s3://[a-z0-9][a-z0-9.-]{1,61}[a-z0-9](/(?!\.\.?(/|$))[A-Za-z0-9_.=+@-]+)*",
        "s3://bucket or s3://bucket/prefix, with only letters, digits and _.=+@- in the prefix",
    ),
]
ImageUri = Annotated[str, like(r"[a-z0-9][\w.:/@-]*", "a container image, such as registry/repository:tag")]
HttpsUrl = Annotated[str, like(r"https://\S+", "an https:// URL")]
DomainName = Annotated[str, like(r"([A-Za-z0-9-]+\.)+[A-Za-z0-9-]+", "a host name, such as ml.example.com")]
Email = Annotated[str, like(r"[^@\s]+@[^@\s]+\.[^@\s]+", "an e-mail address")]
