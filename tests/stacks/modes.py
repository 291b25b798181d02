"""The settings that the tests synthesize. Between them they turn on every option."""

import json

from tests.checkout import ROOT

EXAMPLES = {
    path.stem: json.loads(path.read_text())["context"]
    for path in sorted(ROOT.glob("examples/settings/*.json"))
}
BOUNDARY = "arn:aws:iam::111122223333:policy/guardrails/Boundary"

MODES = {
    "default": {},
    **EXAMPLES,
    "isolated": {
        "account.permissions_boundary": BOUNDARY,
        "account.kms_key_arn": EXAMPLES["corporate"]["account.kms_key_arn"],
        "account.tags.CostCenter": "4711",
        "network.isolated": "true",
        "network.cidr": "10.8.0.0/20",
        "network.availability_zones": "us-east-1a,us-east-1b,us-east-1c",
        "storage.old_version_days": "3",
        "training.spot": "true",
        "training.multi_node": "true",
        "training.efa": "true",
        "training.instance_type": "p6-b300.48xlarge",
        "training.cache_volume_gib": "2000",
        "training.root_volume_gib": "200",
        "training.job_timeout_hours": "240",
        "training.job_attempts": "5",
        "training.capacity_wait_minutes": "60",
        "training.environment.NCCL_DEBUG": "INFO",
        "inference.instance_type": "c8id.xlarge",
        "inference.max_instances": "6",
        "inference.root_volume_gib": "40",
        "inference.target_cpu_percent": "45",
        "inference.certificate_arn": EXAMPLES["corporate"]["inference.certificate_arn"],
        "inference.mode": "latency",
        "inference.max_batch": "8",
        "inference.max_body_mib": "4",
        "inference.environment.TZ": "UTC",
        "monitoring.monthly_budget_usd": "100",
    },
    "attached": {
        "network.vpc_id": "vpc-0123456789abcdef0",
        "network.subnet_ids": "subnet-0aaaaaaaaaaaaaaaa,subnet-0bbbbbbbbbbbbbbbb",
        "network.default_security_group_id": "sg-0dddddddddddddddd",
        "storage.datasets_uri": "s3://old-datasets",
        "storage.runs_uri": "s3://old-work/runs/",
        "storage.runs_key_arn": EXAMPLES["corporate"]["storage.datasets_key_arn"],
        "storage.models_uri": "s3://old-work/models",
        "storage.models_key_arn": EXAMPLES["corporate"]["storage.datasets_key_arn"],
        "training.efa": "true",
        "training.instance_type": "p4d.24xlarge",
        "training.image": "public.ecr.aws/deep-learning-containers/pytorch:2.14-cu133-amzn2023",
        "inference.instance_type": "c7i-flex.large",
        "inference.min_instances": "0",
        "inference.max_instances": "0",
    },
}
