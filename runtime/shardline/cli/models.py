"""export, promote, rollback and versions."""

import re
import shlex
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer
from rich.table import Table
from rich.text import Text

from shardline.cli.evaluate import AllowUnknownOverlap
from shardline.cli.output import JsonFlag, emit, progress
from shardline.contract.defaults import export as defaults
from shardline.errors import ShardlineError

if TYPE_CHECKING:
    from shardline.models import Card, Pointer

app = typer.Typer()

Models = Annotated[str, typer.Argument(metavar="MODELS", help="Where models are kept.")]
Name = Annotated[str, typer.Argument(metavar="NAME", help="The model's name.")]


class Precision(StrEnum):
    INT8 = "int8"
    INT4 = "int4"
    FP32 = "fp32"


_DEFAULT_PRECISION = Precision(defaults.PRECISION)


@app.command()
def export(
    run: Annotated[
        str,
        typer.Argument(
            metavar="RUN", help="A run, a timm name, hf:NAME_OR_FOLDER, an .onnx file, or module:function."
        ),
    ],
    models: Models,
    name: Annotated[str, typer.Option(help="The name that it will be served under.")],
    data: Annotated[
        str | None, typer.Option(help="The dataset to calibrate and score on.", show_default="the run's")
    ] = None,
    max_drop: Annotated[
        float, typer.Option(help="The points of accuracy that may be lost.")
    ] = defaults.MAX_DROP,
    precision: Annotated[
        Precision, typer.Option(case_sensitive=False, help="int4 is for language models.")
    ] = _DEFAULT_PRECISION,
    accuracy_aware: Annotated[
        bool, typer.Option("--accuracy-aware", help="Keep layers in float until the loss is allowed. Slower.")
    ] = False,
    split: Annotated[str | None, typer.Option(help="The split to score.", show_default="val")] = None,
    max_samples: Annotated[int | None, typer.Option(min=1, help="Score only this many samples.")] = None,
    calibration_samples: Annotated[
        int, typer.Option(min=1, help="Training samples to calibrate on.")
    ] = defaults.CALIBRATION_SAMPLES,
    best: Annotated[
        bool, typer.Option("--best", help="Take the run's best checkpoint, not its last.")
    ] = False,
    image_size: Annotated[int | None, typer.Option(min=1, max=8192, help="For any source but a run.")] = None,
    classes: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="The names of the model's outputs, one a line, in order."),
    ] = None,
    preprocessing: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help="For an image model that has none: imagenet, or JSON with its mean, std and crop.",
        ),
    ] = None,
    task: Annotated[
        str | None,
        typer.Option(
            help="classify, tag, regress, embed, rerank, generate or raw.",
            show_default="the run's or dataset's",
        ),
    ] = None,
    allow_chance: Annotated[
        bool, typer.Option("--allow-chance", help="Publish a model that scores no better than guessing.")
    ] = False,
    allow_worse: Annotated[
        bool, typer.Option("--allow-worse", help="Publish a run that training has made worse.")
    ] = False,
    allow_few_samples: Annotated[
        bool, typer.Option("--allow-few-samples", help="Publish a model that was scored on too few samples.")
    ] = False,
    allow_unfinished: Annotated[
        bool, typer.Option("--allow-unfinished", help="Take the checkpoint of a run that has not finished.")
    ] = False,
    allow_unknown_overlap: AllowUnknownOverlap = False,
    max_length: Annotated[
        int | None,
        typer.Option(min=1, help="The most tokens of a text.", show_default="the run's or the model's"),
    ] = None,
    truncate: Annotated[
        bool, typer.Option("--truncate", help="Have servers cut a longer text, and not refuse it.")
    ] = False,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run the code that comes with a Hugging Face model.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Convert a model to OpenVINO, quantize and score it, and publish it as a new version."""
    from shardline.export.options import Options
    from shardline.models.versions import model_store

    uri = model_store(models, name).uri
    options = Options(
        data=data,
        split=split,
        precision=precision.value,
        max_drop=max_drop,
        accuracy_aware=accuracy_aware,
        calibration_samples=calibration_samples,
        max_samples=max_samples,
        best=best,
        image_size=image_size,
        classes=classes,
        task=task,
        preprocessing=preprocessing,
        allow_chance=allow_chance,
        allow_worse=allow_worse,
        allow_few_samples=allow_few_samples,
        allow_unfinished=allow_unfinished,
        allow_unknown_overlap=allow_unknown_overlap,
        max_length=max_length,
        truncate=truncate,
        trust_remote_code=trust_remote_code,
    )
    from shardline.export.pipeline import export_model  # takes seconds, so it waits for the checks above

    card = export_model(run, models, name, options, progress)
    emit(
        _summary(card) | {"uri": f"{uri}/{card.version}"},
        _table([card], {}),
        f"Published {uri}/{card.version}. To serve it:",
        f"  {shlex.join(['shardline', 'promote', models, name, str(card.version)])}",
        as_json=as_json,
    )


@app.command()
def promote(
    models: Models,
    name: Name,
    version: Annotated[str, typer.Argument(metavar="VERSION", help="A version's number, or latest.")],
    as_json: JsonFlag = False,
    canary: Annotated[
        int | None, typer.Option(metavar="PERCENT", help="Send it only this share of the requests, on trial.")
    ] = None,
) -> None:
    """Make a version the one that servers answer with. No deploy is needed."""
    from shardline.models import promote

    number = version_number(models, name, version)
    with progress("Checking the files"):
        pointer = promote(models, name, number, canary=canary)
    _report(name, pointer, as_json)


@app.command()
def rollback(models: Models, name: Name, as_json: JsonFlag = False) -> None:
    """End the canary, or undo the last promotion. Repeat it to go further back."""
    from shardline.models import rollback

    with progress("Checking the files"):
        pointer = rollback(models, name)
    _report(name, pointer, as_json)


@app.command()
def versions(
    models: Models,
    name: Annotated[str | None, typer.Argument(metavar="[NAME]", help="Only this model.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """List the versions with their scores, and show which are promoted."""
    from shardline.models import list_models, list_versions, read_card, read_pointer
    from shardline.models.versions import no_such_model

    names = [name] if name else list_models(models)
    with progress("Reading the cards"):
        cards = [read_card(models, each, number) for each in names for number in list_versions(models, each)]
        pointers = {each: pointer for each in names if (pointer := read_pointer(models, each))}
    if name and not cards:
        raise no_such_model(models, name)
    live = {each: pointer.version for each, pointer in pointers.items()}
    canaries = {(each, it.canary.version): it.canary.percent for each, it in pointers.items() if it.canary}
    rows = [
        _summary(card)
        | {"promoted": live.get(card.name) == card.version, "canary": canaries.get((card.name, card.version))}
        for card in cards
    ]
    emit(
        {"versions": rows},
        _table(cards, live) if cards else f"{models} has no models.",
        *(
            f"Version {number} of {each} is a canary, at {share}%."
            for (each, number), share in canaries.items()
        ),
        as_json=as_json,
    )


def version_number(models: str, name: str, version: str) -> int:
    from shardline.models import list_versions

    if version.lower() == "latest":
        return max(list_versions(models, name), default=1)
    if not re.fullmatch(r"[vV]?[0-9]{1,9}", version):
        raise ShardlineError(f"{version!r} is not a version. Give its number, or latest.")
    return int(version.lstrip("vV"))


def _report(name: str, pointer: "Pointer", as_json: bool) -> None:
    previous = pointer.history[-1] if pointer.history else None
    undo = f" A rollback would return to version {previous}." if previous else ""
    result: dict[str, object] = {"name": name, "version": pointer.version, "previous": previous}
    line = f"Version {pointer.version} of {name} is promoted.{undo}"
    if canary := pointer.canary:
        result["canary"] = canary.model_dump()
        line = (
            f"Version {canary.version} of {name} gets {canary.percent}% of the requests, and version "
            f"{pointer.version} the rest. Promote it to complete the release, or roll back to end the trial."
        )
    emit(result, line, as_json=as_json)


def _summary(card: "Card") -> dict[str, object]:
    evaluation = card.evaluation
    scored = evaluation.model_dump(include={"metric", "split", "samples", "perplexity"}) if evaluation else {}
    fields = {"name", "version", "precision", "created", "source", "dataset_id"}
    accuracy = evaluation.scores.model_dump() if evaluation else None
    kinds = {"input": card.input_kind.name, "task": card.task_name}
    return card.model_dump(mode="json", include=fields) | kinds | {"accuracy": accuracy} | scored


def _table(cards: "list[Card]", live: dict[str, int]) -> Table:
    caption = "* promoted" if live else None
    table = Table(box=None, pad_edge=False, caption=caption, caption_justify="left")
    forms = {"torch": "PyTorch", "fp32": "FP32", "int8": "INT8"}
    if any(card.precision == "int4" for card in cards):
        forms["int4"] = "INT4"
    for heading in ("Model", "Version", "Created", *forms.values(), "Scored"):
        table.add_column(heading, overflow="fold")
    for card in cards:
        number = f"{card.version} *" if live.get(card.name) == card.version else str(card.version)
        cells = [card.name, number, f"{card.created:%Y-%m-%d}"]
        if scored := card.evaluation:
            scores = map(scored.scores.model_dump().get, forms)
            cells += ["-" if score is None else f"{score:.2%}" for score in scores]
            no_split = "self-sampled texts" if scored.perplexity else "examples"
            cells.append(f"{scored.metric}, {scored.samples} {scored.split or no_split}")
        table.add_row(*map(Text, cells))
    return table
