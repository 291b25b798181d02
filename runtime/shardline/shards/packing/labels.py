"""Joining a label CSV's rows to the source's files."""

import unicodedata

from shardline.errors import ShardlineError
from shardline.shards.names import SPLITS
from shardline.shards.packing.label_csv import LabelCsv, Row
from shardline.shards.packing.listing import Listing

_FAULTS_SHOWN = 5


class _Fault(Exception):
    pass


def label_by_csv(listing: Listing, table: LabelCsv) -> None:
    """Refuses the whole CSV, naming lines, unless each row gives one label to one file."""
    _build_aliases(listing)
    spellings: dict[str, Row] = {}
    faults: list[str] = []
    count = rows = 0
    for row in table.rows():
        rows += 1
        try:
            _apply(listing, row, spellings)
        except _Fault as fault:
            count += 1
            if count <= _FAULTS_SHOWN:
                faults.append(f"line {row.line}: {fault}")
    if faults:
        more = f"; and {count - len(faults):,} more lines" if count > len(faults) else ""
        raise ShardlineError(f"{table.where}, {'; '.join(faults)}{more}.")
    if not rows:
        raise ShardlineError(f"{table.where} has a header but no rows.")
    listing.skip("No row of the label CSV names it.", "line IS NULL")


def _apply(listing: Listing, row: Row, spellings: dict[str, Row]) -> None:
    if "\n" in row.file + row.label or "\r" in row.file + row.label:
        raise _Fault("a value runs over several lines (is a quote left open?)")
    if not row.file:
        raise _Fault("the file name is empty")
    name = _find(listing, row.file)
    label = unicodedata.normalize("NFC", " ".join(row.label.split()))
    if not label:
        raise _Fault(f"'{row.file}' has no label")
    if any(unicodedata.category(character) == "Cc" for character in label):
        raise _Fault(f"the label {label!r} holds a control character")
    first = spellings.setdefault(label.casefold(), row._replace(label=label))
    if first.label != label and len(label) > 1:  # 'a' and 'A' are two classes of handwriting
        raise _Fault(f"'{label}' differs only in case from '{first.label}' on line {first.line}")
    if row.split is None:
        split = SPLITS.get(name.partition("/")[0].lower(), "train") if "/" in name else "train"
    elif not (split := SPLITS.get(row.split.lower(), "")):
        raise _Fault(f"the split '{row.split}' is not train, val or test")
    line, *given = listing.db.execute(
        "SELECT line, class, split FROM files WHERE name = ?", (name,)
    ).fetchone()
    if line is None:
        update = "UPDATE files SET line = ?, class = ?, split = ? WHERE name = ?"
        listing.db.execute(update, (row.line, label, split, name))
    elif given != [label, split]:
        here, there = (label, given[0]) if given[0] != label else (split, given[1])
        raise _Fault(f"'{row.file}' is '{here}' here but '{there}' on line {line}")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _build_aliases(listing: Listing) -> None:
    """The ways in which a row may name a file, from the most exact to the least."""
    listing.db.execute("CREATE TABLE aliases (alias TEXT, looseness INTEGER, name TEXT)")
    for name, stem in listing.db.execute("SELECT name, stem FROM samples"):
        forms = list(dict.fromkeys([name, stem, name.rpartition("/")[2], stem.rpartition("/")[2]]))
        levels = {form: (form != name) + 2 * (form not in (name, stem)) for form in forms}
        rows = [(form, level, name) for form, level in levels.items()]
        rows += [(_folded(form), level + 4, name) for form, level in levels.items() if _folded(form) != form]
        listing.db.executemany("INSERT INTO aliases VALUES (?, ?, ?)", rows)
    listing.db.execute("CREATE INDEX by_alias ON aliases (alias, looseness)")


def _find(listing: Listing, given: str) -> str:
    path = given.replace("\\", "/").removeprefix("./")
    below = f"/{path}".rpartition(f"/{listing.source.uri.rpartition('/')[2]}/")[2]  # of a path from above
    query = "SELECT looseness, name FROM aliases WHERE alias = ? ORDER BY looseness, name LIMIT 2"
    for alias in dict.fromkeys([given, path, _folded(path), below, _folded(below)]):
        found = listing.db.execute(query, (alias,)).fetchall()
        if len(found) == 2 and found[0][0] == found[1][0]:
            raise _Fault(f"'{given}' could be {found[0][1]} or {found[1][1]}")
        if found:
            return str(found[0][1])
    raise _Fault(f"there is no file '{given}' in {listing.source.uri}")
