"""`interleaving`: credit clicks to the teams of blended lists, and see which one users prefer."""

from datetime import date

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from recevalspark import limits
from recevalspark.config.online import Interleaving
from recevalspark.errors import InputError, suggestion
from recevalspark.online.decisions import Rules
from recevalspark.online.interleaving import PREFERENCE, compare_teams, with_clicks
from recevalspark.online.outcomes import Windows
from recevalspark.pipelines import experiments
from recevalspark.pipelines.context import Outcome, Run, counts_of
from recevalspark.records import Count
from recevalspark.sources.events import EventLog

_NO_TEAM = ("", "None", "null", "NULL")


def interleaving(run: Run) -> Outcome:
    settings = run.config.interleaving
    assert settings
    with run.step("reading"):
        shown = _impressions(run, settings)
        day = last = run.request.day or run.calendar.today()
        if shown.dated:
            day, last = experiments.last_day(run, settings, shown)
        run.publisher.claim([day])
        slots, counts = _credited(run, settings, shown, last)

    with run.step("comparing"):
        control = run.config.control(settings)
        windows = Windows(run.calendar, last, settings.window_days) if shown.dated else None
        found = compare_teams(
            slots, control, _candidates(run, shown, control), windows, settings.design
        )

    is_final = not shown.dated or last == settings.end
    rules = Rules(run.job, PREFERENCE, settings.alpha, settings.min_users, is_final)
    verdicts = rules.verdicts(found.effects, found.checks)
    return experiments.publish(
        run, day, found.effects, found.checks, counts + found.counts, verdicts
    )


def _impressions(run: Run, settings: Interleaving) -> EventLog:
    days = experiments.days_to_read(run, settings)
    source = run.input("interleaving.impressions", settings.impressions, days)
    clock = source.first_of("timestamp")
    required = ["user_id", "request_id", "team", "rank", *["item_id"] * bool(settings.clicks)]
    label = settings.credit or settings.impressions.columns.get("label", "label")
    rows = source.read(required, ["timestamp"], {} if settings.clicks else {"credit": label})
    log = run.log(source, rows, ["user_id", "request_id", "rank"], clock)
    log.require_rows()
    return log


def _credited(
    run: Run, settings: Interleaving, shown: EventLog, last: date
) -> tuple[DataFrame, list[Count]]:
    days = experiments.since_start(settings, last)
    slots, counts = shown.rows(days), counts_of(shown.source.name, shown.counts(days))
    if not settings.clicks:
        return slots, counts
    source = run.input(
        "interleaving.clicks", settings.clicks, experiments.days_to_read(run, settings)
    )
    rows = source.read(["request_id", "item_id"], ["timestamp"], {"credit": settings.credit or "1"})
    clicks = run.log(
        source,
        rows,
        ["request_id", "item_id"],
        source.first_of("timestamp") if shown.dated else None,
    )
    if clicks.dated:
        experiments.require_whole(settings, clicks, last)
    slots, strays = with_clicks(
        slots.drop("credit"), clicks.rows(days), each_once=not settings.credit
    )
    tally = clicks.counts(days) | {"rows_without_impression": strays.count()}
    return slots, counts + counts_of(source.name, tally)


def _candidates(run: Run, shown: EventLog, control: str) -> list[str]:
    named = shown.rows().where(~F.col("team").isin(*_NO_TEAM))
    teams = sorted(row.team for row in named.select("team").distinct().take(limits.MODELS + 1))
    limits.check("Teams", len(teams), limits.MODELS, "Check the team column.")
    if control not in teams:
        raise InputError(
            f"No slot belongs to the team {control!r}. Set interleaving.control. "
            + suggestion(control, teams)
        )
    only = run.request.only_models
    candidates = [team for team in only or teams if team != control]
    if not candidates:
        raise InputError(f"Every credited slot belongs to {control!r}. Check the team column.")
    return candidates
