import os
import shutil
import sys
from pathlib import Path

import pyspark
import pytest

from tests.support import POPULAR, ROOT

pytestmark = pytest.mark.system

RENDER = """
from datetime import UTC, datetime
from types import SimpleNamespace
import sys

from airflow_dag import dag, gate, replay

run = SimpleNamespace(logical_date=None, run_after=datetime(2026, 3, 2, 3, tzinfo=UTC))
for day in (None, "2026-02-14"):
    context = {"dag_run": run, "params": {"day": day}}
    arguments = replay.render_template(replay.application_args, context, dag.get_template_env())
    print("found", arguments[3], gate.render_template(gate.env, context, dag.get_template_env())["DAY"])
print("found", gate.retries, "recevalspark" in sys.modules, type(dag.timetable).__name__)
"""


@pytest.fixture
def airflow(shell):
    if "AIRFLOW_VENV" not in os.environ:
        pytest.skip("set AIRFLOW_VENV to a virtual environment with Airflow (see .ci/run)")
    (shell.root / "dags").mkdir()
    shutil.copy(ROOT / "jobs/airflow_dag.py", shell.root / "dags")
    environment = {
        "AIRFLOW_HOME": str(shell.root),
        "AIRFLOW__CORE__LOAD_EXAMPLES": "false",
        "AIRFLOW__SCHEDULER__CREATE_CRON_DATA_INTERVALS": "true",
        "AIRFLOW_CONN_SPARK_DEFAULT": '{"conn_type": "spark", "host": "local[2]"}',
        "SPARK_HOME": str(Path(pyspark.__file__).parent),
        "PYTHONPATH": str(shell.root / "dags"),
        "RECEVALSPARK_JOBS": str(ROOT / "jobs"),
        "RECEVALSPARK_CONFIG": str(shell.root / "nightly.toml"),
        "RECEVALSPARK_PYTHON": sys.executable,
    }
    programs = Path(os.environ["AIRFLOW_VENV"]) / "bin"
    return lambda name, *arguments, **options: shell.call(
        programs / name, *arguments, environment=environment, **options
    )


def test_a_run_that_fires_on_2_march_evaluates_1_march_and_a_regression_fails_only_the_gate(
    shell, airflow
):
    shell.log()
    gate = '[[gates]]\nmetric = "hr@2"\nmin = 0.5\nmin_n = 1'
    shell.config(POPULAR + gate)
    airflow("airflow", "db", "migrate")
    output = airflow(
        "airflow", "dags", "test", "recevalspark_nightly", "2026-03-02T03:00:00+00:00", code=1
    )
    assert [str(row["day"]) for row in shell.table("replay", "runs", columns="day")] == [
        "2026-03-01"
    ]
    assert "min is 0.5" in output and "exit code 4" in output
    airflow("airflow", "dags", "test", "recevalspark_nightly", "--conf", '{"day": "2026-03-04"}')
    assert [row["status"] for row in shell.table("replay", "verdicts", columns="day, status")] == [
        "fail",
        "pass",
    ]


def test_a_manual_run_has_no_logical_date_and_may_name_its_day(airflow):
    found = [
        line[6:]
        for line in airflow("python", "-c", RENDER).splitlines()
        if line.startswith("found ")
    ]
    assert found == [
        "2026-03-01 2026-03-01",
        "2026-02-14 2026-02-14",
        "0 False CronTriggerTimetable",
    ]
