"""Prints a job's progress and outcome. Users' names are printed as text, never as markup."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from recevalspark.pipelines.context import Outcome
from recevalspark.records import EVERYBODY, PASS, Effect, Score
from recevalspark.report.text import interval, notes, number, percent

_COLOURS = {"pass": "green", "fail": "red", "FAILED": "red", "undecided": "yellow"}
_LOG_WIDTH = 160


def _console(stderr: bool = False) -> Console:
    plain = {"markup": False, "highlight": False, "emoji": False, "stderr": stderr}
    console = Console(**plain)  # type: ignore[arg-type]
    return console if console.is_terminal else Console(width=_LOG_WIDTH, **plain)  # type: ignore[arg-type]


@contextmanager
def progress() -> Iterator[Callable[[str], None]]:
    """A spinner on a terminal, and a line for each step in a log."""
    console = _console(stderr=True)
    if not console.is_terminal:
        yield lambda step: console.print(time.strftime("%H:%M:%S"), step)
        return
    with console.status("") as status:
        yield lambda step: status.update(Text(step))


def show(outcome: Outcome) -> None:
    console = _console()
    for tier in outcome.tiers:
        _show_results(console, tier)
    _show_results(console, outcome)
    passed = sum(verdict.status == PASS for verdict in outcome.verdicts)
    brief = len(outcome.days) > 1 and outcome.job != "offline"
    verdicts = [v for v in outcome.verdicts if not brief or v.status != PASS]
    _table(console, ["tier", "model", "verdict", "evidence"], (vars(v).values() for v in verdicts))
    if brief and passed:
        console.print(f"{passed:,} gate checks passed.")
    for step in outcome.advice:
        console.print(step, style="bold")
    console.print(f"Tables: {outcome.location}", soft_wrap=True)


def _show_results(console: Console, outcome: Outcome) -> None:
    console.print(f"\n{outcome.job}, {outcome.days}", style="bold")
    _scores(console, outcome.scores)
    _effects(console, outcome.effects)
    checks = (
        (c.subject, c.check, "ok" if c.passed else "FAILED", c.detail) for c in outcome.checks
    )
    _table(console, ["subject", "check", "result", "detail"], checks)
    for line in notes(outcome.counts):
        console.print(line, style="dim")


def _scores(console: Console, scores: Sequence[Score]) -> None:
    overall = [score for score in scores if score.segment == EVERYBODY]
    metrics = list(dict.fromkeys(score.metric for score in overall))
    compared = any(score.baseline for score in overall)
    header = ["metric", "model", "value", "95% interval", "n", *["lift", "p"] * compared]
    rows = [
        [s.metric, s.model, number(s.value), interval(s.ci_low, s.ci_high), f"{s.n:,}"]
        + [percent(s.lift), number(s.p_adjusted, "p")] * compared
        for s in sorted(overall, key=lambda score: metrics.index(score.metric))
    ]
    _table(console, header, rows)
    if segments := len({score.segment for score in scores} - {EVERYBODY}):
        console.print(f"{segments:,} segments are in the metrics table.", style="dim")


def _effects(console: Console, effects: Sequence[Effect]) -> None:
    header = ["metric", "arm", "value", "control", "lift", "always-valid", "fixed p", "n"]
    rows = (
        [
            *(e.metric, e.arm, number(e.value), number(e.control_value), percent(e.lift)),
            interval(e.seq_lift_low, e.seq_lift_high, percent),
            number(e.p_adjusted, "p"),
            f"{e.n:,}",
        ]
        for e in effects
        if e.segment == EVERYBODY
    )
    _table(console, header, rows)


def _table(console: Console, header: Sequence[str], rows: Iterable[Iterable[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in header:
        is_number = name in ("value", "control", "n", "lift", "p", "fixed p")
        table.add_column(name, justify="right" if is_number else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(cell, style=_COLOURS.get(cell, "")) for cell in row))
    if table.row_count:
        console.print(table)
