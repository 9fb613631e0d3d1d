"""Every report counts once, however it arrives and whatever happens to the run."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given
from hypothesis import settings as examples
from hypothesis import strategies as st
from outcomes import (
    OUTCOME,
    assert_as_if_scored_at_once,
    execute,
    forget_scores,
    outcome,
    read,
    waiting_backend,
)
from pandas.testing import assert_frame_equal

from wakewatch.errors import UnreachableError, WakewatchError
from wakewatch.flows.rescore import rescore
from wakewatch.flows.score import score
from wakewatch.scoring import batch
from wakewatch.tasks.score import score_next_batch

HOUR = timedelta(hours=1)
EIGHT = datetime(2024, 6, 1, 8, tzinfo=UTC)
WINDOWS = "SELECT count(*) FROM reporting.anomaly_verdicts"


@pytest.fixture
def template(trained):
    return "trained"


@pytest.fixture
def feed(bureau):
    """`voyages` is empty, with an id. Gives a function that lets in the rows that meet a condition."""
    execute(bureau, "ALTER TABLE voyages RENAME TO waiting; CREATE TABLE voyages (LIKE waiting, id serial)")

    def let_in(condition="true", connection=None):
        statement = f"""WITH gone AS (DELETE FROM waiting WHERE {condition} RETURNING *)
            INSERT INTO voyages SELECT * FROM gone ORDER BY md5(gone::text)"""
        connection.exec_driver_sql(statement) if connection else execute(bureau, statement)

    return let_in


def test_any_cut_order_and_lateness_give_what_one_run_does(feed, bureau, engine):
    feed()
    execute(bureau, "ALTER TABLE voyages DROP id")
    score()
    expected = outcome(engine)

    @examples(max_examples=4, suppress_health_check=list(HealthCheck))
    @given(st.lists(st.integers(0, 300), min_size=2, max_size=4), st.integers(0, 200), st.integers(0, 99))
    @example([60, 120, 180, 240], 0, 0)
    def replay(runs_min, latest_min, seed):
        execute(
            bureau,
            "INSERT INTO waiting TABLE voyages; TRUNCATE voyages",
        )
        forget_scores(engine)
        # Some rows are late on their own, and some with all that their vessel sent in a quarter of an hour.
        sender = f"CASE WHEN mod(mmsi + {seed}, 2) = 0 THEN ts ELSE date_bin('15m', ts, '2024-01-01') END"
        delay = f"abs(hashtext(concat({seed}, mmsi, {sender})) / 2.0^31)^2 * interval '{latest_min} min'"
        for minute in sorted(runs_min):
            feed(f"ts + {delay} < '{EIGHT - HOUR + timedelta(minutes=minute)}'")
            score()
        feed()
        score()

        for name, rows in outcome(engine).items():
            assert_frame_equal(rows, expected[name], check_exact=True, obj=name)

    replay()


@pytest.mark.parametrize("arrival", ["", "id"])
def test_a_transaction_that_commits_after_a_later_one_is_scored(feed, bureau, engine, monkeypatch, arrival):
    monkeypatch.setenv("WAKEWATCH_SOURCE__COLUMNS__ARRIVAL", arrival)
    slow_rows = f"mod(mmsi, 2) = 0 AND ts < '{EIGHT + 2 * HOUR}'"
    with bureau.begin() as slow:
        feed(slow_rows, slow)
        feed(f"NOT ({slow_rows})")
        score()

    assert score().windows["anomaly"] > 0
    assert_as_if_scored_at_once(engine)


@pytest.mark.parametrize("dated", [EIGHT + 3 * HOUR, EIGHT - 9999 * HOUR], ids=["now", "long ago"])
def test_a_late_type_is_taken_up_and_only_its_vessel_scored_again(
    feed, bureau, engine, port, configure, dated
):
    mmsi = next(case.mmsi for case in port.cases if case.kind == "imitation")
    execute(bureau, "CREATE TABLE types AS SELECT mmsi, min(ts) AS ts, ship_type FROM waiting GROUP BY 1, 3")
    execute(bureau, f"UPDATE types SET ship_type = 0 WHERE mmsi = {mmsi}")
    configure('late_hours = 1\nsource.identities = "types"')
    feed()
    score()
    verdict = f"SELECT verdict FROM reporting.imitation_verdicts WHERE mmsi = {mmsi}"
    others = f"SELECT xmin::text FROM wakewatch.anomaly_windows WHERE mmsi <> {mmsi} ORDER BY mmsi, slot"
    before = read(engine, others)
    assert read(engine, verdict).verdict.item() == "type_unknown"

    execute(bureau, f"INSERT INTO types VALUES ({mmsi}, '{dated}', 70)")
    score()

    assert read(engine, verdict).verdict.item() == "suspected"
    assert_frame_equal(read(engine, others), before)
    assert_as_if_scored_at_once(engine)


def test_an_alert_that_corrected_reports_disprove_is_withdrawn(feed, bureau, engine):
    (mmsi,) = read(
        bureau, "SELECT mode() WITHIN GROUP (ORDER BY mmsi) FROM waiting WHERE ship_type = 60"
    ).iloc[0]
    wrong = f"mmsi = {mmsi} AND sog > 5 AND ts BETWEEN '{EIGHT}' AND '{EIGHT + HOUR / 2}'"
    feed()
    execute(bureau, f"UPDATE voyages SET lat = lat + 1 WHERE {wrong}")
    score()
    own = f"SELECT alert_id, status FROM reporting.alerts WHERE mmsi = {mmsi} AND kind = 'position'"
    (alert_id,) = read(engine, own).alert_id

    execute(bureau, f"UPDATE voyages SET lat = lat - 1 WHERE {wrong}")
    score()

    assert read(engine, own).to_numpy().tolist() == [[alert_id, "withdrawn"]]


@pytest.mark.parametrize("arrival", ["", "id"])
def test_rows_that_come_too_late_are_counted_until_they_are_rescored(
    feed, bureau, engine, monkeypatch, arrival
):
    monkeypatch.setenv("WAKEWATCH_SOURCE__COLUMNS__ARRIVAL", arrival)
    monkeypatch.setenv("WAKEWATCH_LATE_HOURS", "1")
    if arrival:
        monkeypatch.setattr("wakewatch.scoring.lateness.AUDITED_DAYS", 0)
    feed(f"mod(mmsi, 2) = 0 OR date_trunc('hour', ts) <> '{EIGHT}'")
    score()
    score()
    (late,) = read(bureau, "SELECT count(*) FROM waiting").iloc[0]
    feed()

    scored = score()

    assert scored.windows == {}
    assert f"{late:,} reports arrived too late" in str(scored)
    assert "rescore --since 2024-06-01T08:00 --until 2024-06-01T09:00" in str(scored)
    assert "too late" not in str(rescore(EIGHT, EIGHT + HOUR))
    assert "too late" not in str(score())
    assert_as_if_scored_at_once(engine)


def test_a_new_model_takes_over_only_the_hours_that_rescore_names(bureau, engine):
    score()
    before = outcome(engine)
    execute(
        engine,
        """UPDATE wakewatch.models SET is_current = false WHERE version = 1;
        INSERT INTO wakewatch.models (detector, format, is_current, data_since, data_until, metrics)
        SELECT detector, format, true, data_since, data_until, metrics
        FROM wakewatch.models WHERE version = 1;
        INSERT INTO wakewatch.model_files SELECT 3, name, content
        FROM wakewatch.model_files WHERE version = 1""",
    )
    assert score().windows == {}

    rescore(EIGHT + HOUR / 2, EIGHT + 2 * HOUR)

    hours = "SELECT DISTINCT date_part('hour', slot), model_version FROM wakewatch.anomaly_windows"
    assert dict(read(engine, hours).to_numpy()) == {6: 1, 7: 1, 8: 3, 9: 3, 10: 1, 11: 1}
    assert len(read(engine, hours)) == 6
    assert_frame_equal(outcome(engine)["alerts"], before["alerts"])
    with pytest.raises(WakewatchError, match="no reports in that period"):
        rescore(EIGHT + 90 * HOUR, EIGHT + 99 * HOUR)


def test_verdicts_stay_when_the_source_drops_its_oldest_rows(bureau, engine):
    score()
    before = outcome(engine)
    spared = before["imitation_verdicts"].mmsi[0]
    execute(bureau, f"DELETE FROM voyages WHERE ts < '{EIGHT + 2.5 * HOUR}' AND mmsi <> {spared}")

    assert score().windows == {}
    assert_frame_equal(outcome(engine)["anomaly_verdicts"], before["anomaly_verdicts"])

    rescore(EIGHT - 9 * HOUR, EIGHT + 9 * HOUR, drop_empty=True)
    assert set(
        read(engine, f"SELECT mmsi FROM reporting.anomaly_verdicts WHERE ended_at < '{EIGHT + HOUR}'").mmsi
    ) <= {spared}


def test_swapped_axes_and_doubled_rows_that_are_corrected_are_noticed(bureau, engine):
    execute(bureau, "INSERT INTO voyages TABLE voyages; UPDATE voyages SET lon = lat, lat = lon")
    score()
    execute(bureau, "UPDATE voyages SET lon = lat, lat = lon")

    assert score().windows["anomaly"] > 0
    assert_as_if_scored_at_once(engine)


def test_rows_dated_ahead_stall_nothing(feed, bureau, engine):
    feed(f"ts < '{EIGHT + HOUR}'")
    ahead = "unnest(ARRAY[now() + '20 days', 'infinity', '9999-01-01', '1970-01-01'])"
    execute(
        bureau, f"INSERT INTO voyages (mmsi, ts, lon, lat) SELECT DISTINCT mmsi, {ahead}, 1, 1 FROM voyages"
    )
    assert score().plan.frontier < EIGHT + HOUR
    feed()

    assert score().plan.frontier > EIGHT + 3 * HOUR
    assert_as_if_scored_at_once(engine)


def test_a_week_of_downtime_is_read_in_bounded_batches(bureau, engine, monkeypatch):
    score()
    execute(
        bureau,
        """INSERT INTO voyages SELECT mmsi, ts + day * interval '1 day', lon, lat, sog, cog, heading,
        ship_type FROM voyages, generate_series(1, 8) AS day WHERE mod(mmsi, 9) = 0;
        CREATE INDEX ON voyages (ts)""",
    )
    (day,) = read(bureau, "SELECT count(*) FROM voyages WHERE ts >= '2024-06-09'").iloc[0]
    monkeypatch.setattr("wakewatch.scoring.batch.BATCH_REPORTS", 2 * day)
    monkeypatch.setattr("wakewatch.scoring.batch.LONGEST_PAUSE", 100 * HOUR)
    sizes, pull = [], batch._read
    monkeypatch.setattr(batch, "_read", lambda *a: (h := pull(*a), sizes.append(len(h.reports)))[0])

    score()

    days = read(engine, f"{WINDOWS} WHERE started_at >= '2024-06-02' GROUP BY started_at::date")
    assert days["count"].tolist() == [days["count"][0]] * 8
    assert max(sizes) <= 2 * day


def test_two_scorers_at_once_do_the_work_once(bureau, engine):
    with ThreadPoolExecutor(2) as pool:
        runs = [future.result().windows for future in [pool.submit(score) for _ in range(2)]]

    assert sorted(map(len, runs)) == [0, 2]
    assert_as_if_scored_at_once(engine)


@pytest.mark.parametrize("table", ["progress", "imitation_history"], ids=["planning", "after most writes"])
def test_a_killed_run_leaves_nothing_half_written(bureau, engine, table):
    with engine.begin() as obstacle:
        obstacle.exec_driver_sql(f"LOCK wakewatch.{table} IN SHARE MODE")
        with subprocess.Popen([Path(sys.executable).with_name("wakewatch"), "score"]) as scorer:
            try:
                waiting_backend(engine)
            finally:
                scorer.kill()

    assert all(rows.empty for rows in outcome(engine).values())
    score()
    assert_as_if_scored_at_once(engine)


def test_a_dropped_connection_leaves_the_work_to_the_next_run(bureau, engine):
    with ThreadPoolExecutor(1) as pool, engine.begin() as obstacle:
        obstacle.exec_driver_sql("LOCK wakewatch.imitation_history IN SHARE MODE")
        run = pool.submit(score)
        execute(engine, f"SELECT pg_terminate_backend({waiting_backend(engine)})")
        assert isinstance(run.exception(), UnreachableError)

    assert read(engine, WINDOWS)["count"].item() == 0
    score()
    assert_as_if_scored_at_once(engine)


def test_a_task_that_loses_its_database_is_tried_again(bureau, engine, monkeypatch):
    monkeypatch.setattr(score_next_batch, "retries", 1)
    with ThreadPoolExecutor(1) as pool:
        with engine.begin() as obstacle:
            obstacle.exec_driver_sql("LOCK wakewatch.imitation_history IN SHARE MODE")
            run = pool.submit(score)
            execute(engine, f"SELECT pg_terminate_backend({waiting_backend(engine)})")

        assert run.result().windows["anomaly"] == read(engine, WINDOWS)["count"].item() > 0


def test_codes_north_the_date_line_and_repeats_raise_no_alert(bureau, engine):
    minutes = np.arange(0, 180, 0.5)
    north = pd.DataFrame({"mmsi": 200_900_001, "ts": EIGHT + pd.to_timedelta(minutes, "min"), "sog": 12.0})

    def sail(mmsi, lon, course_deg):
        steps = 12 / 120 / 60 * np.exp(1j * np.radians(course_deg))
        path = np.cumsum(steps) - steps / 2
        lon = (lon + path.imag + 180) % 360 - 180
        return north.assign(mmsi=mmsi, lon=lon, lat=path.real + 0.5, cog=course_deg % 360, ship_type=70)

    steady = np.full(len(minutes), 90.0)
    coded, heard_twice = sail(200_900_003, 20, steady), sail(200_900_004, 30, steady)
    coded.loc[::7, ["lon", "lat"]] = 181, 91
    coded.loc[::11, ["lon", "lat"]] = 0, 0
    coded.loc[::5, "sog"], coded.loc[::3, "cog"] = 102.3, 360
    coded.loc[::13, ["sog", "cog"]] = 63, 511
    voyages = [
        sail(200_900_001, 10, np.linspace(-6, 6, len(minutes))),
        sail(200_900_002, 179.7, steady),
        coded,
        *(heard_twice.assign(ts=heard_twice.ts + timedelta(seconds=s)) for s in (0, 0, 9)),
    ]
    execute(bureau, "TRUNCATE voyages")
    pd.concat(voyages).to_sql("voyages", bureau, if_exists="append", index=False)

    score()

    assert read(engine, f"{WINDOWS} GROUP BY mmsi")["count"].tolist() == [19] * 4
    assert read(engine, OUTCOME["alerts"]).empty
