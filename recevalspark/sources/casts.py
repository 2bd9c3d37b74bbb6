"""Gives each standard column of an input its type, or an error that names the file and value."""

from dataclasses import dataclass

from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError
from recevalspark.frames import col, refuse
from recevalspark.sources import values
from recevalspark.sources.days import Calendar
from recevalspark.sources.delimited import file_name
from recevalspark.sources.ids import IDS, Complaint, as_id, as_ids
from recevalspark.sources.spec import Source

KEPT = "_kept"
"""Whether a row passes `where`. The other rows stay until they have been counted."""

_NUMBERS = ("relevance", "score", "rank", "label", "weight")
TIMES = ("timestamp", "generated_at")
_NAMES = ("model", "arm", "experiment", "team", "fold")


@dataclass(frozen=True)
class Caster:
    name: str
    source: Source
    calendar: Calendar

    def cast(self, name: str, kind: T.DataType, sql: str, is_number: bool) -> Column:
        value, complain = col(name), self._complaint(sql)
        time_format = self.source.time_format
        try:
            if name == "rank" and isinstance(kind, T.IntegralType):
                return value  # so that the filter on ranks reaches the file
            if is_number or name in _NUMBERS:
                return values.number(name, kind, complain)
            if name in TIMES:
                return values.instant(name, kind, time_format, self.calendar, complain)
            if name == "day":
                return values.day(name, kind, time_format, self.calendar, complain)
            if name in IDS:
                return self._id(value, kind, complain)
            if name == "items":
                return self._ids(value, kind, complain)
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None
        return value.cast("string") if name in _NAMES else value

    def _id(self, value: Column, kind: T.DataType, complain: Complaint) -> Column:
        if self.source.is_text and isinstance(kind, T.StringType):
            return values.text_id(value, complain)
        return as_id(value, kind, complain)

    def _ids(self, value: Column, kind: T.DataType, complain: Complaint) -> Column:
        if isinstance(kind, T.StringType):
            problem = (
                "not a list such as [1, 2]. Split it, as in columns.items = \"split(COLUMN, ' ')\"."
            )
            kind = T.ArrayType(kind)
            parsed = F.from_json(value, kind)
            value = F.coalesce(parsed, F.when(value != "", complain(value, problem)))
        ids = as_ids(value, kind, complain)
        if self.source.is_text:
            return F.transform(ids, lambda item: values.text_id(F.trim(item), complain))
        return ids

    def _complaint(self, sql: str) -> Complaint:
        """Rows that `where` leaves out may hold anything."""

        def complain(value: Column, problem: str | Column) -> Column:
            shown = F.substring(value.cast("string"), 1, 80)
            parts = (
                f"{self.name}: column {sql} of ",
                file_name(),
                " holds '",
                shown,
                "': ",
                problem,
            )
            return F.when(F.col(KEPT), refuse(*parts))

        return complain
