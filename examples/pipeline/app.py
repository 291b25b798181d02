"""CDK Pipelines deploys dev at each push, and prod once someone approves. Synthesize it from this folder."""

from pathlib import Path

from aws_cdk import App, Environment, Stack, pipelines
from aws_cdk import aws_codebuild as codebuild
from aws_cdk import aws_codepipeline as codepipeline

from shardline_stacks.app import ShardlineStage

ROOT = Path(__file__).resolve().parents[2]
ACCOUNT, REGION = "777788889999", "us-east-1"  # where the pipeline runs
REPOSITORY = "your-org/shardline"
CONNECTION = f"arn:aws:codeconnections:{REGION}:{ACCOUNT}:connection/00000000-0000-0000-0000-000000000000"

app = App()
stack = Stack(app, "shardline-pipeline", env=Environment(account=ACCOUNT, region=REGION))
synth = pipelines.CodeBuildStep(
    "Synth",
    input=pipelines.CodePipelineSource.connection(REPOSITORY, "main", connection_arn=CONNECTION),
    partial_build_spec=codebuild.BuildSpec.from_object(
        {"phases": {"install": {"runtime-versions": {"python": "3.12", "nodejs": "22"}}}}
    ),
    install_commands=["pip install --constraint constraints.txt '.[cdk]'", "npm install"],
    commands=["cd examples/pipeline", "npx cdk synth --quiet"],
    primary_output_directory="examples/pipeline/cdk.out",
)
pipeline = pipelines.CodePipeline(
    stack, "Pipeline", synth=synth, cross_account_keys=True, pipeline_type=codepipeline.PipelineType.V2
)
pipeline.add_stage(ShardlineStage(app, "dev", settings={"env": "dev"}, folder=ROOT))
pipeline.add_stage(
    ShardlineStage(app, "prod", settings={"env": "prod"}, folder=ROOT),
    pre=[pipelines.ManualApprovalStep("Approve")],
)
app.synth()
