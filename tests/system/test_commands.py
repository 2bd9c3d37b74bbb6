import csv
import os
import pty
import sys

import pytest
from pytest import approx

from tests.support import POPULAR, ROOT, march

pytestmark = pytest.mark.system

SUBMIT = ("spark-submit", "--master", "local[2]", "--conf", "spark.ui.enabled=false")


@pytest.mark.parametrize(
    ("command", "exclude_seen"),
    [(("recevalspark", "replay"), "true"), ((*SUBMIT, ROOT / "jobs/replay.py"), "false")],
)
def test_movietweetings_through_each_launcher_in_a_foreign_zone(
    shell, real_data, command, exclude_seen
):
    (shell.root / "data").symlink_to(real_data)
    options = ["--config", ROOT / "conf/movietweetings-replay.toml", "--set", "output=out"]
    output = shell.call(
        *command,
        *options,
        "--set",
        f"ranking.exclude_seen={exclude_seen}",
        environment={"TZ": "Pacific/Auckland"},
    )
    assert "ndcg@10" in output and len(output.splitlines()) < 60
    with (real_data / "movietweetings/expected-replay.csv").open() as file:
        expected = [
            float(row["ndcg@10"])
            for row in csv.DictReader(file)
            if row["exclude_seen"] == exclude_seen
        ]
    rows = shell.table("replay", "metrics", "metric = 'ndcg@10'")
    assert [row["value"] for row in rows] == approx(expected, abs=1e-9, rel=0)


def test_a_bad_value_under_spark_submit_is_exit_2_and_no_stack_trace(shell):
    shell.text("log.csv", "user_id,item_id,timestamp\n1,2,yesterday\n")
    config = [
        "--config",
        shell.config(POPULAR),
        "--set",
        "interactions={path='log.csv', format='csv'}",
    ]
    output = shell.call(*SUBMIT, ROOT / "jobs/replay.py", *config, code=2)
    assert (
        "log.csv holds 'yesterday'" in output
        and "\tat " not in output
        and "Traceback" not in output
    )


def test_the_readmes_example_in_the_real_shell(shell):
    example = (ROOT / "README.md").read_text().split("```python\n")[1].split("```")[0]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, f"{example}exit()\n".encode())
    session = shell.start(
        "pyspark", *SUBMIT[1:], stdin=terminal, environment={"PYTHON_BASIC_REPL": "1"}
    )
    output, _ = session.communicate(timeout=300)
    assert "map@3|0.4444" in output.replace(" ", "") and "Error" not in output


CONNECT = """
import recevalspark as rs
from pyspark.sql import SparkSession

builder = SparkSession.builder.remote("local[2]").config("spark.connect.grpc.binding.address", "127.0.0.1")
spark = builder.config("spark.ui.enabled", "false").config("spark.sql.shuffle.partitions", 2).getOrCreate()
rows = spark.range(40).selectExpr("id div 4 user_id", "id % 4 item_id", "id % 4 / 4 score", "int(id % 4 = 2) label")
with rs.evaluate_ranking({"a": rows, "b": rows}, rows.where("label = 1").selectExpr("*", "1 shop"), "mrr@2", segments=["shop"]) as ranking:
    print("FOUND", ranking.summary.first().value, ranking.per_user.count())
print("FOUND", round(rs.evaluate_predictions(rows, ["roc_auc"]).summary.first().value, 3))
print("FOUND", sum(fold.test.count() for fold in rs.KFold(2).split(rows)))
print("FOUND", rs.compare_arms(rows.drop("user_id"), {"m": rs.Mean("score")}, "label", "0").effects.first().value)
print("FOUND", type(rows).__module__)
spark.stop()
"""


def test_the_library_through_spark_connect(shell):
    pytest.importorskip("grpc", reason="install pyspark[connect]")
    output = shell.call(sys.executable, "-c", CONNECT)
    found = [line.split("FOUND ")[1] for line in output.splitlines() if "FOUND " in line]
    assert found == ["0.5 20", "0.667", "40", "0.5", "pyspark.sql.connect.dataframe"]


def test_old_java_gets_the_command_that_installs_a_newer_one(shell):
    shell.text("jdk/bin/java", "#!/bin/sh\necho 'openjdk version \"1.8.0_402\"' >&2\n").chmod(0o755)
    output = shell.call(
        ROOT / "scripts/demo", code=2, environment={"JAVA_HOME": str(shell.root / "jdk")}
    )
    assert "found 8" in output and " install " in output


def test_two_runs_at_once(shell):
    shell.log()
    spans = [(3, 4), (4, 5)]
    runs = [
        shell.start(
            "recevalspark",
            "replay",
            "--config",
            shell.config(POPULAR),
            "--start",
            march(a),
            "--end",
            march(b),
        )
        for a, b in spans
    ]
    assert [(run.communicate(), run.returncode)[1] for run in runs] == [0, 0]
    owners = [
        shell.table("replay", table, columns="DISTINCT day, run_id")
        for table in ("runs", "metrics", "per_user")
    ]
    assert owners[0] == owners[1] == owners[2] and len(owners[0]) == 3
