import os
import shutil
import signal
import subprocess
import time

import pyarrow.dataset as ds
import pytest

import recevalspark as rs
from recevalspark.errors import RecevalError
from tests.support import POPULAR, events, march, rounded

pytestmark = pytest.mark.system

MOMENTS = (
    "_staging*/alive",
    "_staging*/new/per_user/_temporary",
    "_staging*/new/metrics.*",
    "_staging*/old/replay",
)
"""Files whose appearance marks a step of a run: reading, writing aside twice, and replacing."""


def test_kill_9_at_a_spread_of_moments(shell, spark, monkeypatch):
    monkeypatch.chdir(shell.root)
    shell.log(events(days=28))
    out, days = shell.root / "out", {"start": march(3), "end": march(27)}
    config = shell.config(POPULAR)
    rs.run("replay", config, **days, set=["output=clean"])
    rs.run("replay", config, **days, set=["output=old", "models={old={kind='random'}}"])
    half_done = 0
    # Replacing takes milliseconds, so a kill aimed at it may land late and be tried again.
    for attempt, moment in enumerate([*MOMENTS, *MOMENTS[-1:] * 6]):
        if half_done and attempt >= len(MOMENTS):
            break
        shutil.rmtree(out, ignore_errors=True)
        shutil.copytree(shell.root / "old", out)
        job = shell.start(
            "recevalspark",
            "replay",
            "--config",
            config,
            "--start",
            march(3),
            "--end",
            march(27),
            start_new_session=True,
        )
        while job.poll() is None and not any(out.glob(moment)):
            time.sleep(0.0005)
        if job.returncode is None:
            os.killpg(job.pid, signal.SIGKILL)
        job.communicate()
        assert job.returncode == -signal.SIGKILL or (job.returncode == 0 and attempt >= 2)

        for table in ("metrics", "per_user"):
            folder = out / "replay" / table
            by_duckdb = shell.table("replay", table, columns="DISTINCT day, run_id")
            assert (
                len(by_duckdb)
                == len({row["day"] for row in by_duckdb})
                >= 24 + (table == "metrics")
            )
            rows = len(shell.table("replay", table))
            assert (
                spark.read.parquet(str(folder)).count() == ds.dataset(folder).count_rows() == rows
            )
        half_done += len(shell.table("replay", "metrics", columns="DISTINCT model")) == 2

        rs.run("replay", config, **days, resume=True)
        for table in ("metrics", "per_user", "periods"):
            assert rounded(shell.table("replay", table)) == rounded(
                shell.table("replay", table, output="clean")
            )
        assert [path.name for path in out.iterdir()] == ["replay"]
    assert half_done


def test_a_really_full_disk_loses_nothing(project):
    disk = project.root / "out"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk]).returncode:
        pytest.skip("mounting a small disk needs root")
    try:
        project.log()
        project.run("replay", POPULAR, march(4))
        before = project.table("replay", "per_user", columns="*")
        (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - 4096))
        with pytest.raises(RecevalError, match="No space left"):
            project.run("replay", POPULAR, march(4))
        assert project.table("replay", "per_user", columns="*") == before
        assert sorted(path.name for path in disk.iterdir()) == ["filler", "replay"]
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)
