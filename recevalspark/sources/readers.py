"""Opens a path or a table as a frame of its own columns, plus the file of each row."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.errors import AnalysisException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql import types as T

from recevalspark.errors import InputError, MissingInput
from recevalspark.frames import quote, settings
from recevalspark.sources.delimited import FILE, Delimited
from recevalspark.sources.spec import Source
from recevalspark.store.files import Files, literal, resolve

_NUMBER_LIKE_TEXT = re.compile(r"=(0\d+|[-+]?\d*[.eE]\d+|\d+[dDfF])/")
"""Partition values such as model=007 or model=1.10, which Spark would change into numbers."""
_JSON_DEFAULTS = {"primitivesAsString": "true", "mode": "FAILFAST"}


@dataclass(frozen=True)
class Opened:
    layouts: dict[str, DataFrame]
    """A frame for each set of columns among the files, by a name to show in messages."""
    hint: Callable[[str, str], str] = lambda layout, column: ""


def open_source(spark: SparkSession, name: str, source: Source, folders: list[str]) -> Opened:
    """Open the whole source, or only these folders of it."""
    reader = spark.read.options(**source.options)
    if source.path is None:
        place = source.table or name
        if source.table and not spark.catalog.tableExists(source.table):
            raise MissingInput(f"{name}: there is no table {source.table}. Check the name.")
        table = reader.table(source.table) if source.table else reader.format(source.format).load()
        return Opened({place: _with_file(table, place)})

    root = resolve(source.path, spark)
    files = Files.at(root, lambda: spark)
    is_glob = not files.exists(root)
    paths = [literal(folder) for folder in folders] or [root if is_glob else literal(root)]
    nothing = MissingInput(f"{name}: there is no data at {root.removeprefix('file:')}. Check path.")

    def load(
        uris: list[str] | None, schema: T.StructType | None, options: dict[str, str]
    ) -> DataFrame:
        reader = spark.read.format(source.format).options(**options)
        if (folders or uris) and not is_glob:
            reader = reader.option("basePath", root)
        chosen = [literal(uri) for uri in uris] if uris else paths
        frame = reader.load(chosen if chosen[1:] else chosen[0], schema=schema)
        if any(map(_NUMBER_LIKE_TEXT.search, frame.inputFiles())):
            with settings(
                spark, {"spark.sql.sources.partitionColumnTypeInference.enabled": "false"}
            ):
                frame = reader.load(chosen, schema=schema)
        return _with_file(frame, root)

    try:
        if source.format == "csv":
            listing = spark.read.format("binaryFile").options(**source.options).load(paths)
            text = Delimited(source, files, _uris(listing, spark))
            if not text:
                raise nothing
            return Opened(text.read(load), text.hint)
        defaults = _JSON_DEFAULTS if source.format == "json" else {}
        frame = load(None, None, defaults | {k: str(v) for k, v in source.options.items()})
    except AnalysisException as error:
        if "PATH_NOT_FOUND" in str(error) or "UNABLE_TO_INFER_SCHEMA" in str(error):
            raise nothing from None
        raise
    if source.format == "parquet":
        frame = _with_nanosecond_times(frame, files)
    return Opened({root: frame})


def _uris(frame: DataFrame, spark: SparkSession) -> list[str]:
    return sorted(resolve(unquote(uri), spark) for uri in frame.inputFiles())


def _with_file(frame: DataFrame, otherwise: str) -> DataFrame:
    """Spark drops this column wherever no error message needs it."""
    try:
        return frame.withColumn(FILE, F.col("_metadata.file_path"))
    except AnalysisException:
        return frame.withColumn(FILE, F.url_encode(F.lit(otherwise)))


def _with_nanosecond_times(frame: DataFrame, files: Files) -> DataFrame:
    """Spark reads these as integers. A file's own schema says which they are, and if zoned."""
    integers = {field.name for field in frame.schema if field.dataType == T.LongType()}

    def times_in(uri: str) -> dict[str, tuple[str, bool]] | None:
        try:
            with files.open(resolve(unquote(uri), frame.sparkSession)) as stream:
                schema = pq.read_schema(stream)
        except pa.ArrowInvalid:  # Spark skips an empty file, and names a damaged one
            return None
        times = [f for f in schema if pa.types.is_timestamp(f.type) and f.name in integers]
        return {field.name: (field.type.unit, bool(field.type.tz)) for field in times}

    readable = ((uri, own) for uri in frame.inputFiles() if (own := times_in(uri)) is not None)
    first, kinds = next(readable, ("", {}))
    for uri, own in readable if kinds else ():
        if differing := [name for name, _ in own.items() - kinds.items()]:
            raise InputError(
                f"{first} and {uri} store {differing[0]} in different units, or only one with a "
                "zone. Write all files of an input with one timestamp type."
            )
    for name, (_, is_zoned) in kinds.items():
        time = F.timestamp_micros(F.expr(f"{quote(name)} div 1000"))
        zoneless = F.to_utc_timestamp(time, F.current_timezone())
        frame = frame.withColumn(name, time if is_zoned else zoneless)
    return frame
