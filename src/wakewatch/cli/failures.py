"""Words for the failures that are the user's to fix. Any other is a bug, and keeps its traceback."""

from tomllib import TOMLDecodeError

from wakewatch.console import as_launched
from wakewatch.errors import WakewatchError


def explain(error: Exception) -> str | None:
    message = _full_disk(error) or (str(error) if isinstance(error, WakewatchError) else None)
    return as_launched(message) if message else _settings_problem()


def _full_disk(error: Exception) -> str | None:
    from wakewatch.config.settings import Settings
    from wakewatch.store.full_disk import full_disk_message

    try:
        settings = Settings()
    except (WakewatchError, ValueError, OSError):  # `_settings_problem` words these
        return None
    return full_disk_message(error, settings)


def _settings_problem() -> str | None:
    """Reads the settings again, since the errors that they raise are not theirs alone."""
    from pydantic import ValidationError
    from pydantic_settings import SettingsError

    from wakewatch.config.settings import Settings, config_file

    try:
        Settings()
    except WakewatchError as error:
        return str(error)
    except ValidationError as error:
        problems = (f"  {'.'.join(map(str, each['loc']))}: {each['msg']}" for each in error.errors())
        return "\n".join([f"Invalid settings in {config_file()} or the WAKEWATCH_* variables:", *problems])
    except SettingsError as error:
        return f"Invalid WAKEWATCH_* variable: {error}. Name one setting, as in WAKEWATCH_ANOMALY__LABELS."
    except (TOMLDecodeError, UnicodeDecodeError, OSError) as error:
        return f"Cannot read {config_file()} as TOML in UTF-8: {error}"
    return None
