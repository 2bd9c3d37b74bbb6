import gzip
from datetime import date, datetime

import duckdb
import pandas as pd
import polars as pl
import pytest

from recevalspark import InputError
from recevalspark.frames import settings
from recevalspark.pipelines.session import job_settings
from recevalspark.sources.casts import KEPT
from recevalspark.sources.days import Calendar
from recevalspark.sources.events import EventLog
from recevalspark.sources.failures import input_failures
from recevalspark.sources.inputs import Input
from recevalspark.sources.spec import Source
from tests.support import frame

HEADER = "user_id,item_id,note,relevance,timestamp\n"
BODY = '17850.0,007,"a, ""b""",1.5,2026-03-01 23:30:00\n2,x 1,plain,true,2026-03-02 00:30:00\n'
LAST_NOTE = "user_id,item_id,relevance,timestamp,note\n"
CLEAN = [("17850", "007", 1.5, date(2026, 3, 1)), ("2", "x 1", 1.0, date(2026, 3, 2))]


def read(spark, zone="UTC", keep=lambda rows: rows, **source):
    with input_failures(), settings(spark, job_settings(spark, zone)):
        opened = Input(spark, "interactions", Source(**source), Calendar(zone))
        rows = opened.read(["user_id", "item_id", "relevance", "timestamp"])
        log = EventLog(opened, rows, ["user_id", "item_id"], "timestamp", keep)
        found = log.rows().select("user_id", "item_id", "relevance", "day").collect()
        return sorted(map(tuple, found)), log


SAVED = {
    "clean": (HEADER + BODY, {}),
    "bom and crlf": ("\ufeff" + (HEADER + BODY).replace("\n", "\r\n"), {}),
    "mixed line ends": (HEADER.replace("\n", "\r\n") + BODY, {}),
    "quoted newline": (HEADER + BODY.replace("plain", '"two\nlines,a,b"'), {}),
    "empty rows": ("\n,,,,\n" + HEADER + "\n" + BODY + ",,,,\n  \n", {}),
    "header spelling": (
        " User ID , ITEM_ID,Note ,Relevance,TimeStamp\n" + BODY.replace(",007", ", 007 "),
        {},
    ),
    "joined files": (HEADER + BODY.replace("\n2,", f"\n{HEADER}2,"), {}),
    "title": ("Export, of March\n\n" + HEADER + BODY, {"skip_rows": 1}),
    "tabs": ((HEADER + BODY).replace(",", "\t"), {}),
    "semicolons": ((HEADER + BODY).replace(",", ";"), {}),
    "a named separator": ((HEADER + BODY).replace(",", "~"), {"options": {"delimiter": "~"}}),
    "commas in the last column": (
        HEADER.replace("\n", ",sizes\n") + BODY.replace("00\n", '00,"Sizes:\n1,2,3,4,5,6"\n'),
        {},
    ),
    "windows-1252": (
        (HEADER + BODY.replace("plain", "5 €")).encode("cp1252"),
        {"options": {"encoding": "windows-1252", "mode": "FAILFAST"}},
    ),
    "short and long rows": (
        HEADER.replace("\n", ",more\n") + BODY.replace("00\n2", "00,,\n\n2"),
        {"options": {"mode": "DROPMALFORMED"}},
    ),
    "prose in the last column": (
        HEADER.replace("\n", ",review\n")
        + BODY.replace("00\n", '00,"Fine.\nTruly.\nA, b, c, d, e, f"\n'),
        {},
    ),
    "utf-16": ((HEADER + BODY).encode("utf-16"), {"options": {"encoding": "UTF-16"}}),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_csv_as_saved_reads_like_the_clean_one(spark, project, form):
    content, keys = SAVED[form]
    project.text("in [1] 日志%20/a+b.csv", content)
    assert read(spark, path="in [1] 日志%20", format="csv", **keys)[0] == CLEAN


def test_each_file_of_a_folder_has_its_own_column_order(spark, project):
    project.text("in/a.csv", HEADER + BODY.splitlines()[0])
    other = b"Timestamp,item_id,user_id,relevance\n2026-03-02 00:30:00,x 1,2,1\n"
    project.text("in/b 2.csv.gz", gzip.compress(other))
    project.text("in/empty.csv", "")
    assert (
        read(spark, path="in", format="csv")[0]
        == read(spark, path="in/*.csv*", format="csv")[0]
        == CLEAN
    )


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ((HEADER + BODY).replace(",", ";"), {"options": {"sep": ","}}, 'options.sep = ";"'),
        ("Export of March\n" + HEADER + BODY, {}, "skip_rows = 1"),
        ((HEADER + BODY).encode("utf-16"), {}, "options.encoding"),
        ((HEADER + BODY.replace("x 1", "é")).encode("latin-1"), {}, "options.encoding"),
        (HEADER.replace("user_id", "userid") + BODY, {}, "columns.user_id.*Did you mean 'userid'"),
        (
            HEADER + BODY.replace("1.5", '"1,5"'),
            {},
            "relevance of /.*/a.csv holds '1,5'.*decimal comma",
        ),
        (HEADER + BODY.replace("1.5", "1,5"), {}, "more than 5 fields"),
        (HEADER + BODY.replace('"a, ""b"""', '"open'), {}, "opens a quote"),
        (LAST_NOTE + '1,a,1,2026-03-01,"open\n2,b,1,2026-03-01,x\n', {}, "opens a quote"),
        (LAST_NOTE + '1,a,1,2026-03-01,"open\n2,b,1,2026-03-01,"x"', {}, "opens a quote"),
        (HEADER + BODY.replace("plain,true", '"two\nlines",1,5'), {}, "more than 5 fields"),
        (HEADER + BODY.replace("17850.0", "1e+05"), {}, "may have rounded"),
        (HEADER + BODY.replace("17850.0", "1.2345678901234568E18"), {}, "digits may have been"),
        (HEADER + BODY, {"columns": {"user_id": "user"}}, "no column 'user'"),
        (
            HEADER + BODY.replace("2026-03-01", "01/03/2026"),
            {},
            "holds '01/03/2026 23:30:00'.*time_format",
        ),
        (HEADER + BODY.replace("17850.0", "1.785E+11"), {}, "may have rounded"),
        (HEADER + "1,2,,1,1772366400000\n", {"time_format": "seconds"}, 'time_format = "millis"'),
        (HEADER + "1,2,,1,1772366400\n", {"time_format": "millis"}, 'time_format = "seconds"'),
        (HEADER + BODY, {"time_format": "YYYY-MM-dd"}, "time_format takes"),
        (HEADER + BODY, {"where": "relevance > 1"}, r"cast\(price AS double\)"),
        (HEADER + BODY, {"where": "relevnce > '1'"}, "no column 'relevnce'"),
        (HEADER + BODY, {"where": "relevance >"}, "cannot evaluate"),
        (HEADER + BODY, {"format": "parquet"}, "Set format"),
        (HEADER + BODY, {"path": "b.csv"}, "no data at"),
    ],
)
def test_what_cannot_be_read_names_the_cause_and_the_key(spark, project, content, keys, message):
    project.text("a.csv", content)
    with pytest.raises(InputError, match=message) as raised:
        read(spark, **{"path": "a.csv", "format": "csv"} | keys)
    assert len(str(raised.value).splitlines()) <= 3


def test_every_row_left_out_is_counted(spark, project):
    lost = ",a,,1,2026-03-01\nNULL,a,,1,2026-03-01\n1,,,1,2026-03-01\n1,a,,1,\n1,a,test,junk,junk\n"
    project.text("a.csv", HEADER + BODY + lost)
    rows, log = read(spark, path="a.csv", format="csv", where="note IS DISTINCT FROM 'test'")
    assert rows == CLEAN
    with settings(spark, job_settings(spark, "UTC")):
        assert log.counts() == {
            "rows_read": 7, "rows_filtered": 1, "rows_without_time": 1, "rows_without_user": 2, "rows_without_item": 1,
            "rows_without_relevance": 0,
        }  # fmt: skip


def test_sql_in_the_config_is_spared_the_rows_that_where_leaves_out(spark, project):
    project.text("a.csv", HEADER + "1.2345678E7,12e45,,4,2026-03-01\n2,a,,free,2026-03-01\n")
    keys = {"where": "relevance <> 'free'", "columns": {"relevance": "2 / double(relevance)"}}
    rows, _ = read(spark, keep=lambda x: x.localCheckpoint(), path="a.csv", format="csv", **keys)
    assert rows == [("12345678", "12e45", 0.5, date(2026, 3, 1))]


def test_sql_may_sample_explode_and_repeat_a_cast(spark, project):
    project.text("a.csv", "user_id,basket,price\n" + "1,a b,2\n1,c,free\n" * 50)
    columns = {"item_id": "explode(split(basket, ' '))", "relevance": "double(price)"}
    source = Source(
        path="a.csv", format="csv", columns=columns, where="price <> 'free' AND rand() < 0.5"
    )
    cheap = {"cheap": "double(price) > 0 AND double(price) < 9"}
    with settings(spark, job_settings(spark, "UTC")):
        rows = Input(spark, "log", source, Calendar()).read(columns, conditions=cheap).collect()
    assert {(r.item_id, r.relevance, r.cheap) for r in rows if r[KEPT]} == {
        ("a", 2, True),
        ("b", 2, True),
    }


def test_a_csv_may_repeat_the_column_of_its_folder(spark, project):
    project.text("in/Note=x/a.csv", HEADER + BODY)
    assert read(spark, path="in", format="csv")[0] == CLEAN


def test_json_and_odd_column_names(spark, project):
    project.text(
        "a.json",
        '{"用户 id": 17850.0, "a.b": "007", "c": {"r": 1.5}, "timestamp": "2026-03-01T23:30:00"}\n'
        '{"用户 id": 2, "a.b": "x 1", "c": {"r": true}, "timestamp": "2026-03-02T00:30:00"}\n',
    )
    columns = {"user_id": "用户 id", "item_id": "a.b", "relevance": "c.r"}
    assert read(spark, path="a.json", format="json", columns=columns)[0] == CLEAN


def test_a_catalog_table(spark):
    schema = "user_id string, item_id string, relevance double, timestamp date"
    frame(spark, schema, CLEAN).write.saveAsTable("events")
    assert read(spark, table="events")[0] == CLEAN
    with pytest.raises(InputError, match="no table event"):
        read(spark, table="event")


def test_parquet_from_every_writer_gives_the_same_day(spark, project):
    """23:30 in Tokyo: a zoneless time taken for UTC would fall on the next day."""
    wall = pd.Timestamp(datetime(2026, 3, 1, 23, 30))
    row = {"user_id": [1], "item_id": [2], "relevance": [1.0]}
    times = {"naive": wall, "zoned": wall.tz_localize("Asia/Tokyo")}
    names = []
    for kind, time in times.items():
        for unit in ("ns", "us"):
            names.append(f"{kind}-{unit}.parquet")
            pd.DataFrame(row | {"timestamp": pd.Series([time]).dt.as_unit(unit)}).to_parquet(
                names[-1]
            )
    pl.read_parquet("naive-ns.parquet").write_parquet("polars.parquet")
    duckdb.connect().sql("COPY (FROM 'naive-ns.parquet') TO 'duckdb.parquet'")
    spark.read.parquet(f"{project.root}/zoned-us.parquet").write.parquet(f"{project.root}/spark")
    for name in [*names, "polars.parquet", "duckdb.parquet", "spark"]:
        assert read(spark, "Asia/Tokyo", path=name)[0] == [(1, 2, 1.0, date(2026, 3, 1))], name
    for name, content in {"a": (project.root / "naive-ns.parquet").read_bytes(), "b": b""}.items():
        project.text(f"padded/{name}.parquet", content)
    assert len(read(spark, path="padded")[0]) == 1
    for index, other in enumerate(["naive-us.parquet", "zoned-ns.parquet"]):
        for name, source in {"a": "naive-ns.parquet", "b": other}.items():
            project.text(f"mixed{index}/{name}.parquet", (project.root / source).read_bytes())
        with pytest.raises(InputError, match="one timestamp type"):
            read(spark, path=f"mixed{index}")
