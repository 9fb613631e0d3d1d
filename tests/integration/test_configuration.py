"""Commands use the settings and databases that were meant."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from wakewatch.config.settings import Settings
from wakewatch.console import as_launched
from wakewatch.errors import WakewatchError


def run(program, *arguments, cwd, **variables):
    command = [Path(sys.executable).with_name(program), *arguments]
    environment = os.environ | {"PWD": str(cwd)} | variables
    return subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)


def test_a_named_file_is_read_and_must_exist(tmp_path, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_CONFIG", str(path := tmp_path / "bureau.toml"))
    with pytest.raises(WakewatchError, match=r"bureau\.toml"):
        Settings()

    path.write_text("seed = 5")

    assert Settings().seed == 5


@pytest.mark.parametrize("name", ["WAKEWATCH_DATABSE_URL", "WAKEWATCH_ANOMALY_LABELS", "WAKEWATCH_SEED__X"])
def test_an_unknown_variable_is_an_error_that_names_it(name, monkeypatch):
    monkeypatch.setenv(name, "x")

    with pytest.raises(WakewatchError, match=name):
        Settings()


def test_suggested_commands_start_as_this_one_did(monkeypatch):
    assert as_launched("Try: wakewatch sql") == "Try: wakewatch sql"
    monkeypatch.setenv("WAKEWATCH_LAUNCHER", "./run")

    assert as_launched("Try: wakewatch sql") == "Try: ./run wakewatch sql"
    assert as_launched("wakewatch needs `wakewatch train`") == "wakewatch needs `./run wakewatch train`"
    assert Settings()


def test_a_demo_of_a_missing_file_touches_nothing(tmp_path):
    done = run("wakewatch", "demo", "nope.csv", cwd=tmp_path, WAKEWATCH_HOME=str(tmp_path))

    assert "Cannot read nope.csv" in done.stderr
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["--help", "sql SELECT", "status", "alerts", "review 1 confirm"])
def test_light_commands_load_neither_tensorflow_nor_prefect(settings, tmp_path, command):
    done = run("wakewatch", *command.split(), cwd=tmp_path, PYTHONPROFILEIMPORTTIME="1")

    assert "typer" in done.stderr.split()
    assert not {"tensorflow", "prefect"} & set(done.stderr.split())
