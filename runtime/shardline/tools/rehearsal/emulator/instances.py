"""Gaps in moto's EC2 and Systems Manager: capacity reservations, and commands that really run."""

import json
import subprocess
import uuid
from typing import Any
from xml.etree.ElementTree import Element, SubElement, tostring

from werkzeug.wrappers import Request, Response

from shardline.contract import node
from shardline.tools.rehearsal.emulator.recording import body_of, service_of

reservations: dict[str, dict[str, Any]] = {}
server: dict[str, int] = {}
_invocations: dict[str, dict[str, str]] = {}


def answer(request: Request) -> Response | None:
    """None for a request that is moto's to answer."""
    match service_of(request), request.headers.get("X-Amz-Target"):
        case "ec2", _ if b"Action=DescribeCapacityReservations&" in body_of(request):
            return _describe_reservation(request.form["CapacityReservationId.1"])
        case "ssm", "AmazonSSM.SendCommand":
            (script,) = json.loads(body_of(request))["Parameters"]["commands"]
            return Response(json.dumps({"Command": {"CommandId": _run(script)}}))
        case "ssm", "AmazonSSM.GetCommandInvocation":
            return Response(json.dumps(_invocations[json.loads(body_of(request))["CommandId"]]))
    return None


def _describe_reservation(name: str) -> Response:
    root = Element("Response")
    if name not in reservations:
        error = SubElement(SubElement(root, "Errors"), "Error")
        SubElement(error, "Code").text = "InvalidCapacityReservationId.NotFound"
        return Response(tostring(root), status=400)
    item = SubElement(SubElement(root, "capacityReservationSet"), "item")
    for field, value in reservations[name].items():
        SubElement(item, field).text = str(value)
    return Response(tostring(root))


def _run(script: str) -> str:
    """On this machine, where the server has another port."""
    local = script.replace(f"127.0.0.1:{node.HTTP_PORT}/", f"127.0.0.1:{server.get('port', 1)}/")
    done, name = subprocess.run(["sh", "-c", local], capture_output=True, text=True), str(uuid.uuid4())
    _invocations[name] = {
        "Status": "Failed" if done.returncode else "Success",
        "StandardOutputContent": done.stdout,
        "StandardErrorContent": done.stderr,
    }
    return name
