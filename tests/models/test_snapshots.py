import random

import pytest

import recevalspark as rs
from recevalspark.models import snapshots
from recevalspark.pipelines import context
from recevalspark.sources.events import EventLog
from tests.support import POPULAR, at, events, march

SNAPSHOTS = POPULAR.replace(
    'popular]\nkind = "popular"', 'logged]\nkind = "snapshots"\npath = "lists"'
)


@pytest.fixture
def parsed(monkeypatch):
    """The name of each input, as often as it is read."""
    names = []
    monkeypatch.setattr(context, "EventLog", lambda *x: names.append(x[0].name) or EventLog(*x))
    return names


def hits(project):
    rows = project.table("replay", "per_user")
    return [(row["day"].day, row["model"], row["user_id"], row["hr_at_2"]) for row in rows]


def test_the_latest_list_made_by_the_start_of_the_day_counts(project):
    project.log([(user, "b", at(2, 10)) for user in (1, 2, 3, 4)] + [(1, "b", at(3))])
    made = [(1, "a", at(2, 2)), (1, "b", at(2, 14)), (2, "a", at(1, 20)), (2, "b", at(2, 3))]
    made += [(3, "b", at(1, 2.9)), (4, "b", at(1, 3))]
    made = [(*row, "early") for row in made] + [(user, "a", at(2, 1), "late") for user in (4, None)]
    project.parquet(
        "lists/a.parquet", "user_id item_id generated_at model score", [(*row, 1.0) for row in made]
    )
    project.run("replay", SNAPSHOTS, march(2), set=['day_starts_at="03:00"'])
    assert [row[2:] for row in hits(project) if row[1] == "early"] == [
        ("1", 0),
        ("2", 1),
        ("3", 0),
        ("4", 1),
    ]
    assert project.quality("replay", "late")["rows_without_user"] == 1


@pytest.mark.parametrize("few_lists", [0, 1000])
def test_lists_serve_until_they_expire_or_are_replaced(project, monkeypatch, parsed, few_lists):
    """Each list holds its hour alone, and each user clicks the one that should serve them."""
    monkeypatch.setattr(snapshots, "_FEW_LISTS", few_lists)
    rng, users, days = random.Random(3), range(40), range(4, 10)
    made = {user: rng.sample(range(0, 10 * 24, 6), rng.randrange(6)) for user in users}

    def serving(user, day):
        start = (day - 1) * 24
        return max((hour for hour in made[user] if start - 3 * 24 <= hour <= start), default=-1)

    project.log([(user, serving(user, day), at(day)) for user in users for day in days])
    rows = [f"{user},{hour},0.5,{at(1, hour)}" for user in users for hour in made[user]]
    project.text("lists/a.csv", "\n".join(["user_id,item_id,score,generated_at", *rows]))
    keys = 'format = "csv"\nmax_age_days = 3'
    overrides = ["replay.batch_days=3", "interactions.assume_complete=true"]
    project.run("replay", SNAPSHOTS + keys, start=march(4), end=march(9), set=overrides)
    found = project.table("replay", "per_user", columns="day, user_id, list_length, first_hit")
    assert {(row["day"].day, int(row["user_id"])): [*row.values()][2:] for row in found} == {
        (day, user): [0, None] if serving(user, day) < 0 else [1, 1]
        for user in users
        for day in days
    }
    assert parsed.count("models.logged") == 1


def test_daily_snapshots_by_model_with_an_offset_and_a_fallback(project):
    project.log(
        [(1, "p", at(1)), (1, "a", at(2)), (2, "p", at(2)), (1, "b", at(3)), (1, "b", at(4))]
    )
    project.text("lists/ds=20260301/a.csv", 'uid,model,recs\n1,m1,"[""a""]"\n1,m2,"[\'x\']"\n')
    project.text("lists/ds=20260302/a.csv", 'uid,model,recs\n1,m1,"[""a""]"\n1,m2,"[\'b\']"\n')
    keys = 'format = "csv"\ncolumns = { user_id = "uid", items = "recs", day = "ds" }\nday_offset = 1\nfallback = "popular"'
    project.run("replay", SNAPSHOTS + keys, start=march(2), end=march(3))
    assert sorted(hits(project)) == [
        (2, "m1", "1", 1), (2, "m1", "2", 1), (2, "m2", "1", 0), (2, "m2", "2", 1), (3, "m1", "1", 0), (3, "m2", "1", 1),
    ]  # fmt: skip
    counts = project.table(
        "replay", "quality", "subject = 'm1' AND \"check\" = 'users_with_fallback'"
    )
    assert [row["count"] for row in counts] == [1, 0]


def test_batches_share_one_reading_of_each_table(project, parsed):
    """The list of a day outside the run is broken, and is not looked at."""
    project.log([(1, 3, at(day)) for day in range(1, 6)])
    project.text(
        "lists/a.csv",
        f"user_id,item_id,rank,day\n1,1,x,{march(1)}\n"
        + "".join(f"1,{day},1,{march(day)}\n" for day in (2, 3, 4)),
    )
    project.parquet("users.parquet", "user_id shop", [(1, "x")])
    project.parquet("items.parquet", "item_id categories", [(3, ["x"])])
    keys = ["users.path=users.parquet", "items.path=items.parquet", "replay.batch_days=2"]
    keys += ["ranking.segments=['shop']", "ranking.metrics=['hr@2', 'diversity@2']"]
    project.run("replay", SNAPSHOTS + 'format = "csv"', start=march(2), end=march(4), set=keys)
    assert [row[-1] for row in hits(project)] == [0, 1, 0]
    assert sorted(parsed) == ["interactions", "items", "models.logged", "users"]


def test_a_day_with_truth_and_no_list_at_all_is_not_ready(project):
    project.log(events())
    project.parquet("lists/a.parquet", "user_id items day", [(1, [1], at(3).date())])
    with pytest.raises(rs.NotReady, match="'logged' has no list for 2026-03-04"):
        project.run("replay", SNAPSHOTS, start=march(3), end=march(4))
    assert not list((project.root / "out").iterdir())

    made = [(1, [1], march(3), "a"), (1, [1], march(3), "b"), (1, [1], march(4), "a")]
    project.parquet("lists/a.parquet", "user_id items day model", made)
    with pytest.raises(rs.NotReady, match="'b' has no list for 2026-03-04"):
        project.run("replay", SNAPSHOTS, march(4))


def test_partitioned_lists_must_be_dated(project):
    project.log(events())
    project.parquet("lists/ds=2026-03-03/a.parquet", "user_id items", [(1, [1])])
    with pytest.raises(rs.InputError, match=r'columns\.day = "ds"'):
        project.run("replay", SNAPSHOTS + 'partition = { column = "ds" }', march(3))
