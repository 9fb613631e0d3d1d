"""The reader and the reviewer, as real logins to a database that a plain role installed."""

import psycopg
import pytest
from outcomes import execute
from psycopg.errors import InsufficientPrivilege
from sqlalchemy import NullPool, create_engine

from wakewatch.cli import admin
from wakewatch.deploy.embedded.server import embedded_server
from wakewatch.errors import WakewatchError
from wakewatch.store.roles import READER, REVIEWER

RELATIONS = """SELECT oid::regclass::text, relnamespace = 'reporting'::regnamespace FROM pg_class
    WHERE relnamespace::regnamespace::text IN ('ais', 'reporting', 'wakewatch')
        AND relkind IN ('r', 'p', 'v', 'm', 'S')"""
ALERT = """INSERT INTO wakewatch.alerts
    (detector, mmsi, kind, started_at, ended_at, key_at, score, geom, reason)
    VALUES ('anomaly', 367000001, 'speed', now(), now(), now(), 0.9, ST_Point(-74, 40, 4326), 'Stopped.')"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A server of its own, since roles belong to one. Gives `run(role, statement)`."""
    with embedded_server(tmp_path_factory.mktemp("site")) as url, pytest.MonkeyPatch.context() as patch:
        dba = create_engine(url, isolation_level="AUTOCOMMIT", poolclass=NullPool)
        execute(dba, "CREATE EXTENSION postgis; CREATE ROLE owner LOGIN; CREATE ROLE guest LOGIN")
        execute(dba, "GRANT CREATE ON DATABASE postgres TO owner")
        patch.setenv("WAKEWATCH_DATABASE_URL", str(url.set(username="owner")))

        def run(role, statement):
            with psycopg.connect(user=role, dbname="postgres", **url.query) as connection:
                cursor = connection.execute(statement)
                return cursor.fetchall() if cursor.description else None

        with pytest.raises(WakewatchError) as refusal:
            admin.roles()
        execute(dba, "".join(line for line in str(refusal.value).splitlines() if line.endswith(";")))
        admin.roles()
        admin.roles()
        execute(dba, f"CREATE ROLE ann LOGIN IN ROLE {READER}; CREATE ROLE bob LOGIN IN ROLE {REVIEWER}")
        run("owner", ALERT)
        yield run


def test_an_owner_without_createrole_has_the_groups_made_by_the_printed_statements(site):
    groups = site(
        "owner", "SELECT rolname, rolcanlogin FROM pg_roles WHERE rolname ~ '^wakewatch' ORDER BY 1"
    )

    assert groups == [(READER, False), (REVIEWER, False)]


@pytest.mark.parametrize("login", ["ann", "bob"])
def test_a_login_reads_every_view_and_touches_nothing_else(site, login):
    relations = dict(site("owner", RELATIONS))
    assert {"reporting.alerts", "ais.positions", "wakewatch.model_files"} <= relations.keys()

    for name, reporting in relations.items():
        if reporting:
            site(login, f"SELECT * FROM {name}")
        else:
            with pytest.raises(InsufficientPrivilege):
                site(login, f"SELECT * FROM {name}")
        rights = f"SELECT has_table_privilege('{login}', '{name}', 'INSERT, UPDATE, DELETE, TRUNCATE')"
        assert site("owner", rights) == [(False,)]
    assert site(login, "SELECT mmsi, ST_AsText(geom) FROM reporting.alerts") == [(367000001, "POINT(-74 40)")]
    with pytest.raises(InsufficientPrivilege):
        site(login, "CREATE VIEW reporting.mine AS SELECT 1")


def test_a_view_from_a_later_migration_is_readable_at_once(site):
    site("owner", "CREATE VIEW reporting.later AS SELECT mmsi FROM wakewatch.alerts")

    assert site("ann", "TABLE reporting.later") == site("bob", "TABLE reporting.later") == [(367000001,)]


def test_only_the_reviewer_reviews(site):
    for login in "ann", "guest":
        with pytest.raises(InsufficientPrivilege):
            site(login, "SELECT reporting.review(1, 'dismiss')")
    assert site("ann", "SELECT status FROM reporting.alerts") == [("open",)]

    site("bob", "SELECT reporting.review(1, 'confirm', 'Seen from the pier')")

    assert site("ann", "SELECT status FROM reporting.alerts") == [("confirmed",)]


def test_a_view_of_another_owner_in_reporting_is_left_alone(site):
    site("postgres", "CREATE VIEW reporting.theirs AS SELECT 1")
    try:
        admin.roles()

        with pytest.raises(InsufficientPrivilege):
            site("ann", "TABLE reporting.theirs")
    finally:
        site("postgres", "DROP VIEW reporting.theirs")
