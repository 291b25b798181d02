"""What can reach what: security group rules and routes."""

from collections.abc import Iterator
from typing import Any

from shardline.tools.review.assembly import Assembly
from shardline.tools.review.document import Alert, Block, Section, Table
from shardline.tools.review.intrinsics import placeholder, plain

_PEERS = ("CidrIp", "CidrIpv6", "SecurityGroupId", "PrefixListId")
_EVERYWHERE = ("0.0.0.0/0", "::/0")
_NOWHERE = "255.255.255.255/32"  # how CDK writes "no outbound traffic"


def admitted(assembly: Assembly) -> list[tuple[str, str, str, str]]:
    """Each inbound rule, as its peer, the group, the ports and the description."""
    return [(peer, group, ports, why) for group, peer, ports, why in _rules(assembly, "Ingress")]


def reach_section(assembly: Assembly) -> Section:
    inbound = admitted(assembly)
    blocks: list[Block] = [
        Alert(f"{group} admits every address on {ports}.")
        for peer, group, ports, _ in inbound
        if peer in _EVERYWHERE
    ]
    balancers = assembly.of_type("ElasticLoadBalancingV2::LoadBalancer")
    blocks += (
        Alert(f"{it.name} faces the internet.")
        for it in balancers
        if it.properties.get("Scheme") != "internal"
    )
    blocks += map(Alert, _open_listeners(assembly))
    columns = ("From", "To", "Ports", "Why")
    return Section(
        "What can reach what",
        [
            *blocks,
            "Admitted by security groups. Nothing else gets in.",
            Table(columns, inbound),
            "Let out by security groups.",
            Table(columns, list(_rules(assembly, "Egress"))),
            "Routes that leave the VPC.",
            Table(("From", "To", "Through"), list(_routes(assembly))),
        ],
    )


def _open_listeners(assembly: Assembly) -> Iterator[str]:
    for listener in assembly.of_type("ElasticLoadBalancingV2::Listener"):
        actions = {action["Type"] for action in listener.properties.get("DefaultActions", [])}
        if actions == {"redirect"}:
            continue
        if listener.properties.get("Protocol") == "HTTP":
            yield f"{listener.name} has no TLS. inference.certificate_arn adds it."
        checks_certificates = listener.properties.get("MutualAuthentication", {}).get("Mode") == "verify"
        if not checks_certificates and not any(it.startswith(("jwt", "authenticate")) for it in actions):
            yield f"{listener.name} has no authentication. inference.jwt_issuer adds it."


def _rules(assembly: Assembly, direction: str) -> Iterator[tuple[str, str, str, str]]:
    """Each as the group, its peer, the ports and the description."""
    rules = [rule.properties for rule in assembly.of_type(f"EC2::SecurityGroup{direction}")]
    for group in assembly.of_type("EC2::SecurityGroup"):
        own = group.properties.get(f"SecurityGroup{direction}", [])
        if direction == "Egress" and not own and not any(group.is_in(rule.get("GroupId")) for rule in rules):
            own = [{"CidrIp": _EVERYWHERE[0], "IpProtocol": "-1", "Description": "EC2's default"}]
        rules += (rule | {"GroupId": placeholder(group.name)} for rule in own)

    for rule in rules:
        peer = next((value for key, value in rule.items() if key.endswith(_PEERS)), "?")
        if peer != _NOWHERE:
            yield (
                _group(assembly, rule.get("GroupId")),
                _group(assembly, peer),
                _ports(rule),
                rule.get("Description", ""),
            )


def _group(assembly: Assembly, value: object) -> str:
    for group in assembly.referred(value, "EC2::SecurityGroup"):
        return f"{group.properties['GroupDescription']} ({group.name})"
    return plain(value)


def _ports(rule: dict[str, Any]) -> str:
    if str(rule["IpProtocol"]) == "-1":
        return "all traffic"
    first, last = rule.get("FromPort"), rule.get("ToPort")
    return f"{rule['IpProtocol']} {first}" + (f"-{last}" if last != first else "")


def _routes(assembly: Assembly) -> Iterator[tuple[str, str, str]]:
    for route in (resource.properties for resource in assembly.of_type("EC2::Route")):
        to = next(value for key, value in route.items() if key.startswith("Destination"))
        through = next(
            value for key, value in route.items() if not key.startswith(("Destination", "RouteTable"))
        )
        yield plain(route["RouteTableId"]), to, plain(through)
    for endpoint in assembly.of_type("EC2::VPCEndpoint"):
        users = endpoint.properties.get("RouteTableIds") or endpoint.properties.get("SubnetIds", [])
        yield "\n".join(map(plain, users)), endpoint.properties["ServiceName"], endpoint.name
