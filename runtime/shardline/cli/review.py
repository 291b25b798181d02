"""`shardline review`."""

from pathlib import Path
from typing import Annotated

import typer

from shardline.cli.output import JsonFlag, emit
from shardline.errors import ShardlineError

app = typer.Typer()


@app.command()
def review(
    cdk_out: Annotated[Path, typer.Argument(help="The folder that `cdk synth` wrote.")] = Path("cdk.out"),
    parameters: Annotated[
        list[str] | None,
        typer.Option(metavar="STACK:NAME=VALUE", help="As for `cdk deploy`. May be repeated."),
    ] = None,
    out: Annotated[str, typer.Option(help="Where review.html and review.md go.")] = "build",
    as_json: JsonFlag = False,
    against: Annotated[
        Path | None, typer.Option(metavar="OLD_CDK_OUT", help="Show what changes from these templates.")
    ] = None,
    old_parameters: Annotated[
        list[str] | None, typer.Option(metavar="STACK:NAME=VALUE", help="What those were deployed with.")
    ] = None,
) -> None:
    """Explain what the templates would deploy, allow and cost. Makes no call to AWS for that."""
    from shardline.storage import open_store
    from shardline.tools.review import review as read

    if old_parameters and not against:
        raise ShardlineError("--old-parameters needs --against.")
    result = read(cdk_out, parameters or [], against=against, old_overrides=old_parameters or [])
    store = open_store(out)
    store.write("review.html", result.html.encode())
    store.write("review.md", result.markdown.encode())
    written = {"html": store.locate("review.html"), "markdown": store.locate("review.md")}
    alerts = (f"warning: {alert}" for alert in result.alerts)
    emit(
        result.facts | written,
        result.headline,
        *alerts,
        f"Wrote {' and '.join(written.values())}",
        as_json=as_json,
    )
