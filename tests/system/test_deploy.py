"""prefect.yaml, and what `wakewatch deploy` makes of it on a Prefect server."""

import inspect
import time
from datetime import timedelta
from pathlib import Path
from pkgutil import resolve_name

import pytest
import yaml

from wakewatch.cli.up import deploy
from wakewatch.deploy.prefect_file import PACKAGED, checked_file
from wakewatch.errors import WakewatchError

DEPLOYMENTS = yaml.safe_load(PACKAGED.read_text())["deployments"]
QUEUES = {
    "score/hourly": "scoring",
    "train/weekly": "background",
    "daily/daily": "background",
    "upkeep/upkeep": "background",
}


@pytest.mark.parametrize("deployment", DEPLOYMENTS, ids=lambda deployment: deployment["name"])
def test_a_schedules_parameters_fit_its_flow(deployment):
    flow = resolve_name(deployment["entrypoint"])

    assert deployment["schedules"]
    for schedule in deployment["schedules"]:
        parameters = deployment.get("parameters", {}) | schedule.get("parameters", {})
        inspect.signature(flow.fn).bind(**parameters)
        assert parameters.items() <= flow.validate_parameters(parameters).items()


@pytest.mark.parametrize(
    ("text", "complaint"),
    [("a: [", "as YAML"), ("", "no list"), ("deployments: [{name: x}]", "needs a name and an entrypoint")],
)
def test_a_faulty_file_is_refused(text, complaint, tmp_path):
    (tmp_path / "faulty.yaml").write_text(text)

    with pytest.raises(WakewatchError, match=complaint):
        checked_file(tmp_path / "faulty.yaml")


def test_deploying_needs_a_server(monkeypatch):
    monkeypatch.delenv("PREFECT_API_URL", raising=False)
    with pytest.raises(WakewatchError, match="Set PREFECT_API_URL"):
        deploy()


@pytest.fixture(scope="module")
def client(prefect):
    """Of a server that has been deployed to."""
    from prefect import get_client

    with get_client(sync_client=True) as client:
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PREFECT_API_URL", str(client.api_url))
            deploy()
        yield client
        for name in QUEUES:
            client.delete_deployment(client.read_deployment_by_name(name).id)


def test_deploying_again_changes_nothing_and_keeps_scoring_apart(client, monkeypatch):
    from wakewatch.deploy.registration import AUTOMATION

    monkeypatch.setenv("PREFECT_API_URL", str(client.api_url))

    deploy()

    for name, queue in QUEUES.items():
        deployment = client.read_deployment_by_name(name)
        assert (deployment.work_pool_name, deployment.work_queue_name) == ("wakewatch", queue)
        assert [schedule.active for schedule in deployment.schedules] == [True]
        assert deployment.job_variables["working_dir"] == str(Path.cwd())
    scoring, background = (
        client.read_work_queue_by_name(name, "wakewatch") for name in ("scoring", "background")
    )
    assert (scoring.concurrency_limit, background.concurrency_limit) == (None, 1)
    assert scoring.priority < background.priority
    assert len(client.read_automations_by_name(AUTOMATION)) == 1


def test_a_run_that_falls_silent_is_marked_crashed_and_frees_its_slot(client):
    from prefect.states import Completed, Pending

    from wakewatch.deploy.registration import watch_for_dead_runs

    def offered():
        return [each.flow_run.id for each in client.get_scheduled_flow_runs_for_work_pool("wakewatch")]

    watch_for_dead_runs(client, silence=timedelta(seconds=10))
    weekly = client.read_deployment_by_name("train/weekly")
    finished, dead, waiting = (client.create_flow_run_from_deployment(weekly.id).id for _ in range(3))
    time.sleep(1)  # the server takes up a changed automation in the background
    for run, state in (finished, Pending()), (finished, Completed()), (dead, Pending()):
        client.set_flow_run_state(run, state)
    assert waiting not in offered()

    deadline = time.monotonic() + 90
    while not client.read_flow_run(dead).state.is_crashed():
        assert time.monotonic() < deadline
        time.sleep(0.5)

    assert waiting in offered()
    assert client.read_flow_run(finished).state.is_completed()
