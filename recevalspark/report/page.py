"""Fills the report's template from the published tables."""

from collections.abc import Callable
from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs
from pyspark.sql import SparkSession

from recevalspark.errors import InputError
from recevalspark.records import EVERYBODY, Verdict
from recevalspark.report import text
from recevalspark.report.advice import advice
from recevalspark.report.charts import Charts
from recevalspark.report.history import TRAILING_DAYS, History
from recevalspark.sources.days import Span
from recevalspark.store.files import Files, resolve
from recevalspark.store.published import Published
from recevalspark.store.tables import TABLES

_SCORED = ("offline", "replay", "predictions")
_ONLINE = ("assign", "interleaving", "abtest")


def write_report(
    published: Published,
    name: str,
    days: Span | None,
    to: str | None,
    session: Callable[[], SparkSession],
) -> str:
    """Write the file, and say where."""
    page = render(published, name, days)
    target = resolve(to, None) if to else f"{published.root}/report.html"
    try:
        Files.at(target, session).write(target, page.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error}. Choose another place with --to."
        ) from None
    return target.removeprefix("file:")


def render(published: Published, name: str, days: Span | None = None) -> str:
    histories = (History.of(published, job, days) for job in TABLES)
    jobs = {each.job: each for each in histories if each.days or each.unfinished}
    if not jobs:
        asked = " for those days" if days else ""
        raise InputError(f"Nothing is published in {published.root}{asked}. Run a job first.")
    charts = Charts()
    scored = {job: jobs[job] for job in _SCORED if job in jobs and jobs[job].days}
    daily = [each for job, each in scored.items() if job != "offline" and len(each.days) > 1]
    newer = _since_funnel(jobs)

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.globals |= {**vars(text), "days_text": _days_text, "TRAILING_DAYS": TRAILING_DAYS}
    return environment.get_template("page.html").render(
        name=name,
        plotly=get_plotlyjs(),
        jobs=jobs,
        verdicts=_verdicts(jobs, newer),
        advice=advice(jobs["funnel"].latest("verdicts")) if "funnel" in jobs and not newer else [],
        periods={job: each.period for job, each in scored.items()},
        levels=[*_by_day(charts, each, "metrics") for each in daily],
        differences=[*_by_day(charts, each, "comparisons") for each in daily],
        movements=jobs["replay"].movements() if "replay" in scored else {},
        curves={job: charts.curves(each.latest("curves")) for job, each in scored.items()},
        experiments=[
            _experiment(charts, jobs[job]) for job in _ONLINE if job in jobs and jobs[job].days
        ],
    )


def _since_funnel(jobs: dict[str, History]) -> set[str]:
    """The funnel's tiers that have run again, and so outdate what it said."""
    funnel = jobs.get("funnel")
    if not (funnel and funnel.days):
        return set()
    tiers = {verdict.tier for verdict in funnel.latest("verdicts")} & jobs.keys()
    ran_since, day = funnel.published.ran_since_funnel, funnel.days[-1]
    return {t for t in tiers if jobs[t].days and ran_since(t, jobs[t].days[-1], day)}


def _verdicts(jobs: dict[str, History], newer: set[str]) -> list[tuple[date, Verdict]]:
    """The funnel speaks for the tiers that it ran, but for the `newer` and for later days."""
    latest = {
        job: [(each.days[-1], verdict) for verdict in each.latest("verdicts")]
        for job, each in jobs.items()
        if "verdicts" in TABLES[job]
    }
    funnel = [row for row in latest.pop("funnel", []) if row[1].tier not in newer]
    covered = {verdict.tier: day for day, verdict in funnel}
    return funnel + [
        row for job, rows in latest.items() for row in rows if row[0] > covered.get(job, date.min)
    ]


def _by_day(charts: Charts, history: History, table: str) -> list[dict[str, Any]]:
    changes = history.config_changes
    return [
        charts.by_day(f"{metric} in {history.job}", models, changes, table == "comparisons")
        for metric, models in history.series(table).items()
    ]


def _experiment(charts: Charts, history: History) -> dict[str, Any]:
    effects = history.latest("effects", segment=EVERYBODY) if history.job != "assign" else []
    checks = history.latest("audit")
    healthy = all(check.passed for check in checks)
    figure = charts.effects(effects) if healthy else None
    return {"history": history, "checks": checks, "effects": effects, "figure": figure}


def _days_text(days: list[date]) -> str:
    return ", ".join(map(str, days[-5:])) + (f" and {len(days) - 5} more" if days[5:] else "")
