"""eval, runs and score."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer
from rich.console import RenderableType
from rich.table import Table

from shardline.cli.output import JsonFlag, emit, progress, stdout
from shardline.cli.parts import parse_part
from shardline.cli.predict import InputType
from shardline.contract import env
from shardline.errors import ShardlineError

if TYPE_CHECKING:
    from shardline.evaluation.result import Evaluation
    from shardline.evaluation.runs import RunSummary
    from shardline.tasks import TaskKind

app = typer.Typer()

Version = Annotated[
    int | None, typer.Option(min=1, help="The model's version.", show_default="the promoted, or the newest")
]

TextColumn = Annotated[list[str] | None, typer.Option(help="A table's column of texts. Two are a pair.")]

AllowUnknownOverlap = Annotated[
    bool,
    typer.Option(
        "--allow-unknown-overlap", help="Score even if what the model was trained on can no longer be read."
    ),
]

_MOST_ROWS = 12


@app.command("eval")
def evaluate(
    location: Annotated[
        str, typer.Argument(metavar="RUN|MODELS", help="A run or, with --name, where models are kept.")
    ],
    name: Annotated[str | None, typer.Option(help="Evaluate this exported model.")] = None,
    version: Version = None,
    data: Annotated[
        str | None,
        typer.Option(
            help="The dataset or labelled table to score on.", show_default="the run's or the version's"
        ),
    ] = None,
    split: Annotated[
        str | None, typer.Option(help="The split to score.", show_default="val, or else test")
    ] = None,
    best: Annotated[
        bool, typer.Option("--best", help="Take the run's best checkpoint, not its last.")
    ] = False,
    report: Annotated[
        str | None,
        typer.Option(metavar="PAGE.html", help="Write a page with the curves, the matrix and the mistakes."),
    ] = None,
    as_json: JsonFlag = False,
    text_column: TextColumn = None,
    label_column: Annotated[str | None, typer.Option(help="A table's column of labels.")] = None,
    allow_unknown_overlap: AllowUnknownOverlap = False,
) -> None:
    """Score a run or an exported model on labelled data, and show where it fails."""
    from shardline.evaluation.samples import packed
    from shardline.storage import open_store, split_object

    if report is not None and not report.lower().endswith((".html", ".htm")):
        raise ShardlineError(f"--report {report} must end in .html.")
    page = split_object(report) if report else None
    _check_kind(location, name, version, best)
    with (
        packed(data, lambda: _task_of(location, name, version), text_column, label_column) as table,
        progress("Evaluating") as update,
    ):
        if name is None:
            from shardline.evaluation.trained import evaluate_run

            score = partial(evaluate_run, location, best=best)
        else:
            from shardline.evaluation.exported import evaluate_version

            score = partial(evaluate_version, location, name, version=version)
        result = score(
            data=table or data, split=split, allow_unknown_overlap=allow_unknown_overlap, on_progress=update
        )
        result = replace(result, table=open_store(data).uri) if table and data else result
        fields, lines = result.as_json(), list(_describe(result))
    if page:
        from shardline.evaluation.page import render

        store, key = page
        store.write(key, render(result).encode())
        fields["report"] = store.locate(key)
        lines += ["", f"Wrote {store.locate(key)}."]
    emit(fields, *lines, as_json=as_json)


@app.command()
def runs(
    locations: Annotated[
        list[str],
        typer.Argument(metavar="RUNS...", help="Folders or prefixes that hold runs, or single runs."),
    ],
    as_json: JsonFlag = False,
) -> None:
    """Compare and rank runs: their data, models, scores and states, and the options that differ."""
    from shardline.evaluation.runs import list_runs

    with progress("Reading the runs"):
        found = list_runs(locations)
    errors = [f"{run.name}: {run.error}" for run in found if run.error]
    emit({"runs": [asdict(run) for run in found]}, *_runs_table(found), *errors, as_json=as_json)


@app.command()
def score(
    models: Annotated[str, typer.Argument(metavar="MODELS", help="Where models are kept.")],
    name: Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")],
    source: Annotated[
        str, typer.Argument(metavar="SOURCE", help="A folder, an S3 prefix, a dataset or a table of texts.")
    ],
    out: Annotated[str, typer.Option(help="The file to write: .csv, .jsonl or .parquet.")],
    version: Version = None,
    split: Annotated[str | None, typer.Option(help="The split of a dataset.", show_default="all")] = None,
    restart: Annotated[
        bool, typer.Option("--restart", help="Discard the rows that an earlier command wrote to --out.")
    ] = False,
    as_json: JsonFlag = False,
    text_column: TextColumn = None,
    part: Annotated[
        str | None,
        typer.Option(
            metavar="I/N",
            envvar=env.PART,
            help="Score one share, such as 2/3. Each lists the whole source, and the last to end merges.",
        ),
    ] = None,
    max_tokens: Annotated[
        int | None, typer.Option(min=1, help="A language model's longest reply.", show_default="the model's")
    ] = None,
    system: Annotated[str | None, typer.Option(help="A system message for each prompt.")] = None,
    schema: Annotated[
        str | None, typer.Option(metavar="FILE", help="A JSON schema that each reply keeps to.")
    ] = None,
    input_type: InputType = None,
) -> None:
    """Write a model's answer to every file or row, with no server. Repeat the command to continue it."""
    from shardline.evaluation import scoring

    run = partial(scoring.score, restart=restart)
    if part:
        number, count = parse_part(part)
        if restart:
            raise ShardlineError(
                "One part cannot discard the others' rows. Leave out --restart, and change --out."
            )
        run = partial(scoring.score_part, part=number, parts=count)
    with progress("Scoring") as update:
        done = run(
            models,
            name,
            source,
            out,
            version=version,
            split=split,
            text_column=text_column,
            max_tokens=max_tokens,
            system=system,
            schema=_read_schema(schema) if schema else None,
            input_type=input_type,
            on_progress=update,
        )
    already = " already" if done.resumed_from == done.rows else ""
    lines = [f"{done.out}{already} has {done.rows:,} rows from version {done.version} of {name}."]
    if not done.complete:
        lines = [f"Part {part} has {done.rows:,} rows. The part that ends last writes {done.out}."]
    if done.errors:
        lines.append(f"Rows with an error: {done.errors:,}.")
    if done.skipped:
        lines.append(f"Files of other kinds, which have no row: {done.skipped:,}.")
    emit(asdict(done), *lines, as_json=as_json)


def _read_schema(location: str) -> dict[str, Any]:
    from shardline.storage import split_object

    store, key = split_object(location)
    with suppress(ValueError, RecursionError):
        if isinstance(schema := json.loads(store.read(key)), dict):
            return schema
    raise ShardlineError(f"--schema {location} is not a JSON object. Give a file with a JSON schema.")


def _check_kind(location: str, name: str | None, version: int | None, best: bool) -> None:
    """Before torch is imported, which takes seconds and which a machine that only serves does not have."""
    from shardline.models.run import RUN_FILE
    from shardline.storage import open_store

    store = open_store(location)
    if store.exists(RUN_FILE):
        if name is not None or version:
            raise ShardlineError(f"{store.uri} is a run, so leave out --name and --version.")
    elif name is None:
        raise ShardlineError(
            f"{store.uri} is not a run: it has no {RUN_FILE}. Give the --out of `shardline train` or, "
            "for an exported model, MODELS --name NAME."
        )
    elif best:
        raise ShardlineError("--best chooses among a run's checkpoints. For a model, give --version.")


def _task_of(location: str, name: str | None, version: int | None) -> "TaskKind":
    if name is None:
        from shardline.storage import open_store
        from shardline.training.runs.run_file import RunFile

        return RunFile.trained(open_store(location)).task_kind
    from shardline.evaluation.version import choose_version

    return choose_version(location, name, version).task_kind


def _describe(result: "Evaluation") -> Iterator[RenderableType]:
    from shardline.tasks import report

    yield f"{result.title}, on {result.samples:,} samples in {result.source}"
    yield ", ".join(f"{name} {value}" for name, value in result.shown_scores().items())
    for figure in result.findings.figures:
        if isinstance(figure, report.Table):
            table = Table(box=None, pad_edge=False)
            for number, heading in enumerate(figure.columns):
                table.add_column(
                    heading, justify="left" if number < figure.text_columns else "right", overflow="fold"
                )
            for row in figure.rows[:_MOST_ROWS]:
                table.add_row(*row)
            yield from ("", figure.title, table)
            if len(figure.rows) > _MOST_ROWS:
                yield f"--report shows {len(figure.rows) - _MOST_ROWS:,} more."


def _runs_table(found: "list[RunSummary]") -> list[RenderableType]:
    """A terminal gets cells that wrap. A pipe gets one line a run."""
    rows = [["Run", "Data", "Model", "Options", "Scores", "State", "Rank"], *_runs_rows(found)]
    if not stdout.is_terminal:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
    table = Table(box=None, pad_edge=False)
    for heading in rows[0]:
        table.add_column(heading, overflow="fold")
    for row in rows[1:]:
        table.add_row(*row)
    return [table]


def _runs_rows(found: "list[RunSummary]") -> Iterator[list[str]]:
    from shardline.evaluation.runs import shown_scores

    names = {run.dataset_id: (run.data or "").rpartition("/")[2] for run in found if not run.error}
    ambiguous = len(set(names.values())) < len(names)
    tasks = len({run.task for run in found if run.task}) > 1
    for run in found:
        if run.error:
            yield [run.name, "", "", "", "", run.state, ""]
            continue
        options = {"task": run.task if tasks else None} | run.options
        yield [
            run.name,
            f"{names[run.dataset_id]} ({run.dataset_id!s:.6})" if ambiguous else names[run.dataset_id],
            str(run.model),
            " ".join(
                name.replace("_", "-") + ("" if value is True else f"={value}")
                for name, value in options.items()
                if value is not None and value is not False
            ),
            ", ".join(f"{name} {value}" for name, value in shown_scores(run).items()),
            f"{run.state}, step {run.steps}",
            str(run.rank or ""),
        ]
