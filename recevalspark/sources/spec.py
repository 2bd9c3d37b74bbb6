"""Where an input is, and how to read it."""

import codecs
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from recevalspark.errors import suggestion
from recevalspark.spec import Spec, Zone

STANDARD_COLUMNS = (
    "user_id", "item_id", "timestamp", "day", "relevance", "score", "rank", "items", "generated_at",
    "model", "request_id", "label", "weight", "fold", "categories", "arm", "experiment", "team",
)  # fmt: skip
_FILE_FORMATS = ("parquet", "csv", "json", "orc", "avro")


def unquoted(pattern: str) -> str:
    """A time pattern without the text that it quotes, such as 'T'."""
    return "".join(pattern.split("'")[::2])


def check_time_format(pattern: str | None) -> str | None:
    """Spark would take a month spelt `mm` for minutes, and put every row in January."""
    letters = unquoted(pattern or "")
    if "mm" in letters and not re.search("M|L|DDD", letters):
        raise ValueError(f"{pattern!r} has no month. Write MM for the month; mm is minutes.")
    return pattern


class Partition(Spec):
    """The column by which a table is stored, one value a day. It only limits what is read."""

    column: str
    format: str = "yyyy-MM-dd"
    timezone: Zone | None = None
    late_days: int = Field(default=0, ge=0, le=60)
    allow_gaps: bool = False

    @field_validator("format")
    @classmethod
    def _names_a_day(cls, pattern: str) -> str:
        if sorted(re.findall(r"y+|M+|d+|[A-Za-z]", pattern)) != ["MM", "dd", "yyyy"]:
            raise ValueError("must hold yyyy, MM and dd and no other letter, such as 'yyyyMMdd'")
        return pattern


class Source(Spec):
    path: str | None = Field(default=None, min_length=1)
    table: str | None = Field(default=None, min_length=1)
    format: str = "parquet"
    options: dict[str, str | bool | int | float] = {}
    skip_rows: int = Field(default=0, ge=0, le=100)
    columns: dict[str, str] = {}
    time_format: Annotated[str | None, AfterValidator(check_time_format)] = None
    where: str | None = None
    partition: Partition | None = None
    assume_complete: bool = False

    @field_validator("format")
    @classmethod
    def _built_in_formats_in_any_case(cls, name: str) -> str:
        return name if "." in name else name.strip().lower()

    @field_validator("options")
    @classmethod
    def _names_a_real_encoding(cls, options: dict[str, Any]) -> dict[str, Any]:
        for key, name in options.items():
            if key.lower() in ("encoding", "charset"):
                try:
                    codecs.lookup(str(name))
                except LookupError:
                    raise ValueError(f"{name!r} is not an encoding, as 'iso-8859-1' is") from None
        return options

    @model_validator(mode="after")
    def _has_one_place(self) -> Self:
        if self.path and self.table:
            raise ValueError("give either path or table, not both")
        if self.format in _FILE_FORMATS and not (self.path or self.table):
            raise ValueError("give a path or a table")
        return self

    def check_columns(self, section: str, also: list[str]) -> None:
        """Refuse a `columns` key that nothing would read."""
        known = [*STANDARD_COLUMNS, *also]
        for name in self.columns:
            if name not in known:
                raise ValueError(
                    f"{section}.columns: {name!r} is not a standard column or a segment. Write "
                    f'standard_name = "your_name". {suggestion(name, known)}'
                )

    @property
    def is_text(self) -> bool:
        return self.table is None and self.format in ("csv", "json")
