"""`index`: a dataset over existing WebDataset tars, which stay where and as they are."""

import hashlib
import logging
import pickle
import re
import tempfile
import threading
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from shardline.errors import ShardlineError
from shardline.shards.dataset import Dataset
from shardline.shards.draft import Draft, LeftOut
from shardline.shards.manifest import FORMAT_VERSION, Shard, Tally
from shardline.shards.names import SPLITS, junk_reason
from shardline.shards.parallel import Progress, in_parallel
from shardline.shards.sample import NO_LABEL
from shardline.shards.scanning import Scan, scan
from shardline.shards.tar import LABEL_FIELD
from shardline.shards.writing import store_index
from shardline.storage import Entry, Location, Store, open_store, split_object

log = logging.getLogger(__name__)

_COMPRESSED = (".tgz", ".tar.gz", ".tar.bz2", ".tar.xz", ".tar.zst")


def adopt(
    shards: Location,
    dataset: Location,
    *,
    classes: Sequence[str] | None = None,
    label_field: str = LABEL_FIELD,
    workers: int = 8,
    progress: Progress = lambda done, total: None,
) -> Dataset:
    """Index the tars under `shards`, or the one tar that it names. Each is read once."""
    source, tars = _find_tars(shards)
    options = FORMAT_VERSION, source.uri, tars, classes and list(classes), label_field
    draft = Draft(open_store(dataset), hashlib.sha256(repr(options).encode()).hexdigest())
    if published := draft.published():
        return published
    draft.begin(writes_tars=False)
    total, done, counting = sum(entry.size for entry in tars), 0, threading.Lock()

    def on_read(size: int) -> None:
        nonlocal done
        with counting:
            done += size
            progress(done, total)

    # Tars below the dataset are named from it, so that the two can be copied together.
    inside = f"{source.uri}/".startswith(f"{draft.store.uri}/")
    prefix = f"{source.uri}/".removeprefix(f"{draft.store.uri}/") if inside else ""
    texts: set[str] = set()
    skipped: list[LeftOut] = []
    splits: dict[str, list[Shard]] = {"train": [], "val": [], "test": []}
    packed = unlabelled = 0
    # The classes are known only after the last tar; until then the indexes wait in a nameless file.
    with tempfile.TemporaryFile() as waiting:
        for _, result in in_parallel(
            lambda tar: scan(source, tar, label_field.lower(), on_read), tars, workers
        ):
            texts.update(result.label_texts)
            pickle.dump(result, waiting)
        classes, labels = _class_map(texts, classes)
        waiting.seek(0)
        for tar in tars:
            found: Scan = pickle.load(waiting)
            skipped += found.skipped
            if len(found.index):
                known = np.array([*(labels[text] for text in found.label_texts), NO_LABEL], "<i4")
                index, split = replace(found.index, labels=known[found.index.labels]), _split_of(tar.key)
                number, key = len(splits[split]), prefix + tar.key
                splits[split].append(
                    store_index(draft.store, split, number, index, key, tar.size, found.checksum)
                )
                packed += len(index.field_table)
                unlabelled += int((index.labels == NO_LABEL).sum())
    if not packed:
        raise ShardlineError(f"The tars in {source.uri} hold no WebDataset samples.")
    if unlabelled:
        log.warning("%d samples have no label in a .%s member.", unlabelled, label_field)
    files = Tally(found=packed + len(skipped), packed=packed, skipped=len(skipped), rejected=0)
    return draft.publish(classes, splits, files, skipped, None if inside else source.uri)


def _find_tars(shards: Location) -> tuple[Store, list[Entry]]:
    source = open_store(shards)
    entries = [entry for entry in source.entries() if not junk_reason(entry.key)]
    if not entries and source.uri.lower().endswith((".tar", *_COMPRESSED)):
        source, name = split_object(source.uri)
        entries = [entry for entry in source.entries() if entry.key == name]
    if compressed := [entry.key for entry in entries if entry.key.lower().endswith(_COMPRESSED)]:
        raise ShardlineError(
            f"{source.locate(compressed[0])} is compressed, so it cannot be read in ranges. Decompress it."
        )
    if tars := [entry for entry in entries if entry.key.lower().endswith(".tar")]:
        return source, tars
    raise ShardlineError(f"There is no .tar file at {open_store(shards).uri}. Give their folder, or one tar.")


def _split_of(key: str) -> str:
    """The last word of the key that names a split, as in val/0.tar or imagenet-validation-0001.tar."""
    words = [word for word in re.findall(r"[a-z]+", key.lower()) if word in SPLITS]
    return SPLITS[words[-1]] if words else "train"


def _class_map(texts: set[str], classes: Sequence[str] | None) -> tuple[list[str], dict[str, int]]:
    """Whole numbers are class indices already, as WebDataset has it. Other texts are class names."""
    if classes is not None and len(set(classes)) < len(classes):
        repeated = next(name for name in classes if classes.count(name) > 1)
        raise ShardlineError(f"The class '{repeated}' is listed twice.")
    if all(re.fullmatch(r"-1|[0-9]{1,6}", text) for text in texts):
        labels = {text: int(text) for text in texts}
        highest = max(labels.values(), default=NO_LABEL)
        if classes is not None and highest >= len(classes):
            raise ShardlineError(
                f"The shards use label {highest}, but only {len(classes)} classes are listed."
            )
        return list(classes or map(str, range(highest + 1))), labels
    labels = {name: label for label, name in enumerate(sorted(texts) if classes is None else classes)}
    if unknown := sorted(texts - labels.keys()):
        raise ShardlineError(f"The shards use the label '{unknown[0]}', which is not a listed class.")
    return list(labels), labels
