"""Which team of a blended list users prefer. Each user has one vote, however much they click."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt

from pyspark.sql import Column, DataFrame, Row, Window
from pyspark.sql import functions as F

from recevalspark.frames import count_if
from recevalspark.metrics.moments import moment_columns, read_moments
from recevalspark.metrics.slots import probably_among
from recevalspark.online.assignment import ALARM
from recevalspark.online.outcomes import Windows
from recevalspark.records import Check, Count, Effect
from recevalspark.sources.days import DAY_MICROS
from recevalspark.sources.ids import aligner
from recevalspark.stats.effects import Design, Errors, adjust, describe
from recevalspark.stats.inference import chi_square_p, sign_test, wilson_interval

PREFERENCE = "preference"

_SLOT = ["request_id", "item_id"]
_SUMS = ("clicks", "slots", "base_clicks", "base_slots")
_COUNTS = ("users", "users_pending", "wins", "losses", "ties", "requests_after_window")


@dataclass(frozen=True)
class Preferences:
    effects: list[Effect]
    checks: list[Check]
    counts: list[Count]


def with_clicks(
    slots: DataFrame, clicks: DataFrame, each_once: bool
) -> tuple[DataFrame, DataFrame]:
    """The slots with their `credit`, and the clicks that belong to no slot."""
    align = aligner([slots, clicks])
    slots, clicks = align(slots), align(clicks)
    credit = F.max("credit") if each_once else F.sum("credit")
    credits = clicks.groupBy(_SLOT).agg(credit.alias("credit"))
    strays = clicks.join(probably_among(slots, clicks.select(_SLOT), _SLOT), _SLOT, "left_anti")
    return slots.join(credits, _SLOT, "left"), strays


def compare_teams(
    slots: DataFrame,
    baseline: str,
    candidates: Sequence[str],
    windows: Windows | None,
    design: Design,
) -> Preferences:
    """`slots` have `user_id`, `request_id`, `team`, `rank`, `credit` and maybe `timestamp`."""
    rows = {
        row.team: row for row in _totals(_votes(slots, baseline, candidates, windows)).collect()
    }
    preferences = [_preference(team, baseline, rows.get(team), design) for team in candidates]
    rates = [_click_rate(team, baseline, rows.get(team), design) for team in candidates]
    adjust(preferences)
    adjust(rates)
    checks = [_top_position(row) for team in candidates if (row := rows.get(team))]
    counts = [
        Count(None, team, name, rows[team][name] if team in rows else 0)
        for team in candidates
        for name in _COUNTS
    ]
    return Preferences(preferences + rates, checks, counts)


def _votes(
    slots: DataFrame, baseline: str, candidates: Sequence[str], windows: Windows | None
) -> DataFrame:
    """For each user and candidate, sums over the requests in which both teams had a slot."""
    credit = F.coalesce(F.nanvl("credit", F.lit(None)), F.lit(0.0))

    def side(team: str) -> Column:
        own = F.col("team") == team
        return F.struct(
            F.lit(team).alias("team"),
            F.count_if(own).alias("slots"),
            F.count_if(own & (credit > 0)).alias("clicks"),
            F.sum(F.when(own, credit)).alias("credit"),
            F.min(F.when(own, F.col("rank"))).alias("top"),
        )

    time = F.min("timestamp") if windows else F.lit(None)
    requests = slots.groupBy("user_id", "request_id").agg(
        time.alias("time"),
        side(baseline).alias("base"),
        F.array(*map(side, candidates)).alias("all"),
    )
    duels = requests.select("user_id", "time", "base", F.inline("all"))
    duels = duels.where("slots > 0 AND base.slots > 0")
    closed = inside = F.lit(True)
    if windows:
        first = F.min("time").over(Window.partitionBy("user_id", "team"))
        closed = windows.is_closed(first, windows.window_days)
        inside = F.unix_micros("time") - F.unix_micros(first) < windows.window_days * DAY_MICROS

    def total(sql: str) -> Column:
        return F.expr(f"sum({sql}) FILTER (WHERE inside)")

    return (
        duels.withColumns({"closed": closed, "inside": inside})
        .groupBy("user_id", "team", "closed")
        .agg(
            (total("credit") - total("base.credit")).alias("lead"),
            total("signum(base.top - top)").alias("tops"),
            *(total(name.replace("_", ".")).alias(name) for name in _SUMS),
            F.expr("count_if(NOT inside) AS requests_after_window"),
        )
    )


def _totals(votes: DataFrame) -> DataFrame:
    closed, lead = F.col("closed"), F.round("lead", 9)
    counted = votes.withColumns({name: F.when(closed, F.col(name)) for name in _SUMS})
    return counted.groupBy("team").agg(
        *count_if(
            users=F.lit(True),
            users_pending=~closed,
            wins=closed & (lead > 0),
            losses=closed & (lead < 0),
            ties=closed & (lead == 0),
        ),
        F.expr("sum(requests_after_window) AS requests_after_window"),
        F.expr("sum(tops) AS tops"),
        F.expr("sum(tops * tops) AS tops_squared"),
        *moment_columns(_SUMS),
    )


def _preference(team: str, baseline: str, row: Row | None, design: Design) -> Effect:
    """The candidate's share of the users who preferred either team. A fair coin gives 0.5."""
    n = row.wins + row.losses if row else 0
    effect = Effect(PREFERENCE, team, baseline, n=n, control_n=n)
    if row and n:
        effect.value, effect.control_value = row.wins / n, 0.5
        # A vote's deviation is at most 0.5, so the sequence holds at any n.
        error = 0.5 / sqrt(n)
        describe(effect, Errors(error, error, control=0), n, n, design)
        low, high = wilson_interval(row.wins / n, n, design.alpha)
        effect.ci_low, effect.ci_high = low - 0.5, high - 0.5
        effect.lift_low, effect.lift_high = 2 * low - 1, 2 * high - 1
        effect.p_value = sign_test(row.wins, row.losses)
    return effect


def _click_rate(team: str, baseline: str, row: Row | None, design: Design) -> Effect:
    """Clicks over credited slots for both teams, paired by user."""
    n = row.users - row.users_pending if row else 0
    effect = Effect("ctr", team, baseline, n=n, control_n=n)
    if row and n:
        moments = read_moments(row)
        own, base = moments.ratio(0, 1), moments.ratio(2, 3)
        assert own and base
        effect.value, effect.control_value = own.value, base.value
        spread = moments.error(own - base.scaled(own.value / base.value)) if base.value else 0
        errors = Errors(moments.error(own - base), spread, moments.error(base))
        describe(effect, errors, n - 1, n, design)
    return effect


def _top_position(row: Row) -> Check:
    """Whether either team stood higher more often than chance, with errors clustered by user."""
    statistic = row.tops**2 / row.tops_squared if row.tops_squared else 0.0
    p = chi_square_p(statistic, 1)
    side = "higher" if row.tops >= 0 else "lower"
    detail = f"stood {side} than the baseline in {abs(row.tops):,.0f} more requests than not"
    return Check(row.team, "top_position", statistic, p, p >= ALARM, detail)
