"""Fills the report's template from the published tables."""

from datetime import date
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from plotly.offline import get_plotlyjs

from recevalspark.errors import InputError
from recevalspark.records import EVERYBODY
from recevalspark.report import text
from recevalspark.report.advice import advice
from recevalspark.report.charts import Charts
from recevalspark.report.history import TRAILING_DAYS, History
from recevalspark.sources.days import Span
from recevalspark.store.files import Files, LocalFiles, resolve
from recevalspark.store.published import Published
from recevalspark.store.tables import TABLES

_SCORED = ("offline", "replay", "predictions")
_ONLINE = ("assign", "interleaving", "abtest")


def write_report(published: Published, name: str, days: Span | None, to: str | None) -> str:
    """Write the file, and say where."""
    page = render(published, name, days)
    target = resolve(to, None) if to else f"{published.root}/report.html"
    files: Files = LocalFiles() if target.startswith("file:") else published.files
    try:
        files.write(target, page.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write {target}: {error}. Choose another place with --to."
        ) from None
    return target.removeprefix("file:")


def render(published: Published, name: str, days: Span | None = None) -> str:
    histories = (History.of(published, job, days) for job in TABLES)
    jobs = {each.job: each for each in histories if each.days or each.unfinished}
    if not jobs:
        raise InputError(f"Nothing is published in {published.root}. Run a job first.")
    charts = Charts()
    scored = {job: jobs[job] for job in _SCORED if job in jobs and jobs[job].days}
    daily = [each for job, each in scored.items() if job != "offline" and len(each.days) > 1]
    verdicts = _verdicts(jobs)

    environment = Environment(
        loader=PackageLoader(__package__, "."), autoescape=True, undefined=StrictUndefined
    )
    environment.globals |= {**vars(text), "days_text": _days_text, "TRAILING_DAYS": TRAILING_DAYS}
    return environment.get_template("page.html").render(
        name=name,
        plotly=get_plotlyjs(),
        jobs=jobs,
        verdicts=verdicts,
        advice=advice(jobs["funnel"].latest("verdicts")) if "funnel" in jobs else [],
        periods={job: each.latest("periods", segment=EVERYBODY) for job, each in scored.items()},
        levels=[figure for each in daily for figure in _by_day(charts, each, "metrics")],
        differences=[figure for each in daily for figure in _by_day(charts, each, "comparisons")],
        movements=jobs["replay"].movements() if "replay" in scored else {},
        curves={job: charts.curves(each.latest("curves")) for job, each in scored.items()},
        experiments=[
            _experiment(charts, jobs[job]) for job in _ONLINE if job in jobs and jobs[job].days
        ],
    )


def _verdicts(jobs: dict[str, History]) -> list[Any]:
    """The funnel speaks for the tiers that it ran, unless one has run again since."""
    funnel = jobs["funnel"].latest("verdicts") if "funnel" in jobs else []
    covered = {verdict.tier for verdict in funnel}
    return funnel + [
        verdict
        for job, each in jobs.items()
        if job != "funnel" and "verdicts" in TABLES[job] and each.days
        if job not in covered or each.days[-1] > jobs["funnel"].days[-1]
        for verdict in each.latest("verdicts")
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
