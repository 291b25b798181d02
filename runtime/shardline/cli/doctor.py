"""`shardline doctor`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from shardline.cli.output import JsonFlag, emit, progress, stdout
from shardline.contract import env

app = typer.Typer()

_STYLES = {"ok": "green", "warning": "yellow", "failed": "bold red", "could not check": "yellow"}


@app.command()
def doctor(
    settings: Annotated[
        list[str] | None, typer.Option("--context", "-c", help="A setting, as for cdk deploy. Over cdk.json.")
    ] = None,
    nodes: Annotated[int, typer.Option(min=1, help="Nodes in the largest job that you plan.")] = 1,
    data: Annotated[str | None, typer.Option(help="An s3:// prefix to read one object of.")] = None,
    project: Annotated[str | None, typer.Option(envvar=env.PROJECT, help="Overrides project.name.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Check, changing nothing, whether Shardline will work in this account and region."""
    from shardline.cloud.doctor import Status, diagnose
    from shardline.cloud.doctor.plan import read_context

    context = read_context(Path("cdk.json"), settings or ())
    with progress("Checking") as update:
        checks = diagnose(context, project=project, nodes=nodes, data=data, progress=update)
    failed = any(check.status == Status.FAILED for check in checks)
    emit({"ok": not failed, "checks": [asdict(check) for check in checks]}, as_json=as_json)
    for check in () if as_json else checks:
        status = Text(f"{check.status:17}", _STYLES.get(check.status, "dim"))
        fix = f"\n{'':17}{check.fix}" if check.fix else ""
        stdout.print(Text.assemble(status, f"{check.name}: {check.detail}{fix}"), soft_wrap=True)
    if failed:
        raise typer.Exit(1)
