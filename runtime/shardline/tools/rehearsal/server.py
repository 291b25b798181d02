"""Stands in for an inference instance: the real server, set up as the launch template says."""

import base64
import http.client
import re
import shlex
from collections.abc import Iterator
from contextlib import closing, contextmanager

from shardline.cloud.launch_template import launch_template_data
from shardline.contract import env, node, outputs
from shardline.errors import ShardlineError
from shardline.tools.rehearsal.account import SERVER, Account
from shardline.tools.rehearsal.emulator import SERVER_PATH
from shardline.tools.rehearsal.node import Node, check_names
from shardline.tools.rehearsal.processes import Process, free_port, listening

_REQUIRED = (env.HOST, env.METRICS_NAMESPACE, env.MODELS, env.MODELS_MOUNT, env.PORT)


@contextmanager
def serving(account: Account) -> Iterator[str]:
    """Yield the server's URL once it passes the deployed target group's health check."""
    name = account.output(outputs.INFERENCE, outputs.AUTO_SCALING_GROUP)
    groups = account.client("autoscaling").describe_auto_scaling_groups(AutoScalingGroupNames=[name])
    (group,) = groups["AutoScalingGroups"]
    template = launch_template_data(account.client("ec2"), group["LaunchTemplate"])
    command, variables = service_of(base64.b64decode(template["UserData"]).decode())

    targets = account.client("elbv2").describe_target_groups(TargetGroupArns=group["TargetGroupARNs"])
    checks = {str(target["Port"]): target["HealthCheckPath"] for target in targets["TargetGroups"]}
    if variables[env.PORT] not in checks:
        raise ShardlineError(f"The load balancer sends nothing to the server's port, {variables[env.PORT]}.")

    host = Node(account, "inference")
    host.mount(variables[env.MODELS], node.MODELS_MOUNT, SERVER)
    port = free_port()
    paths = {name: str(host.path(value)) for name, value in variables.items() if value.startswith("/")}
    loopback = {env.HOST: "127.0.0.1", env.PORT: str(port), env.GRPC_PORT: str(free_port())}
    environ = variables | paths | account.environ_of(SERVER) | loopback
    with Process("The server", command, environ, account.folder / "logs" / "serve.log") as server:
        server.wait_until(lambda: listening(port) and _healthy(port, checks[variables[env.PORT]]))
        account.tell(f"{SERVER_PATH}port", port)
        yield f"http://127.0.0.1:{port}"
        server.popen.terminate()  # so that it sends its last metrics
        server.popen.wait()


def service_of(user_data: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that the user data gives the server's systemd unit."""
    file = re.search(rf"^cat > {re.escape(node.SERVE_ENV_FILE)} <<'EOF'\n(.*?)^EOF$", user_data, re.M | re.S)
    start = re.search(r"^ExecStart=\S*/(shardline .*)$", user_data, re.M)
    if not file or not start:
        raise ShardlineError(
            f"The launch template does not write {node.SERVE_ENV_FILE} and the server's unit."
        )
    variables = dict(word.split("=", 1) for word in shlex.split(file[1]))
    check_names("The inference launch template", variables, _REQUIRED)
    return shlex.split(start[1]), variables


def _healthy(port: int, path: str) -> bool:
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        connection.request("GET", path)
        status = connection.getresponse().status
    if status == 404:
        raise ShardlineError(f"The load balancer checks {path}, which the server does not have.")
    return status == 200
