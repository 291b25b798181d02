"""Which checkpoints a run has. A folder counts only once its manifest, written last, exists."""

import re
import shutil

from shardline.errors import Conflict, NotFound
from shardline.models.document import Document, Frozen
from shardline.storage import LocalStore, Store

FOLDER = "checkpoints"
_MANIFEST = "manifest.json"
_NAME = re.compile(r"(\d+)-step-\d+")


class File(Frozen):
    name: str
    checksum: str  # xxh3-64
    spans: dict[str, tuple[int, int]]  # the elements that it holds of each flattened tensor


class Manifest(Document):
    serial: int  # counts the run's checkpoints, since one step may be saved before and after evaluation
    step: int
    epoch: int
    score: float | None  # higher is better
    shapes: dict[str, tuple[int, ...]]
    tensor_files: list[File]
    rank_files: list[File]

    @property
    def folder(self) -> str:
        return folder_name(self.serial, self.step)


def folder_name(serial: int, step: int) -> str:
    return f"{serial:06d}-step-{step}"


def complete(store: Store) -> list[Manifest]:
    """Oldest first. `store` is the run's checkpoints folder."""
    found = []
    for _, folder in _folders(store):
        key = f"{folder}/{_MANIFEST}"
        try:
            found.append(Manifest.parse(store.read(key), store.locate(key)))
        except NotFound:
            continue
    return found


def best(manifests: list[Manifest]) -> Manifest | None:
    scored = [manifest for manifest in manifests if manifest.score is not None]
    return max(scored, key=lambda manifest: (manifest.score, manifest.serial), default=None)


def commit(store: Store, manifest: Manifest) -> None:
    key, data = f"{manifest.folder}/{_MANIFEST}", manifest.model_dump_json().encode()
    try:
        store.write_if(key, data, None)
    except Conflict as error:
        if store.read(key) != data:  # equal when the reply to our own write was lost and it was sent again
            raise Conflict(f"Another run is saving to {store.uri}. Give each run its own place.") from error


def prune(store: Store, keep: int) -> None:
    """Keep the last `keep` and the best, and delete what interrupted saves left behind."""
    manifests = complete(store)
    kept = {manifest.folder for manifest in [*manifests[-keep:], best(manifests)] if manifest}
    for serial, folder in _folders(store):
        if folder not in kept and serial <= manifests[-1].serial:
            store.delete(f"{folder}/{_MANIFEST}")
            for entry in list(store.child(folder).entries()):
                store.delete(f"{folder}/{entry.key}")
            if isinstance(store, LocalStore):
                shutil.rmtree(store.root / folder, ignore_errors=True)  # the empty folder and its lock


def _folders(store: Store) -> list[tuple[int, str]]:
    return sorted((int(match[1]), name) for name in store.folders() if (match := _NAME.fullmatch(name)))
