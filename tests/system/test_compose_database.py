"""The Compose file's set-up steps and the image's client programs, on a server laid out like its volume."""

import os
import re
import shlex
import subprocess
import sys
from contextlib import contextmanager
from graphlib import TopologicalSorter
from pathlib import Path

import pytest
import yaml
from outcomes import execute, read
from sqlalchemy import NullPool, create_engine, make_url

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.programs import programs
from wakewatch.deploy.embedded.server import embedded_server
from wakewatch.ingest.load import ingest_file
from wakewatch.store.backup import back_up, restore
from wakewatch.store.engine import database

ROOT = Path(__file__).parents[2]
RELEASED = ROOT / "tests/released/a8ffdee"
# Each password is its variable's name.
COMPOSE = yaml.safe_load(re.sub(r"\$\{(\w+):\?.*?\}", r"\1", (ROOT / "docker-compose.yml").read_text()))
SERVICES = COMPOSE["services"]
# What the released set-up steps left, and a view of the customer's.
RELEASED_SET_UP = """
CREATE ROLE wakewatch_reader; CREATE ROLE wakewatch_reviewer; CREATE ROLE prefect LOGIN;
CREATE ROLE grafana LOGIN IN ROLE wakewatch_reader;
GRANT USAGE ON SCHEMA reporting TO wakewatch_reader, wakewatch_reviewer;
GRANT SELECT ON ALL TABLES IN SCHEMA reporting TO wakewatch_reader, wakewatch_reviewer;
ALTER DEFAULT PRIVILEGES IN SCHEMA reporting GRANT SELECT ON TABLES TO wakewatch_reader, wakewatch_reviewer;
CREATE VIEW public.briefing AS SELECT alert_id FROM reporting.alerts
"""
OWNERS = """SELECT DISTINCT owner::regrole::text FROM (
        SELECT oid, nspowner FROM pg_namespace UNION SELECT relnamespace, relowner FROM pg_class
        UNION SELECT pronamespace, proowner FROM pg_proc UNION SELECT typnamespace, typowner FROM pg_type
    ) AS objects (namespace, owner)
    WHERE namespace::regnamespace::text IN ('ais', 'reporting', 'wakewatch')"""
RIGHTS = """SELECT rolsuper OR rolcreaterole OR rolcreatedb,
        has_table_privilege('grafana', 'reporting.alerts', 'SELECT'),
        has_schema_privilege('grafana', 'ais', 'USAGE'),
        has_database_privilege('prefect', 'prefect', 'CREATE')
    FROM pg_roles WHERE rolname = current_user"""


def engine_at(url):
    return create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool)


@contextmanager
def volume(home):
    """As the PostGIS image makes it: its first superuser is `wakewatch`, and every login needs a password."""
    given = SERVICES["postgis"]["environment"]
    with embedded_server(home) as url:
        execute(engine_at(url), "CREATE ROLE renamer SUPERUSER LOGIN")
        execute(
            engine_at(url.set(username="renamer")), f"ALTER ROLE postgres RENAME TO {given['POSTGRES_USER']}"
        )
        url = url.set(username=given["POSTGRES_USER"], password=given["POSTGRES_PASSWORD"])
        execute(engine_at(url), f"DROP ROLE renamer; ALTER ROLE current_user PASSWORD '{url.password}'")
        execute(engine_at(url), f"CREATE DATABASE {given['POSTGRES_DB']}")
        (home / "postgres/data/pg_hba.conf").write_text("local all all scram-sha-256\n")
        superuser = engine_at(url.set(database=given["POSTGRES_DB"]))
        execute(superuser, "SELECT pg_reload_conf(); CREATE EXTENSION postgis")
        yield superuser


def set_up(superuser):
    """Runs the two steps in the order that Compose would, and gives the settings of wakewatch's services."""
    host = superuser.url.query["host"]
    url = make_url(SERVICES["worker"]["environment"]["WAKEWATCH_DATABASE_URL"])
    url = url._replace(host=None).update_query_dict({"host": host}).render_as_string(hide_password=False)
    order = TopologicalSorter({name: each.get("depends_on", ()) for name, each in SERVICES.items()})
    for name in order.static_order():
        if name == "logins":
            program, *options, _ = SERVICES[name]["command"]
            variables = os.environ | SERVICES[name]["environment"] | {"PGHOST": host}
            script = COMPOSE["configs"]["logins"]["content"]
            assert "$" not in script  # which Compose would take for a variable
            subprocess.run([programs() / program, *options], input=script.encode(), env=variables, check=True)
        elif name == "schema":
            program, *arguments = SERVICES[name]["command"]
            variables = os.environ | {"WAKEWATCH_DATABASE_URL": url}
            subprocess.run([Path(sys.executable).with_name(program), *arguments], env=variables, check=True)
    return Settings(database_url=url)


@pytest.fixture
def image_path(tmp_path):
    """The image's folder of commands, made by the Dockerfile's own lines in a folder in place of /opt."""
    (commands := tmp_path / "opt/wakewatch/bin").mkdir(parents=True)
    dockerfile = (ROOT / "Dockerfile").read_text()
    for line in re.findall(r"^RUN (.*/opt/postgresql.*)", dockerfile, re.MULTILINE):
        words = [re.sub("^/opt/", f"{tmp_path}/opt/", word) for word in shlex.split(line)]
        subprocess.run([sys.executable if word.endswith("/python") else word for word in words], check=True)
    assert "COPY --from=build /opt/postgresql /opt/postgresql" in dockerfile
    return commands


def test_a_released_volume_is_handed_to_a_plain_role_which_backs_it_up_and_restores_it_in_a_new_one(
    image_path, tmp_path, monkeypatch
):
    monkeypatch.setenv("PATH", f"{image_path}{os.pathsep}{os.environ['PATH']}")
    (major,) = re.findall(r":(\d+)-", SERVICES["postgis"]["image"])
    assert f") {major}." in subprocess.check_output(["pg_dump", "--version"], text=True)
    counts = "SELECT (SELECT count(*) FROM ais.positions), (SELECT count(*) FROM reporting.alerts)"

    with volume(tmp_path / "old") as superuser:
        address = superuser.url.set(drivername="postgresql").render_as_string(hide_password=False)
        subprocess.run(["pg_restore", "-1Ox", f"--dbname={address}", RELEASED / "backup.dump"], check=True)
        execute(superuser, RELEASED_SET_UP)
        execute(superuser, "CREATE DATABASE prefect OWNER prefect")
        reports, alerts = read(superuser, counts).to_numpy()[0]

        settings = set_up(superuser)

        with database(settings) as owner:
            assert read(owner, OWNERS).owner.tolist() == ["wakewatch_owner"]
            assert read(owner, RIGHTS).to_numpy().tolist() == [[False, True, False, True]]
            reports += ingest_file(owner, RELEASED / "later.csv.gz").stored
        assert len(read(superuser, "TABLE public.briefing")) == alerts > 0
        back_up(settings, tmp_path / "backup")

    with volume(tmp_path / "new") as superuser:
        restore(set_up(superuser), tmp_path / "backup")

        with database(set_up(superuser)) as owner:  # as at every later start
            assert read(owner, OWNERS).owner.tolist() == ["wakewatch_owner"]
            assert read(owner, RIGHTS).to_numpy().tolist() == [[False, True, False, True]]
            assert read(owner, counts).to_numpy().tolist() == [[reports, alerts]]
        grafana = engine_at(superuser.url.set(username="grafana", password="GRAFANA_DB_PASSWORD"))
        assert len(read(grafana, "SELECT alert_id FROM reporting.alerts")) == alerts
