import zipfile

from tests.stacks.conftest import STAND_IN_WHEEL


def test_the_default_is_two_zones_behind_one_nat(default):
    network = default.network
    subnets = network.resources("EC2::Subnet")
    private = [each["Properties"] for name, each in subnets.items() if "Private" in name]
    assert [each["AvailabilityZone"] for each in private] == ["us-east-1a", "us-east-1b"]
    assert not any(each["Properties"]["MapPublicIpOnLaunch"] for each in subnets.values())
    assert len(network.all("EC2::NatGateway")) == 1


def test_s3_is_reached_through_the_free_endpoint(default):
    endpoint = default.network.one("EC2::VPCEndpoint")
    assert (endpoint["ServiceName"], endpoint["VpcEndpointType"]) == ("com.amazonaws.us-east-1.s3", "Gateway")
    assert ["Private" in table for table in endpoint["RouteTableIds"]] == [True, True]


def test_flow_logs_cover_all_traffic(default):
    assert default.network.one("EC2::FlowLog")["TrafficType"] == "ALL"


def test_chosen_zones_are_used_and_multi_node_jobs_take_the_first(efa):
    zones = {
        f"<{name}>": each["Properties"]["AvailabilityZone"]
        for name, each in efa.network.resources("EC2::Subnet").items()
    }
    placed = [
        [zones[subnet] for subnet in each["ComputeResources"]["Subnets"]]
        for each in efa.training.all("Batch::ComputeEnvironment")
    ]
    assert placed == [["us-east-1b", "us-east-1c"], ["us-east-1b"]]


def test_isolated_mode_has_endpoints_and_no_way_out(isolated):
    network = isolated.network
    for kind in ("NatGateway", "InternetGateway", "Route", "EIP"):
        assert network.all(f"EC2::{kind}") == []
    endpoints = {
        each["ServiceName"].removeprefix("com.amazonaws.us-east-1."): each
        for each in network.all("EC2::VPCEndpoint")
    }
    assert endpoints.pop("s3")["VpcEndpointType"] == "Gateway"
    assert set(endpoints) == {
        *("ecs", "ecs-agent", "ecs-telemetry", "ecr.api", "ecr.dkr", "logs"),
        *("cloudformation", "ssm", "ssmmessages", "monitoring"),
    }
    assert all(each["PrivateDnsEnabled"] and len(each["SubnetIds"]) == 3 for each in endpoints.values())
    assert network.rules("Ingress", "NetworkEndpoints") == {("10.8.0.0/20", "tcp", 443, 443)}


def test_only_isolated_mode_puts_wheels_in_both_bundles(isolated, default):
    def has_wheels(app):
        return [
            f"wheels/{STAND_IN_WHEEL}" in zipfile.ZipFile(path).namelist()
            for path in app.folder.glob("*.pyz")
        ]

    assert (has_wheels(isolated), has_wheels(default)) == ([True, True], [False, False])


def test_an_existing_vpc_is_used_and_not_changed(corporate):
    for kind in ("VPC", "Subnet", "NatGateway", "Route", "RouteTable", "VPCEndpoint", "InternetGateway"):
        assert corporate.all(f"EC2::{kind}") == []
    subnets = ["subnet-0123456789abcdef0", "subnet-0fedcba9876543210"]
    assert [each["ComputeResources"]["Subnets"] for each in corporate.all("Batch::ComputeEnvironment")] == [
        subnets,
        subnets[:1],
    ]
    assert corporate.inference.one("AutoScaling::AutoScalingGroup")["VPCZoneIdentifier"] == subnets
    assert corporate.inference.one("ElasticLoadBalancingV2::LoadBalancer")["Subnets"] == subnets
    assert {each["VpcId"] for each in corporate.all("EC2::SecurityGroup")} == {"vpc-0123456789abcdef0"}
    assert not any("-of-subnet-" in path.read_text() for path in corporate.paths)
