"""EC2's limits on running vCPUs. A new account's is 0 for every GPU family."""

from dataclasses import dataclass

import boto3
from botocore.config import Config

from shardline.storage.failures import aws_errors

_CONFIG = Config(connect_timeout=5, read_timeout=10, retries={"mode": "standard", "max_attempts": 2})


@dataclass(frozen=True)
class Quota:
    code: str
    name: str

    def read(self, session: boto3.Session) -> int:
        with aws_errors(f"the quota {self.code}"):
            client = session.client("service-quotas", config=_CONFIG)
            return int(client.get_service_quota(ServiceCode="ec2", QuotaCode=self.code)["Quota"]["Value"])

    def how_to_raise(self, vcpus: int, region: str) -> str:
        return (
            f"Ask for more: aws service-quotas request-service-quota-increase --region {region} "
            f"--service-code ec2 --quota-code {self.code} --desired-value {vcpus}"
        )


_STANDARD = Quota("L-1216C47A", "On-Demand standard")
_STANDARD_SPOT = Quota("L-34B43A08", "Spot standard")
_GPU = {
    ("g", False): Quota("L-DB2E81BA", "On-Demand G and VT"),
    ("g", True): Quota("L-3819A6DF", "Spot G and VT"),
    ("p", False): Quota("L-417A185B", "On-Demand P"),
    ("p", True): Quota("L-7212CCBC", "Spot P"),
}


def quota_for(instance_type: str, *, spot: bool = False) -> Quota:
    """For a type of the catalog."""
    return _GPU.get((instance_type[0], spot), _STANDARD_SPOT if spot else _STANDARD)
