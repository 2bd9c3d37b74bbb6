from recevalspark.cli import main
from tests.support import at, march

FUNNEL = """
[interactions]
path = "log.parquet"
[ranking]
metrics = ["hr@1"]
baseline = "old"
[models.logged]
kind = "snapshots"
path = "lists.parquet"
[split]
train_days = 1
test_days = 1
[replay]
[funnel]
replay_days = 3
[[gates]]
metric = "hr@1"
max_loss = 0
models = ["good", "bad", "fading"]
[interleaving]
impressions = { path = "shown.parquet" }
[abtest]
arms = { old = 1, good = 1, fading = 1 }
users = { path = "users.parquet" }
metrics.spend = { kind = "sum", value = "spend" }
"""


def test_a_failed_candidate_goes_no_further_and_a_tier_without_traffic_waits(project, capsys):
    project.log([(user, 1, at(day)) for day in range(1, 6) for user in range(60)])
    served = {
        "old": lambda u, d: u % 2,
        "good": lambda u, d: 1,
        "bad": lambda u, d: 0,
        "fading": lambda u, d: d == 4,
    }
    lists = [
        (m, u, march(d), [int(item(u, d))])
        for m, item in served.items()
        for u in range(60)
        for d in (2, 3, 4)
    ]
    project.parquet("lists.parquet", "model user_id day items", lists)
    project.parquet(
        "users.parquet",
        "arm spend",
        [(a, u % 5 + (a == "good")) for a in ("old", "good", "fading") for u in range(200)],
    )
    config = ["--config", project.config(FUNNEL)]
    assert main(["funnel", *config]) == main(["gate", *config]) == 4
    assert {(row["tier"], row["model"]): row["status"] for row in project.table("funnel", "verdicts")} == {
        ("offline", "good"): "pass", ("offline", "fading"): "pass", ("offline", "bad"): "fail",
        ("replay", "good"): "pass", ("replay", "fading"): "fail",
        ("interleaving", "good"): "waiting", ("abtest", "good"): "pass",
    }  # fmt: skip
    assert {row["model"] for row in project.table("replay", "metrics")} == {"old", "good", "fading"}
    assert {row["arm"] for row in project.table("abtest", "effects")} == {"good"}
    printed = capsys.readouterr().out
    assert (
        "Keep good: interleaving is waiting" in printed
        and "Drop fading: it failed replay." in printed
    )
    keys = ["gates=[{metric='hr@1', min=0, models=['god', 'bad']}]", "funnel.candidates=['good']"]
    misspelt = project.run("funnel", FUNNEL, set=keys)
    assert {(v.status, v.evidence) for v in misspelt.verdicts} == {
        ("fail", "hr@1 is missing or null")
    }


def test_the_demos_truly_best_model_wins(project, capsys):
    assert main(["demo", "--users", "3000"]) == 0
    assert "Ship two_tower: it passed every tier.\nDrop lite" in capsys.readouterr().out
    page = (project.root / "recevalspark-demo/out/report.html").read_text()
    sections = ("data", "verdicts", "metrics", "differences", "movements", "curves", "experiments")
    places = [page.index(f'<section id="{name}">') for name in sections]
    assert places == sorted(places) and "Ship two_tower" in page
    config = ["--config", "recevalspark-demo/demo.toml"]
    assert main(["abtest", *config, "--defer-gates"]) == main(["report", *config]) == 0
    page = (project.root / "recevalspark-demo/out/report.html").read_text()
    assert "Ship two_tower" not in page and page.count("<tr><td>abtest</td><td class") == 1
