"""What a run records of its config."""

import json
from collections.abc import Collection
from hashlib import sha256

from recevalspark.config.root import Config
from recevalspark.config.secrets import scrub, scrubbed, secrets_of

_LOG = ("timezone", "day_starts_at", "interactions")
_RANKED = (*_LOG, "users", "items", "ranking", "models", "gates")
_SECTIONS = {
    "split": (*_LOG, "split"),
    "offline": (*_RANKED, "split"),
    "replay": (*_RANKED, "replay"),
    "predictions": ("timezone", "day_starts_at", "predictions", "gates"),
    "assign": (*_LOG, "users", "layers"),
    "interleaving": ("timezone", "day_starts_at", "interleaving"),
    "abtest": ("timezone", "day_starts_at", "layers", "abtest"),
    "funnel": (*_RANKED, "split", "replay", "layers", "interleaving", "abtest", "funnel"),
}
_WHICH_DAYS = {"start", "end", "batch_days"}


def config_secrets(config: Config) -> set[str]:
    return secrets_of(config.model_dump())


def public(text: str, config: Config) -> str:
    return scrub(text, config_secrets(config))


def config_json(config: Config) -> str:
    table = config.model_dump(mode="json", exclude_none=True)
    return json.dumps(scrubbed(table, config_secrets(config)), ensure_ascii=False)


def fingerprint(config: Config, job: str, only_models: Collection[str] | None = None) -> str:
    """Equal where two runs of a job would give a day the same results."""
    table = config.model_dump(
        mode="json",
        include=set(_SECTIONS[job]),
        exclude={"replay": _WHICH_DAYS, "predictions": _WHICH_DAYS},
        exclude_defaults=True,
    )
    settings = {key: value for key, value in table.items() if value}
    chosen = sorted(only_models) if only_models and set(only_models) != set(config.models) else None
    text = json.dumps([scrubbed(settings, config_secrets(config)), chosen], sort_keys=True)
    return sha256(text.encode()).hexdigest()[:16]
