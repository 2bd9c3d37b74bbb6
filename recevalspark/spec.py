"""The base of every value that a config file can declare."""

from datetime import date
from typing import Annotated, Any, Self
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, ConfigDict, model_validator

from recevalspark.errors import suggestion


class UnknownKey(ValueError):
    def __init__(self, key: str, known: list[str]) -> None:
        super().__init__(f"unknown key {key!r}. {suggestion(key, known)}")
        self.key = key


class Spec(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _knows_every_key(cls, given: Any) -> Any:
        for key in given if isinstance(given, dict) else ():
            if key not in cls.model_fields:
                raise UnknownKey(key, list(cls.model_fields))
        return given


class Dated(Spec):
    start: date | None = None
    end: date | None = None

    @model_validator(mode="after")
    def _starts_before_it_ends(self) -> Self:
        if self.start and self.end and self.start > self.end:
            raise ValueError(f"start, {self.start}, is after end, {self.end}")
        return self


def known_zone(name: str) -> str:
    try:
        ZoneInfo(name)
    except KeyError, ValueError, OSError:
        raise ValueError(f"{name!r} is not a time zone. Use a name like 'Asia/Tokyo'.") from None
    return name


Zone = Annotated[str, AfterValidator(known_zone)]
