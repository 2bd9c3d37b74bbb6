"""Small DataFrame helpers that behave alike on classic Spark and Spark Connect."""

import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from typing import Any
from uuid import uuid4

from pyspark.sql import Column, DataFrame, Row, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError, RecevalError, suggestion
from recevalspark.records import field_types

COALESCED_CACHES = {"spark.sql.optimizer.canChangeCachedPlanOutputPartitioning": "true"}

_SQL_TYPES = {str: "string", float: "double", int: "bigint", bool: "boolean"}
_REFUSAL = re.compile(r"<recevalspark>(.*?)</recevalspark>", re.DOTALL)
_CACHED_STEPS = re.compile(
    r"^([\W\d]*?)([+:]- )?(InMemoryTableScan|Scan In-memory).*(\n\1[ :] .*)*", re.MULTILINE
)
_DEAR_STEP = re.compile(
    r"^[\W\d]*(\w*(Exchange|Python|Pandas|Arrow)|Scan (ExistingRDD|JDBC))|UDF\(", re.MULTILINE
)


def spark_version(spark: SparkSession) -> tuple[int, ...]:
    return tuple(map(int, spark.version.split(".")[:2]))


def quote(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def quoted(names: Iterable[str]) -> list[str]:
    return [quote(name) for name in names]


def col(name: str) -> Column:
    """The column with exactly this name, dots and all."""
    return F.col(quote(name))


def _require_spark(frame: object, what: str) -> None:
    if not hasattr(frame, "sparkSession"):
        kind = f"{type(frame).__module__.split('.')[0]}.{type(frame).__name__}"
        raise InputError(
            f"{what} must be a Spark DataFrame, not {kind.removeprefix('builtins.')}. "
            "Make one with spark.createDataFrame or spark.read."
        )


def types(frame: DataFrame) -> dict[str, T.DataType]:
    """Column types by lower-case name, since Spark matches names in any case."""
    _require_spark(frame, "Each table")
    return {field.name.lower(): field.dataType for field in frame.schema}


def present(frame: DataFrame, names: Iterable[str]) -> list[str]:
    known = types(frame)
    return [name for name in names if name.lower() in known]


def has(frame: DataFrame, name: str) -> bool:
    return name.lower() in types(frame)


def fold_as_text(frame: DataFrame) -> Column:
    """The fold as records name it, which is null where the frame has none."""
    return (F.col("fold") if has(frame, "fold") else F.lit(None)).cast("string").alias("fold")


def collect_by_fold(totals: DataFrame) -> list[Row]:
    """Only now is the fold made text, which would be dear on every row before."""
    return totals.withColumn("fold", fold_as_text(totals)).collect()


def require(frame: DataFrame, names: Iterable[str], what: str) -> None:
    _require_spark(frame, what)
    for name in names:
        if not has(frame, name):
            raise InputError(f"{what} has no column {name!r}. {suggestion(name, frame.columns)}")


def union(frames: Iterable[DataFrame]) -> DataFrame:
    return reduce(lambda left, right: left.unionByName(right, allowMissingColumns=True), frames)


def count_if(**conditions: Column) -> list[Column]:
    return [F.count_if(condition).alias(name) for name, condition in conditions.items()]


def is_whole(number: Column) -> Column:
    """Several times quicker than a remainder."""
    return number == F.floor(number)


def position_in(array: Column | str, value: Column) -> Column:
    return F.array_position(array, value).cast("int")


def doubles(values: Iterable[float]) -> Column:
    """A constant array that is one literal in the plan, however long it is."""
    return F.split(F.lit(",".join(map(repr, values))), ",").cast("array<double>")


def to_frame(
    spark: SparkSession, record: type, rows: Iterable[Any], columns: Sequence[str] = ()
) -> DataFrame:
    """Records as a frame. A JSON literal starts no Python worker, as `createDataFrame` would."""
    kinds = field_types(record)
    names = columns or list(kinds)
    fields = ", ".join(f"{quote(name)}: {_SQL_TYPES[kinds[name]]}" for name in names)
    text = json.dumps([{name: getattr(row, name) for name in names} for row in rows])
    parsed = F.from_json(F.lit(text), f"array<struct<{fields}>>")
    return spark.range(0, 1, 1, 1).select(F.inline(parsed))


@contextmanager
def settings(spark: SparkSession, values: Mapping[str, str]) -> Iterator[None]:
    """Set Spark options for a block, then put back what was there."""
    before = {key: spark.conf.get(key, None) for key in values}
    try:
        for key, value in values.items():
            spark.conf.set(key, value)
        yield
    finally:
        for key, old in before.items():
            if old is None:
                spark.conf.unset(key)
            else:
                spark.conf.set(key, old)


def _marked(frame: DataFrame) -> DataFrame:
    """The same rows in a plan that equals no other. Spark finds and frees cached data by plan."""
    return frame.where(F.lit(uuid4().hex).isNotNull())


def cached(frame: DataFrame) -> DataFrame:
    """A cached copy of the frame, in as few partitions as its size needs."""
    # Unmarked, a second evaluation of rewritten files would be answered from the first one's cache.
    with settings(frame.sparkSession, COALESCED_CACHES):
        return _marked(frame).persist()


def is_dear(frame: DataFrame) -> bool:
    """Whether computing the frame again seems to take more than a read of files or of a cache."""
    spark, view = frame.sparkSession, f"plan_{uuid4().hex}"
    # Unmarked, dropping the view would uncache the user's own frame.
    _marked(frame).createTempView(view)
    try:
        plan = spark.sql(f"EXPLAIN SELECT * FROM {view}").collect()[0][0]
    finally:
        spark.catalog.dropTempView(view)
    return bool(_DEAR_STEP.search(_CACHED_STEPS.sub("", plan)))


def refuse(*parts: str | Column) -> Column:
    """A column that fails its query with this message, so a value check costs no extra pass."""
    texts = [F.lit(part) if isinstance(part, str) else part.cast("string") for part in parts]
    return F.raise_error(F.concat_ws("", F.lit("<recevalspark>"), *texts, F.lit("</recevalspark>")))


@contextmanager
def refusals() -> Iterator[None]:
    """Raise the message of a `refuse` column as an `InputError`."""
    try:
        yield
    except RecevalError:
        raise
    except Exception as error:
        if found := _REFUSAL.search(str(error)):
            raise InputError(found[1]) from None
        raise
