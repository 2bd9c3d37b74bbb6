"""The format of the published tables."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from recevalspark import records
from recevalspark.records import COMPARISON_COLUMNS, DIFFERENCE_COLUMNS, SUMMARY_COLUMNS

FORMAT_VERSION = 1
FILE_NAME = "data.parquet"
RUNS = "runs"

_TYPES = {
    str: pa.string(),
    float: pa.float64(),
    int: pa.int64(),
    bool: pa.bool_(),
    date: pa.date32(),
    datetime: pa.timestamp("us", tz="UTC"),
}


@dataclass(frozen=True)
class SmallTable:
    """One file a day. The file's metadata names its run too, since it may have no row."""

    record: type
    columns: Sequence[str] = ()

    @cached_property
    def schema(self) -> pa.Schema:
        kinds = records.field_types(self.record)
        fields = [(name, _TYPES[kinds[name]]) for name in self.columns or kinds]
        return pa.schema([*fields, ("run_id", pa.string())])

    def encode(self, rows: Iterable[Any], run_id: str) -> bytes:
        schema = self.schema.with_metadata({"run_id": run_id})
        return parquet(pa.Table.from_pylist([vars(r) | {"run_id": run_id} for r in rows], schema))

    def decode(self, table: pa.Table) -> list[Any]:
        required = {"fold": None} if self.record is records.Score else {}
        return [self.record(**required | row) for row in table.drop_columns("run_id").to_pylist()]


def parquet(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink)
    return bytes(sink.getvalue())


SMALL_TABLES = {
    "metrics": SmallTable(records.Score, ("fold", *SUMMARY_COLUMNS, "n_unserved")),
    "comparisons": SmallTable(records.Score, COMPARISON_COLUMNS),
    "periods": SmallTable(
        records.Score,
        ("start", *SUMMARY_COLUMNS, "folds", "fold_mean", "fold_std", *DIFFERENCE_COLUMNS),
    ),
    "curves": SmallTable(records.Point),
    "quality": SmallTable(records.Count),
    "effects": SmallTable(records.Effect),
    "audit": SmallTable(records.Check),
    "verdicts": SmallTable(records.Verdict),
    RUNS: SmallTable(records.RunRecord),
}

_SCORED = ("metrics", "comparisons", "periods", "curves", "quality", "verdicts")
_ONLINE = ("effects", "audit", "quality", "verdicts")
TABLES = {
    "split": ("quality", "train", "test", RUNS),
    "offline": (*_SCORED, "per_user", RUNS),
    "replay": (*_SCORED, "per_user", RUNS),
    "predictions": (*_SCORED, RUNS),
    "assign": ("audit", "quality", "assignments", RUNS),
    "interleaving": (*_ONLINE, RUNS),
    "abtest": (*_ONLINE, RUNS),
    "funnel": ("verdicts", RUNS),
}
"""Each job's tables, in the order in which they are replaced.

Small tables go first and `runs` last. A day whose small tables all name the run in `runs` has
therefore had its folders replaced by that run, and by no later one.
"""
