"""Replays the last finished day every night, then asks the gates.

Copy this file into Airflow's DAG folder and set the constants. It does not import recevalspark.
"""

import os
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from airflow.providers.apache.spark.operators.spark_submit import SparkSubmitOperator
from airflow.providers.standard.operators.bash import BashOperator
from airflow.sdk import DAG, Param
from airflow.timetables.trigger import CronTriggerTimetable

JOBS = os.environ.get("RECEVALSPARK_JOBS", "/opt/recevalspark/jobs")
CONFIG = os.environ.get("RECEVALSPARK_CONFIG", "/opt/recevalspark/conf/nightly.toml")
PYTHON = os.environ.get("RECEVALSPARK_PYTHON", "/opt/recevalspark/.venv/bin/python")
"""A Python that has the package. Airflow's own has a pyspark with no jars."""

# As in the config.
TIMEZONE = ZoneInfo("UTC")
DAY_STARTS_AT = timedelta(hours=0)


def last_finished_day(moment: datetime) -> str:
    """`ds` will not do: it is the day of firing, and a manual run has none."""
    wall_clock = datetime.fromtimestamp(moment.timestamp(), TIMEZONE)
    return str((wall_clock - DAY_STARTS_AT).date() - timedelta(days=1))


DAY = "{{ params.day or last_finished_day(dag_run.logical_date or dag_run.run_after) }}"

with DAG(
    "recevalspark_nightly",
    # A bare cron string would date each run a day earlier under `create_cron_data_intervals`.
    schedule=CronTriggerTimetable("0 3 * * *", timezone=TIMEZONE.key),
    start_date=datetime(2026, 1, 1, tzinfo=TIMEZONE),
    catchup=False,
    max_active_runs=1,
    params={"day": Param(None, type=["null", "string"], format="date", title="Day to evaluate")},
    user_defined_macros={"last_finished_day": last_finished_day},
) as dag:
    # Late data exits 3, and is worth waiting for.
    replay = SparkSubmitOperator(
        task_id="replay",
        conn_id="spark_default",
        name="recevalspark replay",
        application=f"{JOBS}/replay.py",
        application_args=["--config", CONFIG, "--date", DAY, "--defer-gates"],
        conf={"spark.pyspark.python": PYTHON},
        retries=6,
        retry_delay=timedelta(minutes=30),
    )
    # A regression is not.
    gate = BashOperator(
        task_id="gate",
        bash_command='"$PYTHON" -m recevalspark gate --job replay --config "$CONFIG" --date "$DAY"',
        env={"PYTHON": PYTHON, "CONFIG": CONFIG, "DAY": DAY},
        append_env=True,
        cwd=".",  # Where spark-submit ran, so that relative paths agree.
        retries=0,
    )
    replay >> gate
