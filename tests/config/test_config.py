import pytest

from recevalspark import InputError
from recevalspark.config.fingerprint import config_json, fingerprint
from recevalspark.config.loader import load_config
from tests.support import POPULAR


@pytest.fixture
def load(tmp_path):
    def load(*overrides, text=f'output = "out"\n{POPULAR}'):
        (tmp_path / "home.toml").write_text(text, encoding="utf-8")
        return load_config(tmp_path / "home.toml", overrides)

    return load


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("ranking.metrcs=[]", "ranking: unknown key 'metrcs'. Did you mean 'metrics'"),
        ("ranking.train_where=x", r"belongs under \[interactions\]"),
        ("replay.output=x", "belongs at the top"),
        ("ranking.metrics=['ndgc@5']", "ranking.metrics: .*Did you mean 'ndcg'"),
        ("ranking.baseline=populr", "Did you mean 'popular'"),
        ("ranking.metrics=['diversity@5']", r"needs \[items\]"),
        ("ranking.segments=['day']", "cannot be a segment"),
        ("models.popular.kind=populr", "models.popular: .*'populr'"),
        ("models.popular.pth=x", "models.popular: unknown key 'pth'"),
        ("models.new.path=x", "models.new: kind is missing"),
        ("interactions.columns.user=uid", "Did you mean 'user_id'"),
        ("interactions.table=db.t", "either path or table"),
        ("interactions.partition={format='yyyyMMdd'}", "interactions.partition: column is missing"),
        ("timezone=Tokyo", "not a time zone"),
        ("replay.train_days=0", "replay.train_days: .*1 or more"),
        ("replay.start=2026-03-01", "both start and end"),
        ("split.folds=5000", "split.folds: .*200"),
        ("gates=[{metric='hr@5', min=0.1}]", "not among the metrics"),
        ("gates=[{metric='hr@2', max_loss=0.1}]", "needs a baseline"),
        ("gates=[{metric='hr@2'}]", "gates.0: give a rule"),
        ("layers.L={a={buckets=[0,6], arms={x=1}}, b={buckets=[5,9], arms={x=1}}}", "overlap"),
        ("day_starts_at=3", "no zone"),
        ("interactions.options.encoding=utf-9", "not an encoding"),
        ("interactions.time_format=dd/mm/yyyy", "MM for the month"),
        ("users.format=csv", "give a path or a table"),
        ("nonsense", "KEY=VALUE"),
    ],
)
def test_a_mistake_names_its_key_and_the_remedy(load, override, message):
    with pytest.raises(InputError, match=message) as raised:
        load(override)
    assert len(str(raised.value).splitlines()) == 1


def test_a_file_from_windows_and_its_defaults(load):
    config = load(text=f'\ufeffoutput = "out"\n{POPULAR}'.replace("\n", "\r\n"))
    assert (config.name, config.timezone, config.replay.train_days) == ("home", "UTC", 2)


def test_broken_toml_names_its_line(load):
    with pytest.raises(InputError, match=r"not valid TOML.*line 2"):
        load(text='output = "out"\nname = nightly')


def test_the_fingerprint_follows_what_changes_results(load):
    def mark(*overrides):
        return fingerprint(load(*overrides), "replay")

    assert mark() == mark(
        "output=x",
        "replay.start=2026-03-01",
        "replay.end=2026-03-02",
        "split.seed=1",
        "timezone=UTC",
    )
    assert (
        len(
            {
                mark(),
                mark("replay.train_days=3"),
                mark("ranking.min_relevance=1"),
                mark("timezone=Asia/Tokyo"),
            }
        )
        == 4
    )


def test_only_credentials_are_hidden_from_the_fingerprint(load):
    paths = [f"interactions.path=logs/country_key={name}" for name in ("de", "fr")]
    assert len({fingerprint(load(path), "replay") for path in paths}) == 2


def test_credentials_are_not_recorded(load):
    config = load(
        "output=s3a://id:hunter1@bucket/out",
        "interactions.path=https://host/x?sv=1&sig=hunter2",
        "interactions.options={password='hunter3', url='jdbc:x://h/db;Password={x;hunter4}', 'fs.s3a.secret.key'='hunter5', sep=';'}",
    )
    assert "hunter" not in config_json(config)
    assert '"sep": ";"' in config_json(config)
    for url in (
        "jdbc:teradata://h/DATABASE=d,USER=u,PASSWORD=hunter6",
        "jdbc:db2://h:50000/db:password=hunter7;user=u;",
        "jdbc:snowflake://h/?user=u&private_key_base64=hunter8",
    ):
        assert "hunter" not in config_json(load(f"interactions.options.url={url}"))
