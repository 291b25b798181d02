"""The rows of a label CSV, as people and spreadsheets save it. Every value stays text."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from shardline.errors import ShardlineError

# Headers, compared by their letters and digits alone. Of several file columns, the first listed here is used.
_FILE = (
    *("file", "filename", "filepath", "path", "imagepath", "imagefile", "imagename", "image", "img"),
    *("imageid", "id", "name"),
)
_LABEL = ("label", "labels", "class", "classname", "category", "target")
_SPLIT = ("split", "subset")
_SEPARATORS = ",;\t|"
_HEADER_WITHIN_ROWS = 20


class Row(NamedTuple):
    line: int
    file: str
    label: str
    split: str | None  # None without a split column


class _Columns(NamedTuple):
    separator: str
    header: list[str]  # empty if there is none
    header_line: int
    file: int
    label: int
    split: int | None


@dataclass(frozen=True)
class LabelCsv:
    where: str
    data: bytes
    file_column: str | None = None
    label_column: str | None = None

    def rows(self) -> Iterator[Row]:
        try:
            columns = self._columns()
            width = len(columns.header) or 2
            for line, cells in self._records(columns.separator, strict=True):
                if line <= columns.header_line or cells == columns.header:  # joined files repeat it
                    continue
                if len(cells) > width:
                    raise ShardlineError(
                        f"{self.where}, line {line}: {len(cells)} values where {width} are expected. "
                        f"Put quotes around a value that holds {columns.separator!r}."
                    )
                cells += [""] * (width - len(cells))
                split = None if columns.split is None else cells[columns.split]
                yield Row(line, cells[columns.file], cells[columns.label], split)
        except UnicodeDecodeError as error:
            raise ShardlineError(f"{self.where} is not UTF-8 text. Save it as CSV UTF-8.") from error

    def _records(self, separator: str, *, strict: bool) -> Iterator[tuple[int, list[str]]]:
        """Each row that holds anything, with the line that it starts on and no empty cells at its end."""
        text = io.TextIOWrapper(io.BytesIO(self.data), "utf-8-sig", newline="")
        reader = csv.reader(text, delimiter=separator, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for record in reader:
                cells = [cell.strip().strip("\ufeff") for cell in record]
                while cells and not cells[-1]:
                    cells.pop()
                if cells:
                    yield line, cells
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise ShardlineError(
                    f"{self.where}, line {line}: {error} (is a quote left open?)."
                ) from error

    def _columns(self) -> _Columns:
        openings = {s: list(islice(self._records(s, strict=False), _HEADER_WITHIN_ROWS)) for s in _SEPARATORS}
        headers = [
            (len(cells) == len(opening[-1][1]), self._names_label(cells), -line, separator, cells)
            for separator, opening in openings.items()
            for line, cells in opening
            if len([cell for cell in cells if cell]) > 1 and self._file_position(cells) is not None
        ]
        if headers:  # a title may hold a header's word, but seldom two of them and the table's width
            *_, line, separator, cells = max(headers, key=lambda found: (found[1], *found[:3]))
            return self._named_columns(separator, cells, -line)
        for separator, opening in openings.items():
            if opening and not self.file_column and all(len(cells) == 2 for _, cells in opening):
                return _Columns(separator, [], 0, 0, 1, None)
        raise ShardlineError(
            f"{self.where} has no header with a '{self.file_column or 'file'}' column. Begin it with the "
            "line file,label or give --file-column and --label-column."
        )

    def _file_position(self, cells: list[str]) -> int | None:
        names = [_plain(cell) for cell in cells]
        wanted = [_plain(self.file_column)] if self.file_column else _FILE
        return next((names.index(name) for name in wanted if name in names), None)

    def _names_label(self, cells: list[str]) -> bool:
        wanted = [_plain(self.label_column)] if self.label_column else _LABEL
        return any(_plain(cell) in wanted for cell in cells)

    def _named_columns(self, separator: str, header: list[str], line: int) -> _Columns:
        file = self._file_position(header) or 0
        names = {i: _plain(cell) for i, cell in enumerate(header) if cell and i != file}
        split = next((i for i, name in names.items() if name in _SPLIT), None)
        if self.label_column:
            labels = [i for i, name in names.items() if name == _plain(self.label_column)]
        else:
            labels = [i for i, name in names.items() if name in _LABEL] or [i for i in names if i != split]
        if len(labels) != 1:
            raise ShardlineError(
                f"{self.where}, line {line}: which of the columns {', '.join(filter(None, header))} holds "
                "the label? Name one with --label-column."
            )
        return _Columns(separator, header, line, file, labels[0], None if split == labels[0] else split)


def _plain(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())
