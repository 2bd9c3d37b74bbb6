"""The Spark session of a command, and the settings that a job needs in any session."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pyspark.sql import SparkSession

from recevalspark.errors import InputError
from recevalspark.frames import spark_version
from recevalspark.sources.failures import first_line, input_failures
from recevalspark.store.files import resolve
from recevalspark.store.published import Published

_NEEDED = {
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.legacy.timeParserPolicy": "CORRECTED",
    "spark.sql.sources.partitionOverwriteMode": "static",
    "spark.sql.timestampType": "TIMESTAMP_LTZ",
    "spark.sql.caseSensitive": "false",
}
_UNLESS_SET = {
    # A cluster's default may be off, which compares the text "0.5" with 0 as integers, silently.
    "spark.sql.ansi.enabled": "true",
    "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS",
    # Spark would otherwise refuse the encodings that spreadsheets save, such as windows-1252.
    "spark.sql.legacy.javaCharsets": "true",
    # Java never compiles a longer method, and reading text generates one.
    "spark.sql.codegen.hugeMethodLimit": "8000",
    # Spark describes a plan anew after each stage, and a plan of several models is long.
    "spark.sql.maxPlanStringLength": "32768",
}
_JVM_OPTIONS = (
    # The collector for throughput, in place of any that the environment names.
    "-XX:-UseG1GC -XX:-UseSerialGC -XX:-UseZGC -XX:+UseParallelGC",
    # Growing from the tiny defaults takes one full collection after another.
    "-XX:InitialRAMPercentage=15 -XX:MetaspaceSize=512m",
    # The optimising compiler would spend a core on Spark's planner. This keeps it for row loops.
    "-XX:Tier4InvocationThreshold=150000 -XX:Tier4MinInvocationThreshold=20000",
    "-XX:Tier4CompileThreshold=400000 -XX:Tier4BackEdgeThreshold=400000",
)


def job_settings(spark: SparkSession, timezone: str) -> dict[str, str]:
    """SQL expressions in the config see the config's zone, not the machine's."""
    if spark_version(spark) < (4, 0):
        raise InputError(
            f"recevalspark needs Spark 4.0 or later, and this is {spark.version}. "
            "Run it on a newer cluster."
        )
    defaults = {
        key: value for key, value in _UNLESS_SET.items() if spark.conf.get(key, None) is None
    }
    return defaults | _NEEDED | {"spark.sql.session.timeZone": timezone}


def start_session(name: str, verbose: bool = False) -> SparkSession:
    """Under `spark-submit` the submitter's settings win. Alone, it uses the whole machine."""
    if active := SparkSession.getActiveSession():
        return active
    builder = SparkSession.builder.config("spark.python.sql.dataFrameDebugging.enabled", False)
    if not verbose:
        warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
        for logger in ("DataFrameQueryContextLogger", "SQLQueryContextLogger"):
            logging.getLogger(logger).disabled = True
        builder = builder.config("spark.log.level", "FATAL").config(
            "spark.ui.showConsoleProgress", False
        )
    if "PYSPARK_GATEWAY_PORT" not in os.environ:
        os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
        builder = builder.appName(f"recevalspark {name}").config(map={**local_settings(verbose)})
    spark = builder.getOrCreate()
    is_local = str(spark.conf.get("spark.master")).startswith("local")
    if is_local and spark.conf.get("spark.sql.shuffle.partitions", None) is None:
        spark.conf.set("spark.sql.shuffle.partitions", 16 * (os.cpu_count() or 1))
    return spark


def reader_session() -> SparkSession:
    return start_session("reader")


@contextmanager
def open_output(output: str) -> Iterator[Published]:
    """For reading published tables. Spark starts only where they are not on this machine's disk."""
    has_cluster = (
        output.startswith("/") and not Path(output).exists() and "HADOOP_CONF_DIR" in os.environ
    )
    root = resolve(output, reader_session() if has_cluster else None)
    try:
        with input_failures():
            yield Published.at(root, reader_session)
    except OSError as error:
        raise InputError(
            f"Cannot read {root}: {first_line(str(error))}. Check output and its permissions."
        ) from None


def local_settings(verbose: bool = False) -> dict[str, str]:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    limit = Path("/sys/fs/cgroup/memory.max")
    if limit.exists() and (text := limit.read_text().strip()).isdigit():
        memory = min(memory, int(text))
    quiet = f"-Dlog4j2.configurationFile={Path(__file__).with_name('quiet.properties').as_uri()}"
    return {
        "spark.master": "local[*]",
        "spark.driver.memory": os.environ.get("SPARK_DRIVER_MEMORY", f"{max(memory >> 21, 1024)}m"),
        "spark.driver.extraJavaOptions": " ".join([*_JVM_OPTIONS, *[quiet] * (not verbose)]),
        "spark.buffer.pageSize": "2m",
        # Parquet packs millions of list rows into one split, and sorting them would spill.
        "spark.sql.files.maxPartitionBytes": "32m",
        "spark.sql.files.openCostInBytes": "1m",
        "spark.sql.inMemoryColumnarStorage.compressed": "false",
        # Large partitions sort slowly, and each task costs about 10 ms of its own.
        "spark.sql.adaptive.advisoryPartitionSizeInBytes": "16m",
        # A job generates more classes than the default 100, and an evicted one loses its JIT code.
        "spark.sql.codegen.cache.maxEntries": "1000",
        # These guard against lost executors, and there are none to lose.
        "spark.sql.shuffle.orderIndependentChecksum.enabled": "false",
        "spark.sql.shuffle.orderIndependentChecksum.enableFullRetryOnMismatch": "false",
        "spark.ui.enabled": "false",
        "spark.sql.ui.explainMode": "simple",
        # Listing files with a Spark job pays only where there are other machines to do it.
        "spark.sql.sources.parallelPartitionDiscovery.threshold": "100000",
    }
