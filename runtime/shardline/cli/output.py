"""What commands share: results on stdout, progress and messages on stderr."""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated

import typer
from rich.console import Console, RenderableType
from rich.progress import Progress, TextColumn

JsonFlag = Annotated[bool, typer.Option("--json", help="Print the result as one JSON object.")]

# Markup is off, so that a name such as "[red]" in the user's data stays text.
stdout = Console(markup=False, highlight=False, emoji=False)
stderr = Console(markup=False, highlight=False, emoji=False, stderr=True)


def emit(result: Mapping[str, object], *human: RenderableType, as_json: bool) -> None:
    """Print `result` for a program or `human` for a person."""
    if as_json:
        print(json.dumps(result), flush=True)
        return
    for part in human:
        stdout.print(part, soft_wrap=isinstance(part, str))


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int | None], None]]:
    """Yield `update(done, total)`, which moves a bar when stderr is a terminal."""
    columns = TextColumn("{task.description}", markup=False), *Progress.get_default_columns()[1:]
    with Progress(*columns, console=stderr, transient=True, disable=not stderr.is_terminal) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
