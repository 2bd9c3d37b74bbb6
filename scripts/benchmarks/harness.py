"""Sessions, clocks and the table of results."""

import math
import os
import shutil
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from pyspark.sql import DataFrame, SparkSession

from benchmarks.read import read_only
from recevalspark.pipelines.session import start_session

type Values = Mapping[str, float]
type Work = Callable[[], Values | None]
"""Gives the values that the other sides must agree with, or None where there are none."""


@dataclass
class Bench:
    folder: Path
    repeats: int
    scale: float

    @cached_property
    def spark(self) -> SparkSession:
        """The session that the command starts, with a 4 GB driver. Every side runs in it."""
        os.environ["SPARK_DRIVER_MEMORY"] = "4g"
        spark = start_session("bench")
        spark.conf.set("spark.sql.session.timeZone", "UTC")
        return spark

    def size(self, full: int) -> int:
        return max(int(full * self.scale), 1)

    def data(self, name: str, make: Callable[[], DataFrame], *partitions: str) -> str:
        """The path of a Parquet table, written once. Delete it after changing `make`."""
        path = self.folder / f"{name}-x{self.scale:g}"
        if not (path / "_SUCCESS").exists():
            make().write.mode("overwrite").partitionBy(*partitions).parquet(str(path))
        return str(path)

    def read(self, *paths: str) -> Work:
        return lambda: read_only(self.spark, paths)

    def config(self, name: str, body: str) -> str:
        """The path of a config whose output is still empty."""
        path, output = self.folder / f"{name}.toml", self.folder / "out" / name
        shutil.rmtree(output, ignore_errors=True)
        path.write_text(f'output = "{output}"\n{body}')
        return str(path)

    def race(
        self, title: str, sides: Mapping[str, Work], warm_ups: int = 1, tolerance: float = 1e-9
    ) -> None:
        """Run all sides in turns, ours first. No time is shown unless their values agree.

        Runs of a few seconds need several warm-ups before the JIT has settled.
        """
        values: dict[str, Values | None] = {}
        times: dict[str, list[float]] = {name: [] for name in sides}
        for _ in range(warm_ups + self.repeats):
            for name, work in sides.items():
                began = time.perf_counter()
                values[name] = work()
                times[name].append(time.perf_counter() - began)
        _check_agreement(title, values, tolerance)
        print(f"\n{title}")
        medians = {name: statistics.median(own[warm_ups:]) for name, own in times.items()}
        ours = next(iter(medians.values()))
        for name, median in medians.items():
            runs = [f"{each:.1f}" for each in times[name]]
            every = " ".join([*runs[:warm_ups], "|", *runs[warm_ups:]])
            print(f"  {name:<32}{median:7.2f} s {median / ours:6.2f}x   ({every})", flush=True)


def _check_agreement(title: str, values: Mapping[str, Values | None], tolerance: float) -> None:
    ours = next(iter(values.values())) or {}
    for name, theirs in values.items():
        if theirs == {}:
            raise SystemExit(f"{title}: {name} gave no values")
        for metric, value in (theirs or {}).items():
            if not math.isclose(value, mine := ours[metric], abs_tol=tolerance):
                raise SystemExit(f"{title}: {metric} is {value} for {name} and {mine} for us")


def command(*arguments: str) -> str:
    """Run a module in a process of its own, and give the last line that it prints."""
    environment = os.environ | {"SPARK_DRIVER_MEMORY": "4g"}
    done = subprocess.run(
        [sys.executable, "-m", *arguments], capture_output=True, text=True, env=environment
    )
    if done.returncode:
        raise SystemExit(done.stderr)
    return done.stdout.splitlines()[-1]
