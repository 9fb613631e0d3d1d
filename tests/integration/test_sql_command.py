"""`wakewatch sql`, and how the command line reports failures."""

import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import pytest
from sqlalchemy import text

from wakewatch.cli import main
from wakewatch.cli.failures import explain
from wakewatch.errors import UnreachableError
from wakewatch.store.session import connect

pytestmark = pytest.mark.usefixtures("settings")

WAKEWATCH = Path(sys.executable).with_name("wakewatch")
Run = Callable[..., tuple[object, str, str]]


@pytest.fixture
def wakewatch(monkeypatch: pytest.MonkeyPatch, capsys: pytest.CaptureFixture[str]) -> Run:
    """Runs the command line, and returns its exit code, output and messages."""

    def run(*arguments: str) -> tuple[object, str, str]:
        monkeypatch.setattr(sys, "argv", ["wakewatch", *arguments])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code, *capsys.readouterr()

    return run


def test_rows_are_csv_with_iso_times(wakewatch: Run) -> None:
    query = """SELECT timestamptz '2020-01-01 08:00+08' AS ts, timestamptz 'infinity' AS never,
        interval '90 min' AS gap, NULL::timestamptz AS blank, true AS ok, '海 "5%", :x' AS name;"""

    assert wakewatch("sql", query) == (
        0,
        'ts,never,gap,blank,ok,name\n2020-01-01T00:00:00+00:00,infinity,PT1H30M,,true,"海 ""5%"", :x"\n',
        "",
    )


def test_an_empty_result_has_its_header(wakewatch: Run) -> None:
    assert wakewatch("sql", "SELECT mmsi, ts FROM ais.positions") == (0, "mmsi,ts\n", "")


def test_formulas_stay_text_and_negative_numbers_stay_numbers(wakewatch: Run) -> None:
    _, output, _ = wakewatch("sql", "SELECT '=1', '+1', '-1', '@a', ' =1', 'a=1', -1, -1.50, -2.5::real")

    assert output.splitlines()[1] == "'=1,'+1,'-1,'@a,' =1,a=1,-1,-1.50,-2.5"


def test_changes_need_the_write_option(wakewatch: Run) -> None:
    insert = "INSERT INTO ais.identities (mmsi, ts) VALUES (7, now())"

    code, _, message = wakewatch("sql", insert)
    assert code == 1
    assert "Add --write" in message
    assert wakewatch("sql", f"COMMIT; {insert}")[0] == 1
    assert wakewatch("sql", "--write", insert) == (0, "", "")
    assert wakewatch("sql", "--write", "VACUUM ais.identities") == (0, "", "")
    assert wakewatch("sql", "SELECT mmsi FROM ais.identities")[1] == "mmsi\n7\n"


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ('SELECT "[/red]:ship:"', 'column "[/red]:ship:" does not exist'),
        (" ", "The query is empty"),
        ("COPY (SELECT 1) TO STDOUT", "COPY is not available"),
        ("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(9)", "connection"),
    ],
)
def test_a_failed_query_gives_one_message(wakewatch: Run, query: str, words: str) -> None:
    code, output, message = wakewatch("sql", query)

    assert (code, output) == (1, "")
    assert message.startswith("Error: ")
    assert words in message


@pytest.mark.parametrize(
    ("toml", "words"),
    [
        (b"seed = -1", "seed: Input should be greater than or equal to 0"),
        (b'database = "postgresql://ann:hunter2@db/ais"', "database: Extra inputs are not permitted"),
        (b"database_url = postgresql://ann:hunter2@db/ais", "line 1"),
        ("seed = 1".encode("utf-16"), "UTF-8"),
    ],
)
def test_bad_settings_are_named_without_their_values(
    wakewatch: Run, tmp_path: Path, monkeypatch: pytest.MonkeyPatch, toml: bytes, words: str
) -> None:
    monkeypatch.chdir(tmp_path)
    Path("wakewatch.toml").write_bytes(toml)

    code, _, message = wakewatch("sql", "SELECT 1")

    assert code == 1
    assert "wakewatch.toml" in message
    assert words in message
    assert "hunter2" not in message


def test_a_lost_connection_is_explained_and_a_bug_is_not(settings) -> None:
    with pytest.raises(UnreachableError) as lost, connect(settings) as connection:
        connection.execute(text("SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(9)"))

    assert "run the command again" in explain(lost.value)
    assert explain(ZeroDivisionError()) is None


def test_an_endless_result_streams_until_the_pipe_closes() -> None:
    command = [WAKEWATCH, "sql", "SELECT generate_series(1, 1e12::bigint) AS n"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.read(6) == b"n\n1\n2\n"
        process.stdout.close()
        assert (process.wait(timeout=30), process.stderr.read()) == (0, b"")


def test_a_query_loads_no_heavy_library() -> None:
    command = [sys.executable, "-X", "importtime", WAKEWATCH, "sql", "SELECT 1"]
    report = subprocess.run(command, capture_output=True, text=True, check=True).stderr

    loaded = {line.rpartition("|")[2].strip() for line in report.splitlines()}
    assert "psycopg" in loaded
    assert not loaded & {"alembic", "prefect", "rattler", "tensorflow", "xgboost"}


def test_version_is_printed(wakewatch: Run) -> None:
    code, output, _ = wakewatch("--version")

    assert (code, output.split()[0]) == (0, "wakewatch")
