"""Every number that an operator might change. docs/running.md describes them."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from platformdirs import user_data_path
from pydantic import BaseModel, Field, NonNegativeFloat, SecretStr, create_model
from pydantic_settings import (
    BaseSettings,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    TomlConfigSettingsSource,
)

from wakewatch.config.source import SourceSettings
from wakewatch.console import LAUNCHER_VARIABLE
from wakewatch.errors import WakewatchError
from wakewatch.models.registry import DETECTORS, RULES
from wakewatch.models.settings import Section

PREFIX, CONFIG_VARIABLE = "WAKEWATCH_", "WAKEWATCH_CONFIG"
DEMO_TRAINING = {"training_minutes": 3.0, "population": 8, "generations": 5}


# A switch for each rule, and a table for each detector that declares settings.
_SWITCHES: dict[str, Any] = dict.fromkeys(RULES, (bool, True))
_TABLES: dict[str, Any] = {
    name: (each.settings, each.settings()) for name, each in DETECTORS.items() if each.settings.model_fields
}
RuleSwitches = create_model("RuleSwitches", __base__=Section, __module__=__name__, **_SWITCHES)
if TYPE_CHECKING:
    DetectorSettings = BaseSettings
else:
    DetectorSettings = create_model("DetectorSettings", __base__=BaseSettings, **_TABLES)


class HealthSettings(Section):
    stale_hours: float = Field(3.0, gt=0, le=24 * 366 * 100)
    stale_model_days: float = Field(22.0, gt=0, le=36600)
    disk_days: float = Field(14.0, ge=0, le=3660)
    database_gb: float | None = Field(None, gt=0, le=10**9)


class NotifySettings(Section):
    url: SecretStr | None = None
    block: str | None = None
    least_score: float = Field(0.9, ge=0, le=1)
    max_bytes: int = Field(2000, ge=160, le=1_000_000)


class RetentionSettings(Section):
    """Each is off until it is set."""

    reports_days: float | None = Field(None, ge=1, le=36600)
    verdicts_days: float | None = Field(None, ge=1, le=36600)
    models_days: float | None = Field(None, ge=1, le=36600)
    daily_reports_days: float | None = Field(None, ge=1, le=36600)


class Settings(DetectorSettings):
    """Read from `WAKEWATCH_*` variables first, then from `config_file`."""

    model_config = SettingsConfigDict(
        env_prefix=PREFIX,
        env_nested_delimiter="__",
        env_ignore_empty=True,
        hide_input_in_errors=True,
        frozen=True,
    )

    database_url: SecretStr | None = None
    home: Path = user_data_path("wakewatch")
    seed: int = Field(0, ge=0, lt=2**31)
    training_days: float = Field(28, gt=0, le=3660)
    first_score_days: float = Field(7, gt=0, le=36600)
    late_hours: int = Field(72, ge=0, le=24 * 90)
    time_zone: ZoneInfo = ZoneInfo("UTC")
    retry_after_s: tuple[NonNegativeFloat, ...] = Field((15, 60, 240), max_length=50)
    dask_scheduler: str | None = None
    rules: RuleSwitches = RuleSwitches()
    health: HealthSettings = HealthSettings()
    notify: NotifySettings = NotifySettings()
    retention: RetentionSettings = RetentionSettings()
    source: SourceSettings = SourceSettings()

    def of(self, detector: str) -> Any:
        """The detector's own settings, or None if it declares none."""
        return getattr(self, detector) if detector in _TABLES else None

    def runs(self, detector: str) -> bool:
        return getattr(self.rules, detector, True)

    def for_demo(self) -> "Settings":
        """An embedded database of the demo's own, and a short training unless one is set."""
        anomaly = self.of("anomaly")
        quick = {key: value for key, value in DEMO_TRAINING.items() if key not in anomaly.model_fields_set}
        own: dict[str, object] = {
            "home": self.home / "demo",
            "source": SourceSettings(),
            "notify": NotifySettings(),
        }
        own |= {"database_url": None, "dask_scheduler": None, "anomaly": anomaly.model_copy(update=quick)}
        return self.model_copy(update=own)

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        _refuse_unknown_variables()
        return init_settings, env_settings, TomlConfigSettingsSource(settings_cls, config_file())


def config_file() -> Path:
    """The file in `WAKEWATCH_CONFIG`, which must exist, or else `wakewatch.toml`, which need not."""
    named = os.environ.get(CONFIG_VARIABLE)
    path = Path(named or "wakewatch.toml").expanduser()
    if named and not path.is_file():
        raise WakewatchError(f"{CONFIG_VARIABLE} names {path}, which is not a file. Correct it, or unset it.")
    return path


def _refuse_unknown_variables() -> None:
    """A misspelt variable would otherwise leave its default in force, which may be another database."""
    known = {CONFIG_VARIABLE, LAUNCHER_VARIABLE, *_variables(Settings, PREFIX)}
    unknown = [name for name in os.environ if name.upper().startswith(PREFIX) and name.upper() not in known]
    if unknown:
        raise WakewatchError(
            f"No such setting: {', '.join(sorted(unknown))}. Correct or unset each. "
            "docs/running.md lists the settings."
        )


def _variables(section: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in section.model_fields.items():
        yield (variable := prefix + name.upper())
        if isinstance(field.default, Section):
            yield from _variables(type(field.default), f"{variable}__")


_override: ContextVar[Settings | None] = ContextVar("settings", default=None)


def current_settings() -> Settings:
    """What a flow runs with. Settings are not its parameters, since Prefect would store those."""
    return _override.get() or Settings()


@contextmanager
def using(settings: Settings) -> Iterator[None]:
    token = _override.set(settings)
    try:
        yield
    finally:
        _override.reset(token)
