"""No container runs here, so the Compose file is held against what does. .ci/run validates its form."""

import re
from importlib import import_module
from pathlib import Path

import pytest
import typer.main
import yaml

from wakewatch.cli import app
from wakewatch.config.settings import Settings
from wakewatch.deploy import prefect_server

ROOT = Path(__file__).parents[2]
TEXT = (ROOT / "docker-compose.yml").read_text()
COMPOSE = yaml.safe_load(TEXT)
SERVICES = COMPOSE["services"]
STEPS = {"schema", "logins", "deploy", "first-model"}


def test_the_server_and_the_worker_start_as_under_up():
    from wakewatch.deploy.registration import WORKER

    assert SERVICES["prefect"]["command"] == [*prefect_server.COMMAND, "--host", "0.0.0.0", "--port", "4200"]
    assert SERVICES["worker"]["command"] == [*WORKER, "--with-healthcheck"]


@pytest.mark.parametrize("name", ["deploy", "first-model"])
def test_the_deploying_commands_exist(name):
    _, command, *options = SERVICES[name]["command"]

    context = typer.main.get_command(app).commands[command].make_context(command, options)

    assert context.params["first_model"] == (name == "first-model")


@pytest.mark.parametrize(
    ("role", "option", "value"), [("scheduler", "port", "8786"), ("worker", "nthreads", "2")]
)
def test_dask_takes_its_options(role, option, value):
    program, command, *options = SERVICES[f"dask-{role}"]["command"]

    context = import_module(f"distributed.cli.dask_{command}").main.make_context(command, options)

    assert (program, str(context.params[option])) == ("dask", value)


def test_the_worker_gets_only_known_settings(monkeypatch):
    for name, value in SERVICES["worker"]["environment"].items():
        if name.startswith("WAKEWATCH_"):
            monkeypatch.setenv(
                name, re.sub(r"\$\{\w+:\?.*?\}", "secret", value.replace(f"${{{name}:-}}", ""))
            )

    url = Settings().database_url.get_secret_value()
    assert url == "postgresql://wakewatch_owner:secret@postgis/wakewatch"
    assert Settings().dask_scheduler is None


def test_a_dask_worker_does_not_pause_under_a_training_and_a_scoring():
    import dask
    from distributed.cli.dask_worker import main

    _, _, *options = (re.sub(r"\$\{\w+:-(.*)\}", r"\1", word) for word in SERVICES["dask-worker"]["command"])

    limit = dask.utils.parse_bytes(main.make_context("worker", options).params["memory_limit"])

    # The peaks in docs/performance.md.
    assert limit * dask.config.get("distributed.worker.memory.pause") > 5.9e9 + 1.84e9


def test_every_password_must_be_given_and_the_example_lists_it():
    used = re.findall(r"\$\{(\w*PASSWORD)(:\?)?", TEXT)
    listed = re.findall(r"^(\w+)=$", (ROOT / ".env.example").read_text(), re.MULTILINE)

    assert set(used) == {(name, ":?") for name in listed}
    assert "PASSWORD" not in str([service.get("command") for service in SERVICES.values()])
    login = SERVICES["prefect"]["environment"]["PREFECT_SERVER_API_AUTH_STRING"]
    assert login == SERVICES["worker"]["environment"]["PREFECT_API_AUTH_STRING"]


def test_only_the_database_and_its_set_up_know_the_superusers_password():
    told = {name for name, service in SERVICES.items() if "POSTGRES_PASSWORD" in str(service)}

    assert told == {"postgis", "logins"}


@pytest.mark.parametrize("name", SERVICES)
def test_a_service_is_pinned_watched_and_on_loopback(name):
    service = SERVICES[name]

    assert service.get("build") == "." or re.search(r":\d+[.-]\d", service["image"])
    assert all(port.startswith("127.0.0.1:") for port in service.get("ports", []))
    assert name in STEPS or (service["restart"] == "unless-stopped" and service["healthcheck"]["test"])


def test_the_image_is_pinned_and_does_not_run_as_root():
    dockerfile = (ROOT / "Dockerfile").read_text()
    (uv,) = re.findall(r"^UV_VERSION=(.*)", (ROOT / "run").read_text(), re.MULTILINE)

    assert f"uv=={uv}" in dockerfile
    assert re.findall(r"^USER (.*)", dockerfile, re.MULTILINE) == ["wakewatch"]
    assert not re.search(r"^FROM (?!python:\d+\.\d+\.\d+)", dockerfile, re.MULTILINE)
