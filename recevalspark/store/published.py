"""Reads published tables back, trusting only the days that a run finished."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql import SparkSession

from recevalspark.errors import InputError
from recevalspark.records import RunRecord
from recevalspark.store.files import Files
from recevalspark.store.tables import FILE_NAME, FORMAT_VERSION, RUNS, SMALL_TABLES, TABLES


@dataclass(frozen=True)
class Published:
    root: str
    files: Files

    @classmethod
    def at(cls, root: str, session: Callable[[], SparkSession]) -> Published:
        return cls(root, Files.at(root, session))

    def location(self, job: str) -> str:
        return f"{self.root}/{job}".removeprefix("file:")

    def folder(self, job: str, table: str, day: date) -> str:
        return f"{self.root}/{job}/{table}/day={day}"

    def days(self, job: str) -> list[date]:
        """The days that a run has begun to publish, whole or not."""
        folders = self.files.glob(f"{self.root}/{job}/{TABLES[job][0]}", "day=????-??-??")
        return [date.fromisoformat(name.removeprefix("day=")) for name in folders]

    def whole_days(self, job: str) -> list[date]:
        return [day for day in self.days(job) if self.is_whole(job, day)]

    def is_whole(self, job: str, day: date) -> bool:
        run_ids = set()
        for table in TABLES[job]:
            if table in SMALL_TABLES:
                schema = self._read(pq.read_schema, job, table, day)
                run_ids.add(schema and (schema.metadata or {}).get(b"run_id"))
        return len(run_ids) == 1 and None not in run_ids and self.run(job, day) is not None

    def run(self, job: str, day: date) -> RunRecord | None:
        """The last run that finished this day."""
        table = self._read(_whole_file, job, RUNS, day)
        if table is None:
            return None
        if (version := table["format_version"][0].as_py()) > FORMAT_VERSION:
            raise InputError(
                f"{self.folder(job, RUNS, day)} has format version {version}, and this release "
                f"knows versions up to {FORMAT_VERSION}. Upgrade recevalspark."
            )
        record: RunRecord = SMALL_TABLES[RUNS].decode(table)[0]
        return record

    def ran_since_funnel(self, tier: str, day: date, funnel_day: date) -> bool:
        """Whether this day of a tier was published after that funnel had ended."""
        runs = self.run(tier, day), self.run("funnel", funnel_day)
        own, funnels = (run.started_at.timestamp() + run.seconds if run else 0 for run in runs)
        return own > funnels

    def rows(self, job: str, table: str, day: date, **equal: str) -> list[Any]:
        """A small table's records for one day, or those with the given values."""
        found = self._read(_whole_file, job, table, day)
        if found is None:
            return []
        for name, value in equal.items():
            found = found.filter(pc.equal(found[name], value))
        return SMALL_TABLES[table].decode(found)

    def _read(self, reader: Callable[[Any], Any], job: str, table: str, day: date) -> Any:
        """None for a file that is missing or damaged: either way, its day is not whole."""
        try:
            with self.files.open(f"{self.folder(job, table, day)}/{FILE_NAME}") as stream:
                content = pa.BufferReader(stream.read())
        except FileNotFoundError, NotADirectoryError:
            return None
        try:
            return reader(content)
        except OSError, pa.ArrowInvalid:
            return None


def _whole_file(content: pa.BufferReader) -> pa.Table:
    return pq.ParquetFile(content).read(use_threads=False)
