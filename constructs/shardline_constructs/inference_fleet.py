"""An Auto Scaling group of Intel DL Boost instances that run `shardline serve` behind a load balancer."""

from collections.abc import Mapping, Sequence

from aws_cdk import (
    Acknowledgment,
    Annotations,
    Aws,
    CfnAutoScalingRollingUpdate,
    CfnCondition,
    CfnCreationPolicy,
    CfnResourceSignal,
    CfnUpdatePolicy,
    Duration,
    Fn,
    Stack,
    Token,
    Validations,
)
from aws_cdk import aws_autoscaling as autoscaling
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from constructs import Construct

from shardline.contract import catalog, env, metrics, node, outputs
from shardline_constructs import roles
from shardline_constructs.bundle import RuntimeBundle
from shardline_constructs.cache_volume import CacheVolume
from shardline_constructs.endpoint import Endpoint, Jwt
from shardline_constructs.findings import acknowledge
from shardline_constructs.instance_choice import facts_of
from shardline_constructs.launch_template import NodeTemplate, amazon_linux
from shardline_constructs.location import Location
from shardline_constructs.log_group import retained_log_group
from shardline_constructs.s3_mount import S3Mount
from shardline_constructs.user_data import inference_user_data

DEFAULT_CACHE_GIB = 30

_BOOT_TIME = Duration.minutes(25)  # a node gives up after 20, and then ships its log
_SUSPENDED_DURING_UPDATE = [
    "AlarmNotification", "AZRebalance", "HealthCheck", "InstanceRefresh",
    "ReplaceUnhealthy", "ScheduledActions",
]  # fmt: skip


class InferenceFleet(Construct):
    """Only members of `clients`, and `allowed_cidrs`, can reach it.

    `instance_type`, `min_instances`, `max_instances` and `cache_volume_gib` may be stack parameters.
    The cache volume is attached only to a type without NVMe disks.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        vpc: ec2.IVpc,
        models: Location,
        subnets: Sequence[ec2.ISubnet] | None = None,
        project: str = outputs.DEFAULT_PROJECT,
        instance_type: str = catalog.DEFAULT_INFERENCE,
        min_instances: float = 1,
        max_instances: float = 2,
        cache_volume_gib: float = DEFAULT_CACHE_GIB,
        root_volume_gib: int = 20,
        target_cpu_percent: int = 60,
        clients: ec2.ISecurityGroup | None = None,
        allowed_cidrs: Sequence[str] = (),
        certificate_arn: str | None = None,
        jwt: Jwt | None = None,
        access_logs: s3.IBucket | None = None,
        ami_id: str | None = None,
        environment: Mapping[str, str] | None = None,
        isolated: bool = False,
        key: kms.IKey | None = None,
        log_retention_days: int = 90,
    ) -> None:
        super().__init__(scope, id)
        subnets = subnets or vpc.select_subnets().subnets
        disks = facts_of(
            self,
            instance_type,
            choices=catalog.INFERENCE,
            check=catalog.inference_instance,
            facts=lambda instance: {"NvmeDisks": instance.nvme_disks},
        )["NvmeDisks"]
        if instance_type in catalog.INFERENCE and catalog.INFERENCE[instance_type].flex:
            warning = f"{instance_type} guarantees only 40% of its CPU. Use it for light traffic alone."
            Annotations.of(self).add_warning_v2("shardline:flex", warning)

        self.clients = clients or client_security_group(self, vpc)
        self.endpoint = Endpoint(
            self,
            "Endpoint",
            vpc=vpc,
            subnets=subnets,
            clients=self.clients,
            allowed_cidrs=allowed_cidrs,
            certificate_arn=certificate_arn,
            jwt=jwt,
            access_logs=access_logs,
        )
        bundle = RuntimeBundle(self, "Bundle", fleet="inference", isolated=isolated)
        self.boot_logs = retained_log_group(self, "BootLogs", log_retention_days)
        self.node_role = roles.node_role(self, project=project, boot_logs=self.boot_logs)
        models.grant_read(self.node_role)
        roles.grant_bundle(self.node_role, bundle)
        self.node_role.add_to_principal_policy(
            iam.PolicyStatement(actions=["cloudformation:SignalResource"], resources=[Aws.STACK_ID])
        )

        template = NodeTemplate(
            self,
            "Template",
            root_volume_gib=root_volume_gib,
            key=key,
            role=self.node_role,
            security_group=ec2.SecurityGroup(self, "SecurityGroup", vpc=vpc, description="Inference servers"),
            instance_type=instance_type,
            machine_image=amazon_linux(ami_id),
        )
        template.attach(CacheVolume(size_gib=cache_volume_gib, encryption_key=key), when=disks, is_zero=True)
        self.group = self._group(vpc, subnets, template, min_instances, max_instances)
        self.group.scale_on_cpu_utilization(
            "Cpu",
            target_utilization_percent=target_cpu_percent,
            estimated_instance_warmup=Duration.minutes(5),
        )

        resource = self.group.node.default_child
        assert isinstance(resource, autoscaling.CfnAutoScalingGroup)
        self._wait_for_signals(resource, min_instances, max_instances)
        user_data = inference_user_data(
            mount=S3Mount(bucket=models.bucket, prefix=models.prefix, path=node.MODELS_MOUNT),
            bundle=bundle,
            boot_log_group=self.boot_logs,
            environment={
                env.PROJECT: project,
                env.MODELS: models.uri,
                env.METRICS_NAMESPACE: metrics.namespace(project),
                env.HOST: "0.0.0.0",
                env.GRPC_PORT: str(node.GRPC_PORT),
                **(environment or {}),
            },
            signal_resource=Stack.of(self).get_logical_id(resource),
        )
        template.override("UserData", Fn.base64(user_data.render()))

    def _group(
        self, vpc: ec2.IVpc, subnets: Sequence[ec2.ISubnet], template: NodeTemplate, least: float, most: float
    ) -> autoscaling.AutoScalingGroup:
        # No desired capacity: a deploy must not undo what scaling has chosen.
        group = autoscaling.AutoScalingGroup(
            self,
            "Group",
            vpc=vpc,
            vpc_subnets=ec2.SubnetSelection(subnets=list(subnets)),
            launch_template=template,
            min_capacity=least,
            max_capacity=most,
            health_checks=autoscaling.HealthChecks.with_additional_checks(
                additional_types=[autoscaling.AdditionalHealthCheckType.ELB], grace_period=_BOOT_TIME
            ),
        )
        for target_group in self.endpoint.target_groups:
            target_group.add_target(group)
        group.node.add_dependency(self.node_role)  # its policy too: a node reads S3 as it boots
        acknowledge(
            group,
            "AS3",
            "Scaling is routine here. The alarm on healthy servers reports what needs attention.",
        )
        return group

    def _wait_for_signals(self, group: autoscaling.CfnAutoScalingGroup, least: float, most: float) -> None:
        # CloudFormation needs room below the maximum. A group of fixed size just replaces one node at a time.
        in_service: float = 0 if least == most else least
        if Token.is_unresolved(least) or Token.is_unresolved(most):
            fixed = CfnCondition(self, "FixedSize", expression=Fn.condition_equals(_text(least), _text(most)))
            in_service = Token.as_number(Fn.condition_if(fixed.logical_id, 0, least))
            misread = "The validator compares the two parameters' defaults, but a deploy may set them equal."
            Validations.of(Stack.of(self)).acknowledge(
                Acknowledgment(id="CloudFormation-Validate::W8003", reason=misread)
            )
        group.cfn_options.creation_policy = CfnCreationPolicy(
            resource_signal=CfnResourceSignal(count=least, timeout=_BOOT_TIME.to_iso_string())
        )
        group.cfn_options.update_policy = CfnUpdatePolicy(
            auto_scaling_rolling_update=CfnAutoScalingRollingUpdate(
                max_batch_size=1,
                min_instances_in_service=in_service,
                wait_on_resource_signals=True,
                pause_time=_BOOT_TIME.to_iso_string(),
                suspend_processes=_SUSPENDED_DURING_UPDATE,
            )
        )


def client_security_group(scope: Construct, vpc: ec2.IVpc) -> ec2.SecurityGroup:
    """Add this group to whatever may call the endpoint. It opens nothing but the way there."""
    return ec2.SecurityGroup(
        scope, "Clients", vpc=vpc, description="May call the inference endpoint", allow_all_outbound=False
    )


def _text(number: float) -> str:
    return Token.as_string(number) if Token.is_unresolved(number) else str(int(number))
