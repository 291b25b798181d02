"""What a multi-node fleet needs for the Elastic Fabric Adapter. None of it has run on AWS."""

from functools import cached_property

from aws_cdk import aws_batch as batch
from aws_cdk import aws_ec2 as ec2
from constructs import Construct

from shardline.contract import catalog


def efa_instance(name: str) -> catalog.Instance:
    """Raises ValueError, naming types that would work, for a type without EFA."""
    instance = catalog.training_instance(name)
    if not instance.efa_interfaces:
        able = [each for each in catalog.TRAINING.values() if each.efa_interfaces]
        near = [each.name for each in able if each.family == instance.family]
        raise ValueError(f"{name} has no EFA; these do: {', '.join(near)}")
    return instance


class Efa(Construct):
    """Batch refuses an environment that names security groups when its launch template has interfaces.

    Multi-node containers then join the VPC's default group, so that group and ours admit each other.
    CloudFormation deletes a group's allow-all outbound rule when it adds any other. So the default group gets
    no outbound rule unless `manage_default_group` says that it is ours, and then it gets all that jobs need.
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        vpc: ec2.IVpc,
        instance_type: str,
        default_security_group_id: str,
        manage_default_group: bool = False,
    ) -> None:
        super().__init__(scope, id)
        self._instance = efa_instance(instance_type)
        # EFA needs an outbound rule that names its own group, which CDK drops beside an allow-all rule.
        self.security_group = ec2.SecurityGroup(
            self, "SecurityGroup", vpc=vpc, description="EFA interfaces", allow_all_outbound=False
        )
        default = ec2.SecurityGroup.from_security_group_id(
            self, "DefaultGroup", default_security_group_id, allow_all_outbound=not manage_default_group
        )
        connections = self.security_group.connections
        connections.allow_internally(ec2.Port.all_traffic(), "EFA")
        connections.allow_from(default, ec2.Port.all_traffic(), "Multi-node containers")
        connections.allow_to(default, ec2.Port.all_traffic(), "Multi-node containers")
        connections.allow_to_any_ipv4(ec2.Port.HTTPS, "AWS APIs and packages")
        if manage_default_group:
            default.add_egress_rule(default, ec2.Port.all_traffic(), "Ranks of a job")
            default.add_egress_rule(ec2.Peer.any_ipv4(), ec2.Port.HTTPS, "AWS APIs and packages")

    @cached_property
    def placement_group(self) -> ec2.CfnPlacementGroup:
        return cluster_placement(self)

    @property
    def interfaces(self) -> list[dict[str, object]]:
        return efa_interfaces(self._instance, self.security_group)

    @property
    def devices(self) -> list[batch.CfnJobDefinition.DeviceProperty]:
        return efa_devices(self._instance)


def cluster_placement(scope: Construct) -> ec2.CfnPlacementGroup:
    return ec2.CfnPlacementGroup(scope, "Placement", strategy="cluster")


def efa_interfaces(instance: catalog.Instance, group: ec2.ISecurityGroup) -> list[dict[str, object]]:
    """A launch template's NetworkInterfaces: one a card, numbered as in AWS's Batch samples."""
    plain_cards = 1 if instance.family == "p6-b300" else 0  # its first card has no EFA
    count_devices = instance.family in ("p4d", "p4de")
    return [
        {
            "NetworkCardIndex": card,
            "DeviceIndex": card if count_devices else 0,
            "InterfaceType": "interface" if card < plain_cards else "efa",
            "Groups": [group.security_group_id],
            "DeleteOnTermination": True,
        }
        for card in range(plain_cards + instance.efa_interfaces)
    ]


def efa_devices(instance: catalog.Instance) -> list[batch.CfnJobDefinition.DeviceProperty]:
    paths = [f"/dev/infiniband/uverbs{index}" for index in range(instance.efa_interfaces)]
    return [
        batch.CfnJobDefinition.DeviceProperty(
            host_path=path, container_path=path, permissions=["READ", "WRITE", "MKNOD"]
        )
        for path in paths
    ]
