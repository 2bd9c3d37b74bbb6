"""CSV as RFC 4180 text. Each file's own header says what its columns are."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Callable
from itertools import islice
from pathlib import PurePosixPath

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError
from recevalspark.frames import col, refuse
from recevalspark.sources.spec import Source
from recevalspark.store.files import Files

FILE = "_file"

_MISFIT = "_misfit"
"""The text of a row that has more or fewer fields than the header."""
_SEPARATORS = (",", ";", "\t", "|", "::")
_CODECS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}
_DEFAULTS = {
    "header": "true",
    "escape": '"',
    "multiline": "true",
    "ignoreleadingwhitespace": "true",
    "ignoretrailingwhitespace": "true",
}
_FIXED = {"mode": "PERMISSIVE", "enforceschema": "true", "columnnameofcorruptrecord": _MISFIT}

type Cells = tuple[str, ...]
type Loader = Callable[[list[str] | None, T.StructType, dict[str, str]], DataFrame]
"""Reads the given files, or with None all of the source's, under a schema and options."""


class Delimited:
    def __init__(self, source: Source, files: Files, uris: list[str]) -> None:
        given = {key.lower(): value for key, value in source.options.items()}
        texts = {k: str(v).lower() if isinstance(v, bool) else str(v) for k, v in given.items()}
        self._options = _DEFAULTS | texts | _FIXED
        if "delimiter" in self._options:
            self._options.setdefault("sep", self._options["delimiter"])
        self._has_header = self._options["header"].lower() == "true"
        self._skip = source.skip_rows
        self._previews = {uri: rows for uri in uris if (rows := self._preview(files, uri))}

    def __bool__(self) -> bool:
        return bool(self._previews)

    @property
    def _separator(self) -> str:
        return self._options.get("sep", ",").replace("\\t", "\t")

    def read(self, load: Loader) -> dict[str, DataFrame]:
        """One frame for each layout among the files, under the name of one such file."""
        layouts = defaultdict(list)
        for uri, start in self._previews.items():
            layouts[self._names(uri), tuple(start[: self._skip + self._has_header])].append(uri)
        frames = {}
        for (names, not_data), uris in layouts.items():
            # By place, since Spark would skip a field that is named like a partition folder.
            places = [f"_field{place}" for place in range(len(names))]
            schema = T.StructType([T.StructField(n, T.StringType()) for n in (*places, _MISFIT)])
            loaded = load(uris if len(layouts) > 1 else None, schema, self._options)
            rows = loaded.withColumns(dict(zip(names, map(col, places), strict=True)))
            frames[uris[0]] = self._data_rows(rows.drop(*places), names, not_data)
        return frames

    def hint(self, uri: str, column: str) -> str:
        """Why a column may be missing from this file."""
        rows = self._previews[uri]
        text = " ".join(" ".join(row) for row in rows)
        if "\0" in text:
            return 'The file looks like UTF-16: set options.encoding = "UTF-16".'
        for above, row in enumerate(rows):
            if above != self._skip and column.lower() in (cell.lower() for cell in row):
                return f"Other text stands above the header: set skip_rows = {above}."
        for other in _SEPARATORS:
            if other != self._separator and text.count(other) >= len(rows):
                shown = other.replace("\t", "\\t")
                return f'The separator looks like "{shown}": set options.sep = "{shown}".'
        if self._has_header and any(name.isdigit() for name in self._names(uri)):
            return "The file seems to have no header: set options.header = false and use _c0, _c1."
        return ""

    def _preview(self, files: Files, uri: str) -> list[Cells]:
        """The first rows that are not empty."""
        encoding = self._options.get("encoding", self._options.get("charset", "utf-8"))
        with files.open(uri) as raw:
            stream = pa.input_stream(raw, compression=_CODECS.get(PurePosixPath(uri).suffix))
            text = stream.read(1 << 16).decode(encoding, "replace").removeprefix("\ufeff")
        if "\n" in text:
            # Spark takes the first line's ending for all. This one ends both LF and CRLF lines.
            self._options.setdefault("linesep", "\n")
        comment = self._options.get("comment")
        lines = [x for x in io.StringIO(text, None) if not (comment and x.startswith(comment))]
        header = next(islice(filter(str.strip, lines), self._skip, None), None)
        if self._has_header and header:
            self._options.setdefault("sep", next((s for s in _SEPARATORS if s in header), ","))
        rows = csv.reader(
            (line.replace(self._separator, "\x1f") for line in lines),
            delimiter="\x1f",
            quotechar=self._options.get("quote", '"') or None,
            skipinitialspace=True,
        )
        cells = (tuple(c.replace("\x1f", self._separator).strip() for c in row) for row in rows)
        return list(islice(filter(any, cells), self._skip + 10))

    def _names(self, uri: str) -> Cells:
        rows = self._previews[uri]
        first = rows[min(self._skip, len(rows) - 1)]
        names = [(self._has_header and cell) or f"_c{i}" for i, cell in enumerate(first)]
        lowered = [name.lower() for name in names]
        for name in names:
            if lowered.count(name.lower()) > 1:
                raise InputError(
                    f"The header of {uri} names {name!r} twice. Rename one; if the file has no "
                    "header, set options.header = false."
                )
        return tuple(names)

    def _data_rows(self, rows: DataFrame, names: Cells, not_data: tuple[Cells, ...]) -> DataFrame:
        """Leave out titles, repeated headers and empty rows, and refuse rows that do not fit."""
        cells = [*map(col, names), self._spare_cell(len(names))]
        line = F.concat_ws(self._separator, *cells)

        def fault(problem: str) -> Column:
            return refuse("The row '", F.substring(line, 1, 120), "' of ", file_name(), problem)

        too_long = (
            f" has more than {len(names)} fields. Quote values that hold the separator, such as "
            "numbers with a decimal comma, or set options.sep or skip_rows."
        )
        skipped = ["", *(self._separator.join(filter(None, row)) for row in not_data)]
        unclosed = line.contains("\n") & self._has_swallowed(line, cells[-2], len(names))
        keep = (
            F.when(F.replace(line, F.lit("\ufeff")).isin(skipped), False)
            .when(cells[-1].isNotNull(), fault(too_long))
            .when(unclosed, fault(" opens a quote that swallows the rows below. Close the quote."))
            .otherwise(True)
        )
        return rows.where(keep).drop(_MISFIT)

    def _spare_cell(self, width: int) -> Column:
        """The field after the last. As one more column, it would cost every row an exception."""
        schema = ", ".join(f"_{place} string" for place in range(width + 1))
        fields = F.from_csv(_MISFIT, schema, self._options)
        return F.when(col(_MISFIT).isNotNull(), fields[f"_{width}"])

    def _has_swallowed(self, line: Column, last_cell: Column, width: int) -> Column:
        """Whether a row's text ends in a whole row. A last cell's own text may look like one."""
        text = F.coalesce(last_cell, line)
        last = F.substring_index(F.regexp_replace(text, r"\s+$", ""), "\n", -1)
        is_row = F.size(F.split(last, re.escape(self._separator))) == width
        runs_on = text.rlike(r'\n[^\n]+[\n"]') & ~last.contains(f"{self._separator} ")
        return is_row & (last_cell.isNull() | runs_on)


def file_name() -> Column:
    """The file that a row came from, as the user would write it."""
    uri = F.url_decode(F.regexp_replace(FILE, r"\+", "%2B"))
    return F.regexp_replace(uri, "^file:/+", "/")
