"""Commands and scheduled runs use the settings and databases that were meant."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from wakewatch.console import as_launched
from wakewatch.errors import WakewatchError
from wakewatch.settings import Settings

ROOT = Path(__file__).parents[2]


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


def test_a_scheduled_run_reads_the_settings_where_it_was_deployed(prefect, tmp_path):
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.workers.process import ProcessWorker

    (deployed := tmp_path / "deployed").mkdir()
    for name in ("prefect.yaml", "pyproject.toml"):
        shutil.copy(ROOT / name, deployed)
    (deployed / "wakewatch.toml").write_text("late_hours = -1")
    with get_client(sync_client=True) as client:
        job = ProcessWorker.get_default_base_job_template()
        client.create_work_pool(WorkPoolCreate(name="wakewatch", type="process", base_job_template=job))
        server = {"PREFECT_API_URL": str(client.api_url)}
        done = run("prefect", "--no-prompt", "deploy", "--all", cwd=deployed, **server)
        assert done.returncode == 0, done.stdout + done.stderr
        hourly, weekly = map(client.read_deployment_by_name, ("score/hourly", "train/weekly"))
        flow_run = client.create_flow_run_from_deployment(hourly.id)

        run("prefect", "worker", "start", "--pool", "wakewatch", "--run-once", cwd=tmp_path, **server)

        assert "late_hours" in client.read_flow_run(flow_run.id).state.message
        assert weekly.job_variables == hourly.job_variables
