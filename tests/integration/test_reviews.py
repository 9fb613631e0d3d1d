"""An officer's day: alerts, reviews, silences, zones and rules."""

import json
from datetime import UTC, datetime, timedelta

import pytest
import shapely
from outcomes import OUTCOME, assert_as_if_scored_at_once, execute, read
from psycopg.errors import RaiseException
from typer.testing import CliRunner

from wakewatch.cli import app
from wakewatch.errors import WakewatchError
from wakewatch.flows.rescore import rescore
from wakewatch.flows.score import score

HOUR = timedelta(hours=1)


@pytest.fixture
def template(trained):
    return "trained"


def run(*arguments):
    return CliRunner().invoke(app, [str(each) for each in arguments], catch_exceptions=False).stdout


def alerts_on(engine, case):
    kinds = "= 'imitation'" if case.kind == "imitation" else "IN ('position', 'course', 'speed')"
    return read(
        engine, f"SELECT * FROM reporting.alerts WHERE mmsi = {case.mmsi} AND kind {kinds} ORDER BY 1"
    )


def case_of(port, kind):
    return next(case for case in port.cases if case.kind == kind)


def again(port):
    rescore(port.history_until - 2 * HOUR, port.history_until + 9 * HOUR)


def load_zone(tmp_path, name, lon, lat, *options, size=0.1):
    shape = shapely.Point(lon, lat).buffer(size).__geo_interface__
    (tmp_path / "z.json").write_text(
        json.dumps({"type": "Feature", "properties": {"name": name}, "geometry": shape})
    )
    return run("zones", tmp_path / "z.json", *options)


def test_an_officer_lists_opens_and_reviews_an_alert(bureau, engine, port):
    case = case_of(port, "speed")
    execute(bureau, f"UPDATE voyages SET name = E'[red]海\\x1b[2J' WHERE mmsi = {case.mmsi}")
    score()
    (alert,) = alerts_on(engine, case).itertuples()

    scores = [float(line.split()[1]) for line in run("alerts").splitlines()[:-2:2]]
    assert scores == sorted(scores, reverse=True)
    assert len(scores) >= len(port.cases)
    assert run("alerts", "--mmsi", case.mmsi, "--kind", "speed").split()[0] == str(alert.alert_id)
    assert run("alerts", "--mmsi", case.mmsi, "--until", case.started_at - HOUR).startswith("No alerts")

    run("review", alert.alert_id, "dismiss", "--note", "pilot'; --")
    execute(engine, f"SELECT reporting.review({alert.alert_id}, 'confirm', 'second look', 'course')")

    shown = run("alerts", alert.alert_id)
    assert all(
        part in shown for part in ("course, confirmed", "[red]海", alert.reason, "pilot'; --", "episode")
    )
    assert "\x1b" not in shown
    reviews = read(engine, "SELECT status, kind, reviewer FROM reporting.reviews ORDER BY review_id")
    assert reviews[["status", "kind"]].to_numpy().tolist() == [
        ["dismissed", "speed"],
        ["confirmed", "course"],
    ]
    assert reviews.reviewer[0].endswith(" as postgres")
    for change in (
        "DELETE FROM wakewatch.reviews",
        "UPDATE wakewatch.reviews SET note = ''",
        "TRUNCATE wakewatch.reviews",
    ):
        with pytest.raises(RaiseException, match="only ever added to"):
            execute(engine, change)
    for arguments, message in [
        ((999, "confirm"), "no alert 999"),
        ((alert.alert_id, "confirm", "--kind", "dark"), "Only"),
    ]:
        with pytest.raises(WakewatchError, match=message):
            run("review", *arguments)


def test_a_reviewed_episode_keeps_its_alert_whatever_becomes_of_its_reports(bureau, engine, port):
    case = case_of(port, "course")
    score(until=case.ended_at - timedelta(minutes=5))
    (alert_id,) = alerts_on(engine, case).alert_id
    run("review", alert_id, "dismiss")

    def state():
        return alerts_on(engine, case)[["alert_id", "status"]].to_numpy().tolist()

    score()
    again(port)
    assert state() == [[alert_id, "dismissed"]]
    own = f"mmsi = {case.mmsi} AND ts > '{case.started_at - HOUR / 6}'"
    execute(
        bureau, f"CREATE TABLE lost AS SELECT * FROM voyages WHERE {own}; DELETE FROM voyages WHERE {own}"
    )
    score()
    assert state() == [[alert_id, "dismissed"]]
    execute(bureau, "INSERT INTO voyages TABLE lost")
    score()
    assert state() == [[alert_id, "dismissed"]]


def test_a_jump_after_a_dismissed_turn_is_a_new_alert_that_points_to_it(bureau, engine, port):
    case = case_of(port, "course")
    score(until=case.ended_at + HOUR / 6)
    (turn,) = alerts_on(engine, case).alert_id
    run("review", turn, "dismiss")
    later = f"mmsi = {case.mmsi} AND ts > '{case.ended_at + HOUR / 4}'"
    execute(bureau, f"UPDATE voyages SET lat = lat + 0.4 WHERE {later}")

    for step in score, lambda: again(port):
        step()
        old, new = alerts_on(engine, case).itertuples()
        assert (old.kind, old.status, old.ended_at < case.ended_at + HOUR / 4) == (
            "course",
            "dismissed",
            True,
        )
        assert (new.kind, new.status, new.follows_alert_id) == ("position", "open", turn)
        assert new.reason.startswith("Its position jumped 44.")
    assert f"Follows: alert {turn}" in run("alerts", new.alert_id)


def test_a_silence_of_one_kind_does_not_hide_a_jump_in_the_same_episode(bureau, engine, port):
    case = case_of(port, "course")
    run("silence", "--kind", "course", "--since", "2024-06-01", "--until", "2024-06-02")
    execute(bureau, f"UPDATE voyages SET lat = lat + 0.4 WHERE mmsi = {case.mmsi} AND ts > '{case.ended_at}'")

    score()

    assert alerts_on(engine, case).status.tolist() == ["open"]


@pytest.mark.parametrize(
    ("later_kn", "hours", "statuses"),
    [
        (13, 2, ["dismissed"]),
        (25, 2, ["dismissed", "open"]),
        (12, 4, ["dismissed", "open"]),
        ("CASE WHEN n < 77 THEN 25 WHEN n BETWEEN 77 AND 119 THEN 5 ELSE 12 END", 2, ["dismissed", "open"]),
    ],
    ids=["running on", "much faster", "long after", "one burst"],
)
def test_a_dismissed_rule_alert_covers_only_more_of_the_same(
    bureau, engine, tmp_path, later_kn, hours, statuses
):
    load_zone(tmp_path, "Fjord", 20, 1, "--kind", "speed_limit", "--speed-limit", 8, size=2)
    execute(engine, "UPDATE wakewatch.models SET is_current = false")
    execute(
        bureau,
        f"""TRUNCATE voyages; INSERT INTO voyages (mmsi, ts, lon, lat, sog, cog)
        SELECT 201000001, '2024-06-01 08:00Z'::timestamptz + n * interval '1m', 20, n / 300.0,
            CASE WHEN n < 70 THEN 12 ELSE {later_kn} END, 0
        FROM generate_series(0, {hours * 60 - 1}) AS n""",
    )
    score(until=datetime(2024, 6, 1, 8, 30, tzinfo=UTC))
    run("review", 1, "dismiss")

    for hour in range(9, 13):
        score(until=datetime(2024, 6, 1, hour, 30, tzinfo=UTC))
    run("review", 1, "dismiss", "--note", "once more")
    rescore(datetime(2024, 6, 1, 10 if hours > 2 else 9, tzinfo=UTC), datetime(2024, 6, 2, tzinfo=UTC))

    alerts = read(engine, "SELECT status, follows_alert_id FROM reporting.alerts ORDER BY alert_id")
    assert alerts.status.tolist() == statuses
    assert set(alerts.follows_alert_id[1:]) <= {1}


def test_a_dismissed_suspect_is_raised_again_when_it_works_in_a_closure(bureau, engine, port, tmp_path):
    case = case_of(port, "imitation")
    score(until=port.history_until + HOUR)
    (first,) = alerts_on(engine, case).itertuples()
    run("review", first.alert_id, "dismiss")
    score(until=port.history_until + 2 * HOUR)
    assert alerts_on(engine, case).status.tolist() == ["dismissed"]
    load_zone(tmp_path, "Bank", first.longitude, first.latitude, "--kind", "closure", size=1)

    score()

    _, new = alerts_on(engine, case).itertuples()
    assert (new.status, new.follows_alert_id, new.score > 1) == ("open", first.alert_id, True)
    run("review", new.alert_id, "confirm")
    again(port)
    assert alerts_on(engine, case).status.tolist() == ["dismissed", "confirmed"]


def test_a_jump_across_a_gap_of_hours_follows_late_reports(bureau, engine):
    voyage = """INSERT INTO voyages (mmsi, ts, lon, lat, sog, cog, ship_type)
        SELECT 201000001, '2024-06-01 {}Z'::timestamptz + n * interval '1m', {}, n / 300.0, 12, 0, 70
        FROM generate_series(0, 9) AS n"""
    own = "SELECT kind, status, reason FROM reporting.alerts WHERE mmsi = 201000001 AND model_version IS NULL"
    execute(bureau, voyage.format("11:30", 30))
    score()
    assert read(engine, own).empty

    execute(bureau, voyage.format("07:00", 20))
    score()

    ((kind, status, reason),) = read(engine, own).to_numpy()
    assert (kind, status, reason[:48]) == (
        "position",
        "open",
        "Its position jumped 1,112 km across a gap of 4 h",
    )
    execute(bureau, "UPDATE voyages SET lon = 30 WHERE mmsi = 201000001")
    score()
    assert read(engine, own).status.tolist() == ["withdrawn"]


def test_a_silence_goes_by_the_time_of_the_behaviour_and_keeps_its_alerts(bureau, engine, port):
    before, after = case_of(port, "speed"), case_of(port, "course")
    run(
        "silence",
        "--mmsi",
        before.mmsi,
        "--since",
        before.started_at - HOUR,
        "--until",
        before.ended_at + 2 * HOUR,
    )
    run("silence", "--mmsi", after.mmsi, "--until", "2099-01-01")
    score()
    assert [alerts_on(engine, case).status.item() for case in (before, after)] == ["silenced", "open"]

    assert "kind course" in run(
        "silence", "--kind", "course", "--since", "2024-06-01", "--until", "2024-06-02"
    )
    run("silence", "--lift", 1)
    again(port)

    assert [alerts_on(engine, case).status.item() for case in (before, after)] == ["open", "silenced"]


def test_zones_name_alerts_excuse_turns_in_port_and_put_an_impostor_in_a_closure_first(
    bureau, engine, port, tmp_path
):
    score()
    turn, impostor = (alerts_on(engine, case_of(port, kind)).iloc[0] for kind in ("course", "imitation"))
    load_zone(tmp_path, "Roads", turn.longitude, turn.latitude, "--kind", "anchorage")
    bank = "Bank", impostor.longitude, impostor.latitude, "--kind", "closure", "--season"
    load_zone(tmp_path, *bank, "11-01/05-31")
    assert read(engine, "SELECT max(score) FROM reporting.alerts")["max"].item() <= 1
    assert alerts_on(engine, case_of(port, "course")).zone.item() == "Roads"

    assert "Bank: closure, 11-01/06-01" in load_zone(tmp_path, *bank, "11-01/06-01")
    again(port)

    first = read(engine, "SELECT * FROM reporting.alerts ORDER BY score DESC").iloc[0]
    assert (first.kind, first.zone, first.reason[:27]) == ("imitation", "Bank", "At work in the closure Bank")
    assert alerts_on(engine, case_of(port, "course")).status.item() == "withdrawn"
    run("silence", "--zone", "bank", "--since", "2024-06-01", "--until", "2024-06-02")
    assert alerts_on(engine, case_of(port, "imitation")).status.item() == "silenced"


def test_rule_alerts_are_the_same_in_pieces_and_can_be_switched_off(
    bureau, engine, port, evening, tmp_path, monkeypatch
):
    nine = port.history_until + HOUR
    fishing = evening[(evening.ship_type == 30).fillna(False) & evening.sog.between(2, 4)]
    worker = fishing[fishing.mmsi == fishing.mmsi.mode()[0]].iloc[-1]
    load_zone(tmp_path, "Bank", worker.lon, worker.lat, "--kind", "closure")
    load_zone(tmp_path, "Range", 20, 0.1, "--kind", "no_entry", "--speed-limit", 8, size=0.05)
    minutes = f"""generate_series(0, 170) AS n,
        LATERAL (SELECT '{nine - HOUR}'::timestamptz + n * interval '1m') AS t (ts)"""
    execute(
        bureau,
        f"""INSERT INTO voyages (mmsi, ts, lon, lat, sog, cog, ship_type)
        SELECT 201000001, ts, 20, n / 300.0, 12, 0, CASE WHEN n < 30 THEN 30 ELSE 70 END
        FROM {minutes} WHERE n < 58
        UNION ALL SELECT 201000002, ts, 30 + mod(n, 2), 5, 0, 0, 70 FROM {minutes}
        UNION ALL SELECT 202000000 + k, ts, 20.01, 0.16 + k / 50.0, 0, 0, 70
        FROM {minutes}, generate_series(0, 8) AS k""",
    )
    execute(
        bureau,
        """CREATE TABLE late AS SELECT * FROM voyages WHERE mmsi >= 202000000;
        DELETE FROM voyages WHERE mmsi >= 202000000""",
    )
    for minute in (-25, 10, 70):
        score(until=nine + timedelta(minutes=minute))
    score()
    assert "dark" not in set(read(engine, OUTCOME["alerts"]).kind)
    execute(bureau, "INSERT INTO voyages TABLE late")
    score()

    found = read(
        engine,
        "SELECT kind, mmsi, zone FROM reporting.alerts WHERE status = 'open' AND model_version IS NULL",
    )
    assert set(found.fillna("").itertuples(index=False)) >= {
        ("speed_limit", 201000001, "Range"),
        ("no_entry", 201000001, "Range"),
        ("type_change", 201000001, "Range"),
        ("dark", 201000001, ""),
        ("shared_mmsi", 201000002, ""),
        ("closure_fishing", worker.mmsi, "Bank"),
    }
    assert (found.mmsi > 201000000).sum() == 5
    assert_as_if_scored_at_once(engine)

    for rule in ("DARK", "NO_ENTRY"):
        monkeypatch.setenv(f"WAKEWATCH_RULES__{rule}", "false")
    execute(engine, "TRUNCATE wakewatch.alerts CASCADE")
    again(port)
    assert set(found.kind) - set(read(engine, OUTCOME["alerts"]).kind) == {"dark", "no_entry"}
