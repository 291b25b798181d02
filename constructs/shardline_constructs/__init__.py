"""CDK constructs for Shardline. They take any scope, VPC and buckets, and read no context."""

from shardline_constructs.alerts import Alerts
from shardline_constructs.buckets import Buckets
from shardline_constructs.bundle import RuntimeBundle
from shardline_constructs.cache_volume import CacheVolume
from shardline_constructs.dashboard import Dashboard
from shardline_constructs.endpoint import Endpoint, Jwt
from shardline_constructs.gpu_fleet import GpuFleet
from shardline_constructs.inference_fleet import InferenceFleet
from shardline_constructs.location import Location
from shardline_constructs.network import Network
from shardline_constructs.options import (
    CapacityOptions,
    EfaOptions,
    EndpointOptions,
    JobOptions,
    NodeOptions,
    PoolOptions,
    ScalingOptions,
)
from shardline_constructs.s3_mount import S3Mount
from shardline_constructs.team_policies import TeamPolicies

__all__ = [
    "Alerts",
    "Buckets",
    "CacheVolume",
    "CapacityOptions",
    "Dashboard",
    "EfaOptions",
    "Endpoint",
    "EndpointOptions",
    "GpuFleet",
    "InferenceFleet",
    "JobOptions",
    "Jwt",
    "Location",
    "Network",
    "NodeOptions",
    "PoolOptions",
    "RuntimeBundle",
    "S3Mount",
    "ScalingOptions",
    "TeamPolicies",
]
