"""The report, on a morning written by hand at the date line, and on the simulated port."""

import csv
import json
import re
import subprocess
import sys
from base64 import b64decode
from datetime import UTC, datetime
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pytest
from outcomes import sql_tool
from python_calamine import CalamineWorkbook
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.flows.daily import daily
from wakewatch.flows.score import score
from wakewatch.models.ais.tracks import Reports
from wakewatch.models.packing import pack

NAMES = ["<script>alert(1)</script>", "=1+1", "浙岱渔 03456", "<r>&</r>"]
SIX = datetime(2024, 6, 1, 6, tzinfo=UTC).timestamp()
MORNING = """
INSERT INTO wakewatch.progress VALUES ('anomaly', '2024-05-25Z', '2024-06-01 11:59:30Z');
INSERT INTO wakewatch.models (detector, format, is_current, data_since, data_until, metrics)
VALUES ('anomaly', 1, true, now(), now(), '{}');
INSERT INTO wakewatch.seen_hours (detector, hour, reports, vessels, digests)
SELECT 'anomaly', generate_series('2024-06-01Z'::timestamptz, '2024-06-01 11:00Z', '1 hour'),
    1000, '{}', '{}';
INSERT INTO wakewatch.scored_hours SELECT detector, hour, 1 FROM wakewatch.seen_hours;
INSERT INTO wakewatch.zones (name, kind, first_day, last_day, geom)
VALUES ('<b>禁航区', 'no_entry', 101, 1231,
    'SRID=4326;MULTIPOLYGON(((-180 -17.1, -179.9 -17.1, -179.9 -16.9, -180 -16.9, -180 -17.1)))');
INSERT INTO wakewatch.alerts (detector, mmsi, kind, status, started_at, ended_at, key_at, score, geom, reason)
SELECT 'anomaly', mmsi, 'speed', status, '2024-06-01 06:20Z', '2024-06-01 06:40Z', '2024-06-01 06:30Z', score,
    ST_Point(lon, -17, 4326), 'Reason <' || mmsi || '>.'
FROM (VALUES (1, 'open', 0.8, 179.99), (2, 'confirmed', 0.7, -179.99), (3, 'dismissed', 0.9, 179.9),
    (4, 'open', 0.6, 179.9), (4, 'withdrawn', 1, 179.9)) AS given (mmsi, status, score, lon);
"""


@pytest.fixture
def morning(settings, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("WAKEWATCH_TIME_ZONE", "Asia/Shanghai")
    minutes = np.arange(60.0)
    lon = (359.9 + minutes / 300) % 360 - 180
    speed, course = np.full(60, 11.5), np.full(60, np.nan)
    reports = Reports(np.ones(60, np.int32), SIX + 60 * minutes, lon, np.full(60, -17.0), speed, course)
    track = "SRID=4326;MULTILINESTRING((179.9 -17, 180 -17), (-180 -17, -179.9 -17))"
    with sql_tool(settings) as connection:
        connection.execute(MORNING)
        for mmsi, name in enumerate(NAMES, 1):
            connection.execute(
                "INSERT INTO wakewatch.vessels VALUES (%s, %s, NULL, NULL, 70, 'cargo')", (mmsi, name)
            )
        connection.execute(
            "INSERT INTO wakewatch.evidence VALUES (1, %s, %s)", (pack(reports.arrays()), track)
        )
        yield connection


def report(*arguments):
    done = CliRunner().invoke(app, ["report", *arguments], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output


def words(page):
    return " ".join(unescape(re.sub(r"(?s)<style>.*</style>|<[^>]*>", "", page)).split())


def labels(page):
    """The texts in each picture."""
    pictures = (ElementTree.fromstring(b64decode(each)) for each in re.findall(r'base64,([^"]+)', page))
    return [[text.text for text in picture.findall(".//{*}text")] for picture in pictures]


def test_the_page_stands_alone_and_keeps_names_as_text(morning, tmp_path):
    summary = report("--top", "2")

    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "1 Jun 2024 08:00 to 20:00 (Asia/Shanghai): 4 alerts, 2 open." in summary
    assert "<script" not in page
    assert all(address.startswith(("data:", "#")) for address in re.findall(r'(?:src|href)="([^"]*)', page))
    assert re.findall(r'<article id="alert-(\d)', page) == ["1", "2"]
    for text in (
        *NAMES,
        "<b>禁航区",
        "Reason <1>.",
        "Reason <3>.",
        "1 Jun 14:20 to 14:40",
        "100% of the period",
    ):
        assert text in words(page)
    assert "No reports of this episode are kept." in words(page)

    overview, _feed, track, motion, _point = labels(page)
    for chart in overview, track:
        meridians = [label for label in chart if label.endswith(("E", "W"))]
        assert {label[-1] for label in meridians} == {"E", "W"}
        assert all(label.startswith(("179°", "180°")) for label in meridians)
        assert "A" in chart
    assert {"14:30", "Course (not reported)"} <= set(motion)


def test_the_other_formats_hold_the_same_alerts_with_names_as_text(morning, tmp_path):
    report("--out", "a.csv", "--out", "a.XLSX", "--out", "a.geojson")

    table = list(csv.DictReader((tmp_path / "a.csv").read_text(encoding="utf-8-sig").splitlines()))
    assert [row["name"] for row in table] == [NAMES[2], NAMES[0], "'=1+1", NAMES[3]]
    assert datetime.fromisoformat(table[0]["key_at"]).isoformat() == "2024-06-01T14:30:00+08:00"

    header, *cells = (
        CalamineWorkbook.from_path(tmp_path / "a.XLSX")
        .get_sheet_by_name("Alerts", load_merged_cells=False)
        .to_python()
    )
    assert header == list(table[0])
    assert [row[header.index("name")].strip() for row in cells] == [NAMES[2], *NAMES[:2], NAMES[3]]
    assert cells[0][header.index("key_at")].isoformat() == "2024-06-01T14:30:00"

    features = json.loads((tmp_path / "a.geojson").read_bytes())["features"]
    assert [feature["properties"]["name"] for feature in features] == [NAMES[2], *NAMES[:2], NAMES[3]]
    assert features[0]["geometry"] == {"type": "Point", "coordinates": [179.9, -17]}
    assert features[1]["geometry"]["coordinates"] == [
        [[179.9, -17], [180, -17]],
        [[-180, -17], [-179.9, -17]],
    ]


def test_a_calm_period_says_so_without_a_warning(morning, tmp_path):
    summary = report("--since", "2024-06-01T01:00", "--until", "2024-06-01T05:00")

    assert "no alerts" in summary
    assert "Warning" not in summary
    assert "There were no alerts in this period." in words((tmp_path / "report.html").read_text("utf-8"))


def test_hours_without_reports_or_verdicts_do_not_pass_for_calm(morning, tmp_path):
    morning.execute("""
        DELETE FROM wakewatch.seen_hours WHERE hour IN ('2024-06-01 01:00Z', '2024-06-01 02:00Z');
        UPDATE wakewatch.seen_hours SET reports = 100 WHERE hour = '2024-06-01 03:00Z';
        UPDATE wakewatch.scored_hours SET due = '{1}' WHERE hour = '2024-06-01 04:00Z'""")

    report("--since", "2024-06-01", "--until", "2024-06-01T05:00")

    page = words((tmp_path / "report.html").read_text("utf-8"))
    assert "No reports were scored for 1 Jun 2024 09:00 to 11:00." in page
    assert "Far fewer reports than usual arrived for 1 Jun 2024 11:00 to 12:00." in page
    assert "Reports are not yet fully scored for 1 Jun 2024 12:00 to 13:00." in page
    assert "20% of the period watched" in page
    assert "no alerts in the part of this period that was watched" in page


def test_hours_that_retention_has_cleared_still_count_as_watched(morning):
    morning.execute("""
        INSERT INTO wakewatch.watched_hours SELECT hour, 1, NULL, '{1}', reports FROM wakewatch.seen_hours;
        TRUNCATE wakewatch.seen_hours, wakewatch.scored_hours""")

    assert "Warning" not in report("--since", "2024-06-01", "--until", "2024-06-01T05:00", "--out", "a.csv")


def test_a_feed_that_has_stopped_is_the_first_warning(morning):
    first = report("--out", "a.csv").splitlines()[1]

    assert re.fullmatch(r"Warning: Nothing has been watched for [\d,]+ days: .* 1 Jun 2024 19:59\.", first)
    assert "nothing was watched" in report("--since", "2024-07-01", "--out", "a.csv")


def test_an_empty_database_gives_a_page_that_says_nothing_was_watched(settings, tmp_path):
    report("--out", str(tmp_path / "a.html"))

    page = words((tmp_path / "a.html").read_text("utf-8"))
    assert "Nothing was watched in this period." in page
    assert "There is no anomaly model." in page


def test_bad_input_is_explained_and_leaves_no_file(morning, tmp_path):
    (tmp_path / "folder.csv").mkdir()
    for arguments, message in (
        (["--out", "a.pdf"], "End it in one of .html, .csv"),
        (["--out", "absent/a.csv"], "Cannot write absent/a.csv: No such file"),
        (["--out", "folder.csv"], "Cannot write folder.csv: Is a directory"),
        (["--since", "2024-06-02", "--until", "2024-06-01"], "must be before --until"),
        (["--until", "1999-01-01"], "is not between 2000 and 2100"),
    ):
        with pytest.raises(WakewatchError, match=message):
            report(*arguments)
    assert [path.name for path in tmp_path.iterdir()] == ["folder.csv"]


def test_the_report_needs_neither_learning_library():
    code = "import sys, wakewatch.report.page, wakewatch.report.files; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout

    assert not {"tensorflow", "xgboost"} & set(modules.split())


class TestOnTheSimulatedPort:
    @pytest.fixture
    def template(self, trained):
        return "trained"

    def test_the_daily_flow_draws_the_top_alerts_over_the_usual_traffic(self, settings, load, evening, port):
        load(evening)
        score()

        summary = daily()

        (path,) = (settings.home / "reports").iterdir()
        assert re.fullmatch(r"\d{4}-\d\d-\d\d\.html", path.name)
        assert summary.endswith(f"Wrote {path}")
        page = path.read_text(encoding="utf-8")
        assert all(str(case.mmsi) in words(page) for case in port.cases if case.kind != "imitation")
        articles = re.findall(r"(?s)<article.*?</article>", page)
        assert len(articles) >= 6
        maps = [b64decode(re.findall(r'base64,([^"]+)', article)[0]) for article in articles]
        assert all(b"<image" in chart for chart in maps)  # only the usual traffic is drawn as pixels
