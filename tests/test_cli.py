import pytest

from recevalspark.cli import main
from tests.support import POPULAR, at, events, march

GATE = '[[gates]]\nmetric = "hr@2"\nmin = 0.99\nmin_n = 1\n'


def test_a_run_prints_its_table_what_it_dropped_and_where_it_wrote(project, capsys):
    project.log([(1, 1, at(1)), (1, 1, at(2)), (2, 2, at(2)), (None, 1, at(2)), (1, 1, at(3))])
    config = project.config(POPULAR.replace("models.popular", 'models."[bold]最好"'))
    assert main(["replay", "--config", config]) == 0
    printed = capsys.readouterr()
    assert "hr@2 [bold]最好 0.5000 0.0945 to 0.9055 2" in " ".join(printed.out.split())
    assert "interactions: 1 rows without user" in printed.out
    assert f"Tables: {project.root}/out/replay" in printed.out
    assert "replay: scoring 2026-03-02\n" in printed.err and "\x1b" not in printed.err


@pytest.mark.parametrize(
    ("arguments", "code", "message"),
    [
        (["replay", "--date", "2026-03-06"], 3, "assume_complete"),
        (["replay", "--date", "6/3/2026"], 2, "YYYY-MM-DD"),
        (["replay", "--start", "0226-03-01", "--end", "2026-03-02"], 2, "Check the years"),
        (["replay", "--start", "2026-03-01"], 2, "both --start and --end"),
        (["replay", "--set", "interactions.path=nowhere"], 2, "no data at"),
        (["offline"], 2, "offline needs [split]"),
        (["check", "--set", "ranking.metrics=['ndcg@0']"], 2, "from 1 up"),
        (["gate"], 3, "Nothing is published"),
        (["gate", "--date", ""], 2, "YYYY-MM-DD"),
        (["gate", "--set", "output=nosuchfs://bucket/out"], 2, "connector"),
        (["report"], 2, "Nothing is published"),
    ],
)
def test_a_failure_is_an_exit_code_and_a_short_message(project, capsys, arguments, code, message):
    project.log()
    assert main([*arguments, "--config", project.config(POPULAR)]) == code
    error = capsys.readouterr().err
    assert message in error.splitlines()[-1] and "Traceback" not in error


def test_an_old_cluster_is_refused_before_anything_is_written(project, capsys, monkeypatch, spark):
    project.log()
    monkeypatch.setattr(type(spark), "version", property(lambda _: "3.5.6-amzn-1"))
    assert main(["replay", "--config", project.config(POPULAR)]) == 2
    assert "Spark 4.0 or later, and this is 3.5.6-amzn-1" in capsys.readouterr().err
    assert not (project.root / "out").exists()


def test_a_failed_gate_publishes_and_can_be_deferred(project, capsys):
    project.log()
    night = ["--config", project.config(POPULAR + GATE), "--date", march(4)]
    assert main(["replay", *night]) == 4
    assert [row["status"] for row in project.table("replay", "verdicts")] == ["fail"]
    assert main(["replay", *night, "--defer-gates"]) == 0
    capsys.readouterr()
    assert main(["gate", *night]) == 4
    assert "min is 0.99" in capsys.readouterr().out
    assert main(["gate", *night[:2], "--date", march(5), "--job", "replay"]) == 3
    assert main(["gate", *night, "--set", "name=cart"]) == 2
    assert "those of 'nightly'" in capsys.readouterr().err
    assert main(["report", *night, "--to", "nosuchfs://bucket/report.html"]) == 2

    runs = project.root / f"out/replay/runs/day={march(4)}/data.parquet"
    content = runs.read_bytes()
    runs.write_bytes(content[:-300] + b"\xff" * 292 + content[-8:])
    assert main(["gate", *night]) == 3
    assert main(["replay", *night]) == main(["gate", *night]) == 4


def test_the_demo_overwrites_no_data_of_the_users(project, capsys):
    own = project.text("data/interactions.parquet", "mine")
    assert main(["demo", "--folder", "."]) == 2
    assert own.read_text() == "mine" and "empty --folder" in capsys.readouterr().err


def test_an_old_funnel_does_not_hide_last_nights_regression(project):
    project.log()
    config = ["--config", project.config(POPULAR + GATE)]
    passing = [
        "--set",
        "gates=[]",
        "--set",
        "ranking.baseline=popular",
        "--set",
        "funnel.replay_days=1",
    ]
    assert main(["funnel", *config, *passing, "--date", march(3)]) == main(["gate", *config]) == 0
    for day in (3, 4):
        assert main(["replay", *config, "--date", march(day)]) == main(["gate", *config]) == 4


def test_a_fall_is_judged_against_published_days_and_the_days_of_the_batch(project):
    project.log([(u, 1 if day < 5 else 100 + u, at(day)) for day in range(1, 7) for u in range(40)])
    config = ["--config", project.config(POPULAR + '[[gates]]\nmetric = "hr@2"\nmax_fall = 0.1')]
    assert main(["replay", *config, "--start", march(3), "--end", march(4)]) == 0
    assert main(["replay", *config, "--date", march(5)]) == 4
    assert [
        row["status"] for row in project.table("replay", "verdicts", columns="day, status")
    ] == ["waiting", "pass", "fail"]
    assert main(["gate", *config, "--date", march(4)]) == 0


def test_secrets_reach_no_log_table_or_report(project, capsys):
    project.log(events())
    config = [
        "--config",
        project.config(POPULAR),
        "--set",
        "interactions.options.password=hunter22",
    ]
    assert main(["replay", *config]) == main(["report", *config]) == 0
    assert (
        main(["replay", *config, "--set", "interactions.path=nosuchfs://id:hunter22@bucket/log"])
        == 2
    )
    assert main(["replay", *config, "--set", "output=nosuchfs://id:hunter22@bucket/out"]) == 2
    written = (
        str(project.table("replay", "runs", columns="config"))
        + (project.root / "out/report.html").read_text()
    )
    assert "hunter22" not in written + "".join(capsys.readouterr())
