"""The publisher's promises, with a failure at each of its steps."""

import errno
import itertools
import shutil
import threading
from datetime import UTC, date, datetime
from pathlib import Path

import duckdb
import pyarrow.dataset as ds
import pytest

import recevalspark as rs
from recevalspark.errors import RecevalError
from recevalspark.records import RunRecord, Score
from recevalspark.store import staging
from recevalspark.store.files import LocalFiles
from recevalspark.store.published import Published
from recevalspark.store.publisher import Publisher
from recevalspark.store.tables import FORMAT_VERSION, SMALL_TABLES, TABLES
from tests.support import POPULAR, march

ONE, TWO = date(2026, 3, 1), date(2026, 3, 2)


class Killed(BaseException):
    pass


class Failing(LocalFiles):
    """Fails its nth change. A kill fails every later one too, so that nothing can be tidied."""

    def __init__(self, step, error):
        self.steps, self.step, self.error = itertools.count(), step, error

    def _count(self):
        now = next(self.steps)
        if now == self.step or (now > self.step and isinstance(self.error, Killed)):
            raise self.error

    def write(self, *arguments):
        self._count()
        super().write(*arguments)

    def move(self, *arguments):
        self._count()
        super().move(*arguments)

    def delete(self, *arguments):
        self._count()
        super().delete(*arguments)


def publish(root, label, days=(ONE,), files=None, name="nightly", version=FORMAT_VERSION):
    """A run whose rows all carry the label. Its large table is two files, written without Spark."""
    record = RunRecord(
        name, "replay", "{}", "", version, "", "", "", datetime.now(UTC), 0, "{}", False
    )
    scores = [Score("fold", label, "all", "hr@1")]
    with Publisher(Published(f"file:{root}", files or LocalFiles()), "replay", name) as publisher:
        for day, part in itertools.product(days, "ab"):
            data = SMALL_TABLES["metrics"].encode(scores, publisher.run_id)
            LocalFiles().write(
                publisher._new(f"per_user/day={day}/part-{label}{part}.parquet"), data
            )
        publisher.commit({day: {"metrics": scores, "runs": [record]} for day in days})


def labels(root, table, day=ONE):
    folder = root / "replay" / table / f"day={day}"
    if not folder.exists():
        return []
    found = ds.dataset(list(folder.glob("*.parquet"))).to_table()["model"].to_pylist()
    everything = f"read_parquet('{folder.parent}/**/*.parquet', hive_partitioning = true)"
    assert found == [
        row[0]
        for row in duckdb.sql(f"SELECT model FROM {everything} WHERE day = '{day}'").fetchall()
    ]
    return found


def listing(root):
    return sorted(str(path.relative_to(root)) for path in root.rglob("*"))


@pytest.mark.parametrize("error", [Killed(), OSError(errno.ENOSPC, "No space left on device")])
def test_a_failure_at_any_step_leaves_old_or_new_and_a_rerun_mends_it(tmp_path, monkeypatch, error):
    publish(tmp_path / "start", "old", (ONE, TWO))
    (tmp_path / f"start/replay/per_user/day={ONE}/_notes.txt").write_text("not ours")
    clean = shutil.copytree(tmp_path / "start", tmp_path / "clean")
    publish(clean, "end")
    for step in itertools.count():
        root = shutil.copytree(tmp_path / "start", tmp_path / str(step))
        files = Failing(step, error)
        try:
            publish(root, "new", files=files)
        except (Killed, RecevalError) as raised:
            assert isinstance(raised, Killed) or "No space left" in str(raised)
        if next(files.steps) <= step:
            break
        metrics, users = labels(root, "metrics"), labels(root, "per_user")
        assert metrics in (["old"], ["new"])
        assert users in (["old"] * 2, ["new"] * 2) or (
            not users and list(root.glob("_staging*/**/part-olda.parquet"))
        )
        if Published(f"file:{root}", LocalFiles()).is_whole("replay", ONE):
            assert users == metrics * 2
        assert labels(root, "per_user", TWO) == ["old"] * 2
        with monkeypatch.context() as patch:
            patch.setattr(staging, "_runs", lambda pid: False)
            publish(root, "end")
        assert listing(root) == listing(clean)
    assert step > 2 * len(TABLES["replay"])


def test_runs_at_once_take_turns(tmp_path):
    work = [(label, (ONE,)) for label in "abcd"] + [("e", (TWO,))]
    threads = [threading.Thread(target=publish, args=(tmp_path, *each)) for each in work]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert labels(tmp_path, "per_user") == labels(tmp_path, "metrics") * 2
    assert Published(f"file:{tmp_path}", LocalFiles()).whole_days("replay") == [ONE, TWO]
    assert [path.name for path in tmp_path.iterdir()] == ["replay"]


def test_a_dead_run_on_another_machine_is_cleared_once_its_lease_is_over(tmp_path, monkeypatch):
    LocalFiles().write(f"file:{tmp_path}/_staging.run.elsewhere.1/alive", b"")
    publish(tmp_path, "a")
    assert len(list(tmp_path.glob("_staging*"))) == 1
    monkeypatch.setattr(staging, "_LEASE_SECONDS", 0)
    publish(tmp_path, "b")
    assert not list(tmp_path.glob("_staging*"))


def test_a_day_belongs_to_the_config_that_published_it(tmp_path):
    publish(tmp_path, "first", name="home")
    with pytest.raises(rs.InputError, match="published by 'home'"):
        publish(tmp_path, "second", name="cart")
    assert labels(tmp_path, "metrics") == ["first"]


def test_a_later_format_is_not_overwritten(tmp_path):
    publish(tmp_path, "later", version=FORMAT_VERSION + 1)
    with pytest.raises(rs.InputError, match="Upgrade recevalspark"):
        publish(tmp_path, "ours")


def test_load_leaves_out_a_half_replaced_day(spark, tmp_path):
    publish(tmp_path / "a", "old", (ONE, TWO))
    publish(tmp_path / "b", "new")
    shutil.copy(*(tmp_path / f"{side}/replay/metrics/day={ONE}/data.parquet" for side in "ba"))
    with pytest.warns(UserWarning, match="unfinished days.*2026-03-01"):
        assert [row.day for row in rs.load(tmp_path / "a", "replay", "per_user").collect()] == [
            TWO
        ] * 2


def test_a_rerun_replaces_its_day_on_a_file_system_that_is_not_local(project):
    project.log()
    output = "output=viewfs://test/data/结果 1"
    project.run(
        "replay", POPULAR, start=march(3), end=march(4), set=[output, "models.m2.kind=random"]
    )
    project.run("replay", POPULAR, march(4), set=[output])
    for table in ("metrics", "per_user"):
        rows = (
            rs.load("viewfs://test/data/结果 1", "replay", table).select("day", "model").distinct()
        )
        assert sorted((row.day.day, row.model) for row in rows.collect()) == [
            (3, "m2"),
            (3, "popular"),
            (4, "popular"),
        ]


def test_an_unwritable_output_is_found_before_any_input_is_read(project):
    project.text("out", "a file, not a folder")
    with pytest.raises(rs.InputError, match="Cannot write to"):
        project.run("replay", POPULAR)


def test_format_1_still_opens_whole(spark):
    fixture = Path(__file__).with_name("format_1")
    published = Published(f"file:{fixture}", LocalFiles())
    for job, tables in TABLES.items():
        [day] = published.whole_days(job)
        for table in tables:
            stored = ds.dataset(fixture / job / table).to_table()
            if table in SMALL_TABLES:
                assert set(stored.schema) <= set(SMALL_TABLES[table].schema)
                assert len(published.rows(job, table, day)) == stored.num_rows
            else:
                assert rs.load(fixture, job, table).count() == stored.num_rows


@pytest.mark.parametrize("days", [[ONE], [ONE, TWO]])
@pytest.mark.parametrize("size", [0, 3])
def test_a_staged_day_holds_only_parts_and_has_its_columns_when_empty(spark, tmp_path, days, size):
    rows = spark.range(size).selectExpr("id", f"DATE '{ONE}' AS day")
    with Publisher(Published(f"file:{tmp_path}", LocalFiles()), "replay", "nightly") as publisher:
        publisher.stage("per_user", rows, days)
        folders = sorted(tmp_path.glob("_staging*/new/per_user/day=*"))
        assert all("part-" in path.name for folder in folders for path in folder.iterdir())
        tables = [ds.dataset(folder).to_table() for folder in folders]
    assert [table.column_names for table in tables] == [["id", "run_id"]] * len(days)
    assert [len(table) for table in tables] == [size, 0][: len(days)]
