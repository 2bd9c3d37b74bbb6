"""One call that gives a published table as a DataFrame."""

import warnings
from collections.abc import Iterable
from datetime import date
from os import PathLike, fspath

from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from recevalspark.errors import InputError, suggestion
from recevalspark.store.files import literal, resolve
from recevalspark.store.published import Published
from recevalspark.store.tables import TABLES


def load(
    output: str | PathLike[str],
    job: str = "replay",
    table: str = "metrics",
    spark: SparkSession | None = None,
) -> DataFrame:
    """A table over all its whole days. A day that a killed run left half replaced is left out."""
    if job not in TABLES:
        raise InputError(f"{job!r} is not a job. {suggestion(job, TABLES)}")
    if table not in TABLES[job]:
        raise InputError(f"{job} publishes no table {table!r}. {suggestion(table, TABLES[job])}")
    session = spark or SparkSession.active()
    published = Published.at(resolve(fspath(output), session), lambda: session)
    whole = published.whole_days(job)
    if broken := [str(day) for day in published.days(job) if day not in whole]:
        warnings.warn(
            f"Left out unfinished days; run them again: {', '.join(broken)}", stacklevel=2
        )
    if not whole:
        raise InputError(
            f"{output} holds no finished day of {job}. Check the path, or run the job."
        )
    return read_days(session, published, job, table, whole)


def read_days(
    spark: SparkSession, published: Published, job: str, table: str, days: Iterable[date]
) -> DataFrame:
    reader = spark.read.options(basePath=f"{published.root}/{job}/{table}", mergeSchema=True)
    folders = [literal(published.folder(job, table, day)) for day in days]
    rows = reader.option("pathGlobFilter", "*.parquet").parquet(*folders)
    return rows.withColumn("day", F.col("day").cast("date"))
