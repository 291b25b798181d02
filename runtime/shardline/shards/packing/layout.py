"""Splits and classes from folders, and holding out a validation split."""

import logging

from shardline.errors import ShardlineError
from shardline.shards.names import SPLITS
from shardline.shards.packing.listing import Listing

log = logging.getLogger(__name__)


def label_by_folders(listing: Listing) -> None:
    """Read `class/file` or `split/class/file`. With no class folder at all, samples have no label."""
    listing.db.create_function("folder", 2, _folder, deterministic=True)
    listing.db.create_function("split_named", 1, lambda name: SPLITS.get((name or "").lower()))
    if _has_split_folders(listing):
        listing.db.execute("UPDATE files SET split = split_named(folder(name, 0)), class = folder(name, 1)")
        listing.skip("Outside the train, val and test folders.", "split IS NULL")
    else:
        listing.db.execute("UPDATE files SET split = 'train', class = folder(name, 0)")
    classes = listing.classes()
    if classes:
        listing.skip("Outside any class folder.", "class IS NULL")
        _check_classes(listing)
    if len(classes) == 1:
        log.warning("The only class is '%s'. Is the source one folder too high?", classes[0])
    elif not classes and listing.count("samples WHERE is_image"):
        log.warning("The images have no labels: there are no class folders and no --labels.")


def hold_out(listing: Listing, fraction: float) -> None:
    """Move that share of each class to `val`, always leaving the class one training sample."""
    if listing.count("samples WHERE split = 'val'"):
        raise ShardlineError(f"{listing.source.uri} has a val split already. Leave out --val-fraction.")
    train = "FROM samples WHERE split = 'train'"
    quotas, seen, taken = {}, 0, 0
    for name, count in listing.db.execute(f"SELECT class, count(*) {train} GROUP BY class ORDER BY class"):
        seen += count  # rounding the running total keeps many small classes from all rounding down
        quotas[name] = min(round(seen * fraction) - taken, count - 1)
        taken += quotas[name]
    if seen and not taken:
        raise ShardlineError(f"--val-fraction {fraction} of {seen} samples holds out none. Raise it.")
    listing.db.create_function("quota", 1, quotas.get)
    places = (
        f"SELECT name, class, row_number() OVER (PARTITION BY class ORDER BY rank, name) AS place {train}"
    )
    chosen = f"SELECT name FROM ({places}) WHERE place <= quota(class)"
    listing.db.execute(f"UPDATE files SET split = 'val' WHERE name IN ({chosen})")
    # The lowest ranks have gone, and more of them from some classes: the rest needs a fresh shuffle.
    listing.db.execute("UPDATE files SET rank = rank & 0xFFFFFFFF")


def _folder(name: str, depth: int) -> str | None:
    folders = [part for part in name.split("/")[:-1] if part]
    return folders[depth] if depth < len(folders) else None


def _has_split_folders(listing: Listing) -> bool:
    """`train` is also the name of a class, in a dataset of vehicles."""
    query = "SELECT folder(name, 0) AS top, max(folder(name, 1) IS NULL) FROM samples GROUP BY top"
    holds_files = {top: bool(direct) for top, direct in listing.db.execute(query) if top}
    splits = {SPLITS[top.lower()]: top for top in holds_files if top.lower() in SPLITS}
    others = sorted(top for top in holds_files if top.lower() not in SPLITS)
    if "train" not in splits:
        return bool(splits) and not others
    if not others or len(splits) > 1:
        return True
    if holds_files[splits["train"]]:
        return False
    raise ShardlineError(
        f"In {listing.source.uri}, '{splits['train']}' could be a split or, like '{others[0]}', a class. "
        "Name the split folders train, val and test, or give --labels."
    )


def _check_classes(listing: Listing) -> None:
    query = "SELECT class, max(split = 'train') FROM samples GROUP BY class"
    in_train = dict(listing.db.execute(query))
    trained = {name.casefold(): name for name, found in in_train.items() if found}
    unseen = sorted(name for name, found in in_train.items() if not found)
    for name in unseen:
        if twin := trained.get(name.casefold()):
            raise ShardlineError(f"The class folders '{twin}' and '{name}' differ only in case. Rename one.")
    if unseen and trained:
        log.warning("%d classes have no training sample, such as '%s'.", len(unseen), unseen[0])
