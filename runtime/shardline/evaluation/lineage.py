"""Where a version came from: its run and that run's parents, their code, and their datasets and sources."""

from collections.abc import Callable
from typing import Any, TypeVar

from shardline.errors import NotFound, Retryable, ShardlineError
from shardline.job.spec import SOURCE, SPEC, JobSpec, submission_of
from shardline.models import Card, list_versions, read_card, read_pointer
from shardline.models.lineage import run_of
from shardline.models.run import RunRecord
from shardline.models.versions import model_store, no_such_model
from shardline.shards import Dataset
from shardline.shards.format.manifest import Link, Manifest
from shardline.storage import Location, Store, open_store

T = TypeVar("T")


def trace(models: Location, name: str, version: int | None = None) -> dict[str, Any]:
    """Of the promoted version by default. What is gone has an `error`, and ends its branch."""
    pointer = read_pointer(models, name)
    if version is None:
        if not pointer and not (versions := list_versions(models, name)):
            raise no_such_model(models, name)
        if not pointer:
            raise ShardlineError(f"No version of {name} is promoted. Name one, such as {versions[-1]}.")
        version = pointer.version
    card = read_card(models, name, version)
    runs = _runs(card)
    links = [
        Link(location=used["location"], id=used["id"]) for run in runs for used in run.get("datasets", ())
    ]
    if card.dataset and card.dataset_id:
        links.append(Link(location=card.dataset, id=card.dataset_id))
    fields = {"name", "version", "created", "precision", "source", "libraries", "dataset", "dataset_id"}
    return card.model_dump(mode="json", include=fields) | {
        "uri": model_store(models, name).locate(str(version)),
        "promoted": bool(pointer and pointer.version == version),
        "base_model": next((run["base_model"] for run in runs if run.get("base_model")), None),
        "runs": runs,
        "datasets": _datasets(links),
    }


def _runs(card: Card) -> list[dict[str, Any]]:
    """The version's run, and then each one's parent."""
    found: dict[str, dict[str, Any]] = {}
    (location, step), used_at = run_of(card), card.created
    while location and location not in found:
        run: dict[str, Any] = {"location": location, "step": step}
        found[location] = run
        store = open_store(location)
        if not (record := _noting(run, RunRecord.load, store)):
            run.setdefault("error", "It is gone.")
            break
        if record.began > used_at:
            run["error"] = "It is gone, and a later run is in its place."
            break
        run |= record.model_dump(mode="json", include={"started", "base_model", "code"})
        run |= {
            "model": record.settings["model"],
            "options": {name: value for name, value in record.settings.items() if value is not None},
            "datasets": [used.model_dump() for used in record.trained_on],
            "jobs": _jobs(store, record),
        }
        location, step = record.settings.get("init_from"), record.parent_step
        used_at = record.began
    return list(found.values())


def _jobs(run: Store, record: RunRecord) -> list[dict[str, Any]]:
    """An earlier release did not record its jobs, but they lie in the run."""
    specs = [code.job for code in record.code if code.job]
    if not record.started:
        specs[:0] = [run.locate(f"jobs/{stamp}/{SPEC}") for stamp in run.child("jobs").folders()]
    jobs = []
    for location in dict.fromkeys(specs):
        job: dict[str, Any] = {"spec": location}
        if spec := _noting(job, _read_spec, submission := submission_of(location)):
            source = submission.locate(SOURCE) if spec.source_sha256 else None
            job |= {"command": spec.command, "source": source, "source_sha256": spec.source_sha256}
        jobs.append(job)
    return jobs


def _datasets(links: list[Link]) -> list[dict[str, Any]]:
    """Each one once, followed by its bases."""
    found: dict[str, dict[str, Any]] = {}
    while links:
        link, *links = links
        if link.id in found and "error" not in found[link.id]:
            continue
        found[link.id] = row = link.model_dump()
        if not (dataset := _noting(row, _open, open_store(link.location))):
            continue
        if dataset.id != link.id:
            row["error"] = f"It is gone, and the dataset {dataset.id} is in its place."
            continue
        changes = dataset.manifest.changes
        row |= {
            "splits": dataset.splits,
            "base": next((base.model_dump() for base in dataset.made_from), None),
            "changes": changes.model_dump() if changes else None,
            "sources": [source.model_dump() for source in dataset.sources],
        }
        links = [*dataset.made_from, *links]
    return list(found.values())


def _open(store: Store) -> Dataset:
    """Its shards need not be there."""
    return Dataset(store, Manifest.load(store))


def _read_spec(submission: Store) -> JobSpec:
    return JobSpec.parse(submission.read(SPEC), submission.locate(SPEC))


def _noting(row: dict[str, Any], read: Callable[[Store], T], store: Store) -> T | None:
    try:
        return read(store)
    except Retryable:
        raise
    except ShardlineError as error:
        row["error"] = "It is gone." if isinstance(error, NotFound) else str(error)
        return None
