import os
import signal
import socket
import sys
import time
from pathlib import Path

import pyspark
import pytest

from tests.support import POPULAR, ROOT, events, march, rounded

pytestmark = pytest.mark.system

SPARK = Path(pyspark.__file__).parent


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.2)
    return found


@pytest.fixture
def cluster(shell):
    """A standalone master and two workers on loopback."""
    port, daemons = free_port(), []
    url = f"spark://127.0.0.1:{port}"

    def start(name, role, *arguments):
        command = [
            SPARK / "bin/spark-class",
            f"org.apache.spark.deploy.{role}",
            "--host",
            "127.0.0.1",
        ]
        environment = {"SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
        with (shell.root / f"{name}.log").open("w") as log:
            options = {"stdout": log, "start_new_session": True, "environment": environment}
            daemons.append(shell.start(*command, "--webui-port", 0, *arguments, **options))

    start("master", "master.Master", "--port", port)
    try:
        for name in ("one", "two"):
            start(
                name,
                "worker.Worker",
                "--cores",
                1,
                "--memory",
                "1g",
                "--work-dir",
                shell.root / name,
                url,
            )
        wait_for(lambda: (shell.root / "master.log").read_text().count("Registering worker") >= 2)
        yield url
    finally:
        for daemon in daemons:
            os.killpg(daemon.pid, signal.SIGKILL)
            daemon.wait()


def busy_executor(shell):
    """The process id of an executor of ours that has finished some tasks, from its own log."""
    for log in shell.root.glob("one/app-*/*/stderr"):
        text = log.read_text()
        if text.count("Finished task") >= 4:
            return int(text.split("process name: ")[1].split("@")[0])
    return None


def test_the_package_on_a_cluster_that_loses_an_executor_gives_the_local_numbers(shell, cluster):
    shell.call(ROOT / "scripts/package", environment={"DIST": str(shell.root / "dist")})
    shipped = shell.root / "unpacked"
    shipped.mkdir()
    shell.call("tar", "-xzf", "dist/recevalspark.tar.gz", "-C", shipped)
    assert not [*shipped.glob("pyspark*"), *shipped.glob("py4j*")]
    shell.call(sys.executable, "-m", "venv", "--without-pip", "bare")
    bare = {
        "PYSPARK_PYTHON": str(shell.root / "bare/bin/python"),
        "PYTHONPATH": str(shipped),
        "SPARK_HOME": str(SPARK),
    }

    shell.log(events(days=8, users=300))
    days = [
        "--config",
        shell.config(POPULAR),
        "--start",
        march(3),
        "--end",
        march(7),
        "--set",
        "ranking.exclude_seen=true",
    ]
    shell.call("recevalspark", "replay", *days, "--set", "output=local")
    options = [
        "--master",
        cluster,
        "--conf",
        "spark.ui.enabled=false",
        "--conf",
        "spark.sql.shuffle.partitions=4",
    ]
    with (shell.root / "driver.log").open("w") as log:
        job = shell.start(
            "spark-submit",
            *options,
            ROOT / "jobs/replay.py",
            *days,
            "--verbose",
            environment=bare,
            stdout=log,
        )
    os.kill(wait_for(lambda: busy_executor(shell)), signal.SIGKILL)
    assert job.wait(600) == 0, (shell.root / "driver.log").read_text()[-3000:]
    assert "Lost executor" in (shell.root / "driver.log").read_text()
    for table in ("metrics", "per_user", "periods"):
        assert rounded(shell.table("replay", table)) == rounded(
            shell.table("replay", table, output="local")
        )

    demo = shell.call(
        bare["PYSPARK_PYTHON"],
        "-m",
        "recevalspark",
        "demo",
        "--users",
        300,
        environment=bare | {"PYTHONPATH": f"{shipped}:{SPARK.parent}"},
    )
    assert "Report: " in demo
