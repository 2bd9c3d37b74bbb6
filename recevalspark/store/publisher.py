"""Replaces days of a job's tables, so that a crash at any moment loses nothing."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import date
from typing import Any, Self
from uuid import uuid4

import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import to_arrow_schema

from recevalspark.errors import InputError, RecevalError
from recevalspark.frames import settings
from recevalspark.store.files import literal
from recevalspark.store.published import Published
from recevalspark.store.staging import Staging
from recevalspark.store.tables import FILE_NAME, SMALL_TABLES, TABLES, parquet

type DayRows = Mapping[str, Sequence[Any]]
"""One day's records, by small table."""

_OUR_FILE = re.compile(r"\.?part-.*\.parquet(\.crc)?")
_MARK_SUCCESS = "mapreduce.fileoutputcommitter.marksuccessfuljobs"


class Publisher:
    """Opening one proves that the output is writable, before any long computation."""

    def __init__(self, published: Published, job: str, name: str) -> None:
        self._published, self._files, self._job, self._name = published, published.files, job, name
        self.run_id = uuid4().hex
        try:
            self._staging = Staging(self._files, published.root, self.run_id)
        except OSError as error:
            raise InputError(
                f"Cannot write to {published.root}: {error}. Check output and its permissions."
            ) from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        # If even this fails, the old copies stay where they are for the next run to put back.
        with suppress(OSError):
            try:
                if self._asides(self._staging.folder):
                    with self._staging.turn():
                        self._restore(self._staging.folder)
            finally:
                self._staging.stop()
            self._files.delete(self._staging.folder)

    def claim(self, days: Iterable[date]) -> None:
        for day in days:
            run = self._published.run(self._job, day)
            if run and run.name != self._name:
                raise InputError(
                    f"{self._job} for {day} in {self._published.root} was published by "
                    f"{run.name!r}, and this config is {self._name!r}. Give it its own output, or "
                    f'set name = "{run.name}" to replace those results.'
                )

    def stage(self, table: str, rows: DataFrame, days: Collection[date]) -> str:
        """Write a large table aside, and say where. Rows of several days need a `day` column."""
        folder, marked = self._new(table), rows.withColumn("run_id", F.lit(self.run_id))
        if len(days) == 1:
            # `partitionBy` would sort every row by this one day.
            writer = marked.drop("day").write.option(_MARK_SUCCESS, False)
            writer.mode("overwrite").parquet(f"{folder}/day={min(days)}")
        else:
            self._write_by_day(folder, marked, days)
        return literal(folder)

    def _write_by_day(self, folder: str, rows: DataFrame, days: Iterable[date]) -> None:
        # Each task gets few days, so files are large and rows need no sort.
        gathered = rows.hint("rebalance", "day")
        with settings(rows.sparkSession, {"spark.sql.maxConcurrentOutputFileWriters": "8"}):
            gathered.write.partitionBy("day").mode("overwrite").parquet(folder)
        for day in days:
            if not self._files.exists(f"{folder}/day={day}"):
                empty = pa.Table.from_pylist([], to_arrow_schema(rows.drop("day").schema))
                self._files.write(f"{folder}/day={day}/part-empty.parquet", parquet(empty))

    def scratch(self) -> str:
        """A new folder that lasts until the run ends."""
        return self._new(f"scratch.{uuid4().hex}")

    def keep(self, rows: DataFrame) -> DataFrame:
        """The same rows, computed once and read from a file until the run ends.

        A cache would keep their whole plan inside every later one, and planning would take longer
        than the work.
        """
        folder = self.scratch()
        rows.write.parquet(folder)
        return rows.sparkSession.read.schema(rows.schema).parquet(literal(folder))

    def commit(self, days: Mapping[date, DayRows]) -> None:
        """Write the small tables aside too, then replace each day."""
        small = [table for table in TABLES[self._job] if table in SMALL_TABLES]
        try:
            for day, rows in days.items():
                for table in small:
                    data = SMALL_TABLES[table].encode(rows.get(table, ()), self.run_id)
                    # Not named *.parquet, which a reader's glob over the whole output would find.
                    self._files.write(self._new(f"{table}.{day}"), data)
            with self._staging.turn():
                for folder in self._staging.abandoned():
                    self._restore(folder)
                    self._files.delete(folder)
                self.claim(days)
                for day in days:
                    self._replace(day)
        except OSError as error:
            raise RecevalError(
                f"Could not publish to {self._published.root}: {error}. Mend that and run again."
            ) from None

    def _new(self, name: str) -> str:
        return f"{self._staging.folder}/new/{name}"

    def _replace(self, day: date) -> None:
        for table in TABLES[self._job]:
            target = self._published.folder(self._job, table, day)
            if table in SMALL_TABLES:
                self._files.move(self._new(f"{table}.{day}"), f"{target}/{FILE_NAME}")
                continue
            aside = f"{self._staging.folder}/old/{self._job}/{table}/day={day}"
            if self._files.exists(target):
                self._files.move(target, aside)
            self._files.move(self._new(f"{table}/day={day}"), target)
            self._settle(aside, target)

    def _settle(self, aside: str, target: str) -> None:
        """Put an old folder back if no new one came. Otherwise keep only others' files of it."""
        if not self._files.exists(target):
            self._files.move(aside, target)
            return
        for name in self._files.glob(aside):
            if not _OUR_FILE.fullmatch(name):
                self._files.move(f"{aside}/{name}", f"{target}/{name}")
        self._files.delete(aside)

    def _asides(self, staging: str) -> list[str]:
        return self._files.glob(f"{staging}/old", "*/*/day=*")

    def _restore(self, staging: str) -> None:
        for place in self._asides(staging):
            self._settle(f"{staging}/old/{place}", f"{self._published.root}/{place}")
