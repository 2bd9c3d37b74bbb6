"""Runs a job by name."""

from collections.abc import Callable, Iterable
from datetime import date
from pathlib import Path

from pyspark.sql import SparkSession

from recevalspark.config.fingerprint import public
from recevalspark.config.loader import load_config
from recevalspark.errors import InputError, RecevalError, suggestion
from recevalspark.frames import settings
from recevalspark.pipelines.abtest import abtest
from recevalspark.pipelines.assign import assign
from recevalspark.pipelines.context import Outcome, Request, Run
from recevalspark.pipelines.funnel import funnel
from recevalspark.pipelines.interleaving import interleaving
from recevalspark.pipelines.offline import offline
from recevalspark.pipelines.predictions import predictions
from recevalspark.pipelines.replay import replay
from recevalspark.pipelines.session import job_settings, start_session
from recevalspark.pipelines.split import split
from recevalspark.sources.days import Span
from recevalspark.sources.failures import input_failures
from recevalspark.store.files import resolve
from recevalspark.store.published import Published

type Day = date | str | None

JOBS: dict[str, Callable[[Run], Outcome]] = {
    "split": split,
    "offline": offline,
    "replay": replay,
    "predictions": predictions,
    "assign": assign,
    "interleaving": interleaving,
    "abtest": abtest,
    "funnel": lambda run: funnel(run, lambda tier: execute(run.spark, tier)),
}


def run(
    job: str,
    config: str | Path,
    date: Day = None,
    *,
    start: Day = None,
    end: Day = None,
    set: Iterable[str] = (),
    resume: bool = False,
    spark: SparkSession | None = None,
) -> Outcome:
    """Run a job as the command does, in the active session."""
    days = asked_span(date, start, end)
    request = Request(job, load_config(config, set), days, start is not None, resume)
    check(request)
    return execute(spark or start_session(request.config.name), request)


def asked_span(day: Day, start: Day, end: Day) -> Span | None:
    if (start is None) != (end is None) or (day and start):
        raise InputError("Give either --date, or both --start and --end.")
    if start is not None and end is not None:
        return Span.asked(start, end)
    return None if day is None else Span.asked(day, day)


def check(request: Request) -> None:
    """All that can be refused before Spark starts."""
    if request.job not in JOBS:
        raise InputError(f"{request.job!r} is not a job. {suggestion(request.job, JOBS)}")
    if missing := request.config.missing_for(request.job):
        raise InputError(f"{request.job} needs {' and '.join(missing)} in the config.")


def execute(spark: SparkSession, request: Request) -> Outcome:
    config = request.config
    try:
        with input_failures(), settings(spark, job_settings(spark, config.timezone)):
            published = Published.at(resolve(config.output, spark), lambda: spark)
            with Run(spark, published, request) as context:
                return JOBS[request.job](context)
    except RecevalError as error:
        raise type(error)(public(str(error), config)) from None
