"""One configured input, as a frame with the standard columns."""

import re
from collections.abc import Iterable, Mapping
from datetime import date
from functools import cached_property

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame, SparkSession
from pyspark.sql import functions as F

from recevalspark.errors import InputError, MissingInput, suggestion
from recevalspark.frames import col, has, types, union
from recevalspark.sources import values
from recevalspark.sources.casts import KEPT, TIMES, Caster
from recevalspark.sources.days import Calendar, Span
from recevalspark.sources.delimited import FILE
from recevalspark.sources.failures import first_line
from recevalspark.sources.partitions import PARTITION, Partitioning
from recevalspark.sources.readers import Opened, open_source
from recevalspark.sources.spec import Source
from recevalspark.store.files import Files, resolve


class Input:
    """With `days` and a declared partition, only the partitions of those days are opened."""

    def __init__(
        self,
        spark: SparkSession,
        name: str,
        source: Source,
        calendar: Calendar,
        days: Span | None = None,
    ) -> None:
        self.spark, self.name, self.source, self.calendar = spark, name, source, calendar
        self.days = days
        self.partitioning = Partitioning(source.partition, calendar) if source.partition else None

    @cached_property
    def _folders(self) -> dict[str, date | None]:
        if not (self.partitioning and self.source.path):
            return {}
        root = resolve(self.source.path, self.spark)
        return self.partitioning.folders(Files.at(root, lambda: self.spark), root)

    @cached_property
    def _opened(self) -> Opened:
        folders = []
        if self.partitioning and self.days and self._folders:
            wanted = self.partitioning.to_read(self.days)
            dated = {folder: day for folder, day in self._folders.items() if day}
            folders = [folder for folder, day in dated.items() if day in wanted]
            # Where none is wanted, one still gives the schema; its rows are filtered out.
            folders = folders or sorted(dated)[-1:]
            folders += self._folders.keys() - dated
        opened = open_source(self.spark, self.name, self.source, folders)
        if all(frame.columns == [FILE] for frame in opened.layouts.values()):
            raise MissingInput(f"{self.name}: there is no data at {self.source.path}. Check path.")
        return opened

    @cached_property
    def partitions(self) -> set[date]:
        """The days for which the declared partition column has a value."""
        if self._folders:
            return set(filter(None, self._folders.values()))
        days = union(
            frame.select(self._partition_day(place, frame))
            for place, frame in self._opened.layouts.items()
        )
        found = {row[0] for row in days.distinct().collect()}
        if found == {None}:
            raise InputError(f"{self.name}: no partition value is a day. Set partition.format.")
        return found - {None}

    def has(self, name: str) -> bool:
        layouts = self._opened.layouts.values()
        return name in self.source.columns or any(_find(frame, name) for frame in layouts)

    def first_of(self, *names: str) -> str | None:
        """The first of these columns that the config names, or else that the source has."""
        mapped = [name for name in names if name in self.source.columns]
        return next((name for name in [*mapped, *names] if self.has(name)), None)

    def require_clock_for_partitions(self, clock: str | None) -> None:
        """Without one, the partitions of several days would be taken for a single table."""
        if self.source.partition and not clock:
            raise InputError(
                f"{self.name} has a partition but no column that dates its rows. Name one, as in "
                f'columns.day = "{self.source.partition.column}".'
            )

    def read(
        self,
        required: Iterable[str],
        optional: Iterable[str] = (),
        numbers: Mapping[str, str] | None = None,
        conditions: Mapping[str, str | None] | None = None,
        only_days: Span | None = None,
    ) -> DataFrame:
        """The source's own columns, with these standard ones added or put in their place.

        `numbers` and `conditions` add named SQL expressions over the source's own columns.
        `only_days` skips rows whose `day` column names another day.
        """
        names = dict.fromkeys([*required, *filter(self.has, optional)])
        wanted = {name: self.source.columns.get(name, name) for name in names} | {**(numbers or {})}
        layouts = self._opened.layouts.items()
        frames = [self._mapped(*layout, wanted, conditions or {}) for layout in layouts]
        raw = self._prune(union(frames), only_days)
        kinds, caster = types(raw), Caster(self.name, self.source, self.calendar)
        casts = {
            name: caster.cast(name, kinds[name.lower()], sql, name in (numbers or {}))
            for name, sql in wanted.items()
        }
        return raw.withColumns(casts).drop(FILE)

    def _mapped(
        self,
        place: str,
        frame: DataFrame,
        wanted: Mapping[str, str],
        conditions: Mapping[str, str | None],
    ) -> DataFrame:
        """SQL is spared the rows that `where` leaves out, unless it dates them for their count."""

        def test(name: str, sql: str | None) -> Column:
            column = self._column(place, frame, name, sql) if sql else F.lit(True)
            return F.coalesce(column.cast("boolean"), F.lit(False))

        marked = frame.withColumn(KEPT, test(KEPT, self.source.where))
        columns = {
            name: F.when(F.col(KEPT), test(name, sql)).otherwise(False)
            for name, sql in conditions.items()
        }
        for name, sql in wanted.items():
            column = self._column(place, frame, name, sql)
            is_spared = self.source.where and not (_find(frame, sql) or name in (*TIMES, "day"))
            columns[name] = _if_kept(marked, column) if is_spared else column
        if self.partitioning:
            columns[PARTITION] = self._partition_day(place, frame)
        return marked.withColumns(columns)

    def _prune(self, rows: DataFrame, only_days: Span | None) -> DataFrame:
        """Filter before the casts, whose checks would keep Spark from skipping partitions."""
        if self.days and self.partitioning:
            rows = rows.where(self.partitioning.may_hold(self.days))
        if only_days:
            kind = types(rows)["day"]
            day = values.day_or_null("day", kind, self.source.time_format, self.calendar)
            rows = rows.where(day.isNull() | only_days.holds(day))
        return rows

    def _partition_day(self, place: str, frame: DataFrame) -> Column:
        assert self.source.partition
        spec = self.source.partition
        if not (name := _find(frame, spec.column)):
            raise self._no_column(place, frame, "partition", spec.column)
        return values.day_or_null(name, types(frame)[name.lower()], spec.format, self.calendar)

    def _column(self, place: str, frame: DataFrame, name: str, sql: str) -> Column:
        """The column of that name, or else the SQL expression."""
        if found := _find(frame, sql):
            return col(found)
        if sql.strip().lower() == "user":  # Spark would answer with the login name
            raise self._no_column(place, frame, name, sql)
        try:
            column = F.expr(sql)
            frame.select(column).schema  # noqa: B018  (analysis is what finds the mistakes)
        except AnalysisException as error:
            unknown = re.search(r"name `(.+?)` cannot be resolved", str(error))
            if unknown or re.fullmatch(r"[\w .]+", sql):
                raise self._no_column(place, frame, name, unknown[1] if unknown else sql) from None
            text = " Its columns are text: cast them, as in cast(price AS double)."
            raise InputError(
                f"{self.name}: cannot evaluate {sql!r}: {first_line(str(error))}"
                + (text if self.source.is_text else "")
            ) from None
        return column

    def _no_column(self, place: str, frame: DataFrame, name: str, missing: str) -> InputError:
        own = [column for column in frame.columns if column != FILE]
        remedy = suggestion(missing, own)
        if name == missing:
            remedy = f'Name it, as in columns.{name} = "your_name". {remedy}'
        return InputError(
            f"{self.name}: {place.removeprefix('file:')} has no column {missing!r}. "
            + (self._opened.hint(place, missing) or remedy)
        )


def _if_kept(rows: DataFrame, column: Column) -> Column:
    spared = F.when(F.col(KEPT), column)
    try:
        rows.select(spared).schema  # noqa: B018
    except AnalysisException:  # a generator, such as explode, takes no condition
        return column
    return spared


def _find(frame: DataFrame, name: str) -> str | None:
    """The frame's own spelling of a column name: "User ID" for user_id."""
    if has(frame, name):
        return name

    def plain(text: str) -> str:
        return re.sub(r"[\s_]+", "_", text.strip().lower())

    return next((column for column in frame.columns if plain(column) == plain(name)), None)
