"""The CDK app: five stacks, checked by cdk-nag at every synth."""

import sys
from collections.abc import Mapping
from typing import Any

from aws_cdk import App, Tags, Validations
from cdk_nag import AwsSolutionsChecks

from shardline_stacks.account import tags
from shardline_stacks.inference import InferenceStack
from shardline_stacks.monitoring import MonitoringStack
from shardline_stacks.network import NetworkStack
from shardline_stacks.settings import read_settings
from shardline_stacks.storage import StorageStack
from shardline_stacks.training import TrainingStack

# Here and not in cdk.json, so that the templates are the same wherever the app runs from.
_FEATURE_FLAGS = {
    "@aws-cdk/aws-iam:minimizePolicies": True,
    "@aws-cdk/core:annotationsInValidationReport": True,
    "@aws-cdk/core:aspectPrioritiesMutating": True,
    "@aws-cdk/core:checkSecretUsage": True,
    "@aws-cdk/core:defaultCrossStackReferences": "strong",
    "@aws-cdk/core:explicitStackTags": True,
    "@aws-cdk/core:validateAgainstDefaultRules": True,
}


def build_app(context: Mapping[str, Any] | None = None, *, outdir: str | None = None) -> App:
    """Settings come from `context` and from the CDK command line. Raises SettingsError."""
    app = App(context={**_FEATURE_FLAGS, **(context or {})}, outdir=outdir)
    settings = read_settings(app.node.get_all_context())

    network = NetworkStack(app, settings)
    storage = StorageStack(app, settings)
    training = TrainingStack(app, settings, network=network, storage=storage)
    inference = InferenceStack(app, settings, network=network, storage=storage)
    MonitoringStack(app, settings, training=training, inference=inference)

    for key, value in tags(settings).items():
        Tags.of(app).add(key, value)
    # Findings go to cdk.out/validation-report.json, and each suppression to its resource's Metadata.
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    return app


def main() -> None:
    try:
        app = build_app()
    except ValueError as error:
        sys.exit(f"error: {error}")
    app.synth()
