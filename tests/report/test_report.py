import os
import re
import shutil
import subprocess
from datetime import UTC, date, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from recevalspark.records import RunRecord, Score, Verdict
from recevalspark.report.movement import movement
from recevalspark.report.page import render
from recevalspark.sources.days import Span
from recevalspark.store.files import LocalFiles
from recevalspark.store.published import Published
from recevalspark.store.tables import FILE_NAME, SMALL_TABLES, TABLES

MARKUP = "<b id=injected>'</script><script>document.title='x'</script>"


def period(*segments):
    """Each segment as (users, users without a list, mean over those with one)."""
    return [
        Score("day", "m", f"s={i}", "hr@1", mean * (n - lost) / n, n=n, n_unserved=lost)
        for i, (n, lost, mean) in enumerate(segments)
    ]


@pytest.mark.parametrize(
    ("after", "parts"),
    [
        ([(100, 50, 0.2), (100, 50, 0.6)], (-0.2, 0, 0)),
        ([(50, 0, 0.2), (150, 0, 0.6)], (0, 0.1, 0)),
        ([(100, 0, 0.3), (100, 0, 0.6)], (0, 0, 0.05)),
    ],
)
def test_each_cause_of_a_move_is_named_alone(after, parts):
    moved = movement(period((100, 0, 0.2), (100, 0, 0.6)), period(*after))
    assert (moved.unserved, moved.mix, moved.within) == approx(parts)


SEGMENTS = st.lists(
    st.tuples(st.integers(5, 99), st.integers(0, 5), st.floats(0, 1)), min_size=1, max_size=3
)


@given(SEGMENTS, SEGMENTS)
def test_the_parts_add_up(before, after):
    moved = movement(period(*before), period(*after))
    assert moved.unserved + moved.mix + moved.within == approx(moved.after - moved.before, abs=1e-9)


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    """A year of replay with one day missing, one unfinished, a config change and a hostile name."""
    published = Published(f"file:{tmp_path_factory.mktemp('year')}", LocalFiles())
    for index in {*range(365)} - {100}:
        day = date(2026, 1, 1) + timedelta(index)
        scores = [
            Score(
                str(day),
                model,
                segment,
                f"ndcg@{k}",
                0.3,
                0.2,
                0.4,
                99,
                0,
                diff=0.1,
                diff_low=0,
                diff_high=0.2,
            )
            for model in ("base", MARKUP)
            for segment in ("all", f"{MARKUP}=1")
            for k in (5, 10)
        ]
        run = RunRecord(
            "n", "replay", "{}", str(index > 200), 1, "", "", "", datetime.now(UTC), 0, "{}", False
        )
        rows = {
            "metrics": scores,
            "comparisons": scores[4:],
            "runs": [run],
            "verdicts": [Verdict("replay", MARKUP, "pass", MARKUP)],
        }
        for table in {*TABLES["replay"]} & {*SMALL_TABLES}:
            data = SMALL_TABLES[table].encode(rows.get(table, []), table if index == 50 else "run")
            published.files.write(f"{published.folder('replay', table, day)}/{FILE_NAME}", data)
    return published


@pytest.fixture(scope="module")
def year(published):
    return render(published, "nightly")


def words(page):
    return " ".join(re.sub("<[^>]+>", " ", page[: page.index("<script>")]).split())


def test_days_that_were_asked_for_and_never_run_are_named(published):
    text = words(render(published, "nightly", Span(date(2026, 12, 31), date(2027, 1, 2))))
    assert "not run 2027-01-01, 2027-01-02" in text and "ndcg@5 base 0.3000" in text


def test_the_page_shows_only_what_ran_and_what_is_missing(year):
    text = words(year)
    assert "unfinished 2026-02-20" in text and "not run 2026-04-11" in text
    assert "The config changed on 2026-07-21" in text
    assert "Experiments" not in text and "Curves" not in text
    assert MARKUP not in year and len(year) < 6_000_000


@pytest.mark.system
def test_chromium_draws_every_figure_offline_and_names_stay_text(year, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    (tmp_path / "report.html").write_text(year, encoding="utf-8")
    flags = "headless disable-gpu no-first-run disable-background-networking disable-component-update disable-sync dump-dom"
    flags += " virtual-time-budget=20000 window-size=1200,3000" + " no-sandbox" * (
        os.geteuid() == 0
    )
    command = [
        chromium,
        *(f"--{flag}" for flag in flags.split()),
        f"--user-data-dir={tmp_path}/profile",
    ]
    page = subprocess.run(
        [*command, (tmp_path / "report.html").as_uri()], capture_output=True, text=True, timeout=120
    ).stdout
    body = page[: page.index("</main>")]
    assert "<title>nightly: recevalspark report</title>" in body
    assert body.count('js-plotly-plot"') == body.count("data-figure=") == 4
    assert 'id="injected"' not in body and not re.search(r'(src|href)="https?:', body)
    assert re.search(r'class="legendtext"[^>]*>&lt;b id=injected&gt;', body)
