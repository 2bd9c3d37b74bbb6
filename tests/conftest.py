import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings
from pyspark.sql import SparkSession

from recevalspark.frames import settings as session_settings
from tests.support import Project

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    """One session for all tests. Its zone is far from UTC, so nothing can lean on it unnoticed."""
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    mount = tmp_path_factory.mktemp("mount")
    options = {
        "spark.master": "local[2]",
        "spark.driver.memory": "3g",
        "spark.driver.extraJavaOptions": (
            "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:ReservedCodeCacheSize=512m "
            "-Xms2g -XX:MetaspaceSize=512m"
        ),
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.log.level": "FATAL",
        "spark.python.sql.dataFrameDebugging.enabled": "false",
        "spark.sql.ui.explainMode": "simple",
        "spark.sql.shuffle.partitions": "2",
        # Each task would clear buffers that are made for millions of rows.
        "spark.buffer.pageSize": "1m",
        "spark.sql.codegen.aggregate.fastHashMap.capacityBit": "10",
        "spark.sql.codegen.cache.maxEntries": "1000",
        "spark.sql.session.timeZone": "America/Los_Angeles",
        "spark.sql.warehouse.dir": str(tmp_path_factory.mktemp("warehouse")),
        "spark.hadoop.fs.viewfs.mounttable.test.link./data": mount.as_uri(),
    }
    session = SparkSession.builder.config(map=options).getOrCreate()
    yield session
    session.stop()


@pytest.fixture
def fixed_plans(spark):
    """Adaptive plans depend on which stage ends first, and so does their number of jobs."""
    with session_settings(spark, {"spark.sql.adaptive.enabled": "false"}):
        yield


@pytest.fixture
def project(spark, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path)


@pytest.fixture(scope="session")
def real_data():
    if "RECEVALSPARK_DATA" not in os.environ:
        pytest.skip(
            "set RECEVALSPARK_DATA to the folder of public data sets (see docs/development.md)"
        )
    return Path(os.environ["RECEVALSPARK_DATA"]).resolve()
