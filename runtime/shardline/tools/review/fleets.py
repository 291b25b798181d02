"""Batch compute environments and Auto Scaling groups, seen as one thing: a number of like nodes."""

import math
from dataclasses import dataclass
from typing import Any

from shardline.contract import catalog, sizes
from shardline.errors import ShardlineError
from shardline.tools.review.assembly import Assembly, Resource
from shardline.tools.review.intrinsics import is_known

BATCH = "Batch::ComputeEnvironment"
GROUP = "AutoScaling::AutoScalingGroup"


@dataclass(frozen=True)
class NodeGroup:
    resource: Resource
    instance_type: str
    nodes: tuple[int, int] | None  # the fewest and the most
    spot: bool
    launch: dict[str, Any]  # the launch template's data
    other_types: tuple[str, ...] = ()  # cheaper ones that it may get

    @property
    def reservation(self) -> str | None:
        target = self.launch.get("CapacityReservationSpecification", {}).get("CapacityReservationTarget", {})
        return str(found) if (found := target.get("CapacityReservationId")) else None

    @property
    def size(self) -> str:
        count = f"{self.nodes[0]} to {self.nodes[1]}" if self.nodes else "some"
        return f"{count} x {self.instance_type}{' Spot' * self.spot}{' or cheaper' * bool(self.other_types)}"


def fleets(assembly: Assembly) -> list[NodeGroup]:
    return [_fleet(assembly, resource) for resource in assembly.of_type(BATCH, GROUP)]


def check_sizes(assembly: Assembly) -> None:
    for fleet in fleets(assembly):
        properties = fleet.resource.properties
        try:
            if fleet.nodes and fleet.resource.type == GROUP:
                sizes.check_servers(float(properties["MinSize"]), float(properties["MaxSize"]))
            elif fleet.nodes and fleet.nodes[1]:
                most = float(properties["ComputeResources"]["MaxvCpus"])
                sizes.check_vcpus(most, catalog.INSTANCES[fleet.instance_type])
        except ValueError as error:
            raise ShardlineError(f"{fleet.resource.stack}: {error}.") from error


def _fleet(assembly: Assembly, resource: Resource) -> NodeGroup:
    templates = assembly.referred(resource.properties, "EC2::LaunchTemplate")
    launch = templates[0].properties["LaunchTemplateData"] if templates else {}
    if resource.type == GROUP:
        limits = resource.properties["MinSize"], resource.properties["MaxSize"]
        return NodeGroup(
            resource, launch.get("InstanceType", "an unknown type"), _nodes(limits, 1), False, launch
        )

    compute = resource.properties.get("ComputeResources", {})
    types = compute.get("InstanceTypes", ["an unknown type"])
    instance_type = max(types, key=_usd_per_vcpu)
    instance = catalog.INSTANCES.get(instance_type)
    nodes = _nodes((compute.get("MinvCpus", 0), compute["MaxvCpus"]), instance.vcpus) if instance else None
    return NodeGroup(
        resource,
        instance_type,
        nodes,
        compute.get("Type") == "SPOT",
        launch,
        tuple(it for it in types if it != instance_type),
    )


def _usd_per_vcpu(name: str) -> float:
    """A type with no price counts as the dearest, so that it is flagged."""
    instance = catalog.INSTANCES.get(name)
    return instance.usd_per_hour / instance.vcpus if instance and instance.usd_per_hour else math.inf


def _nodes(limits: tuple[Any, Any], each: int) -> tuple[int, int] | None:
    """Rounded up, since Batch may pass its vCPU limit by part of one instance."""
    return (
        (math.ceil(float(limits[0]) / each), math.ceil(float(limits[1]) / each)) if is_known(limits) else None
    )
