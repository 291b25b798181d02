"""Stack names, and the CloudFormation outputs through which the runtime finds a deployment."""

DEFAULT_PROJECT = "shardline"

NETWORK = "network"
STORAGE = "storage"
TRAINING = "training"
INFERENCE = "inference"
MONITORING = "monitoring"


def stack_name(project: str, part: str) -> str:
    return f"{project}-{part}"


# Network
CLIENT_SECURITY_GROUP = "ClientSecurityGroup"

# Storage: s3:// URIs with any prefix and no trailing slash
DATASETS_URI = "DatasetsUri"
RUNS_URI = "RunsUri"
MODELS_URI = "ModelsUri"

# Training
JOB_QUEUE = "JobQueue"
JOB_DEFINITION = "JobDefinition"
MULTI_NODE_JOB_QUEUE = "MultiNodeJobQueue"  # absent when the fleet cannot run several nodes
MULTI_NODE_JOB_DEFINITION = "MultiNodeJobDefinition"
JOB_LOG_GROUP = "JobLogGroup"

# Inference
ENDPOINT_URL = "EndpointUrl"
AUTO_SCALING_GROUP = "AutoScalingGroup"
