"""The frontier, and what becomes due as it, the settings and the vessels' identities change."""

from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest
from outcomes import execute, sql_tool
from pandas.testing import assert_frame_equal

from wakewatch.config.settings import Settings
from wakewatch.errors import WakewatchError
from wakewatch.flows.rescore import rescore
from wakewatch.flows.score import score
from wakewatch.ingest.load import ingest_file
from wakewatch.source.frontier import find_frontier
from wakewatch.source.reader import open_source
from wakewatch.store.engine import database

START, HOUR = datetime(2024, 1, 1, tzinfo=UTC), timedelta(hours=1)
WINDOWS = "SELECT * FROM reporting.imitation_windows ORDER BY window_id"


@pytest.mark.parametrize(
    ("spells", "frontier_h"),
    [
        pytest.param([(253, 0, 5), (2, 1152, 1154)], 5, id="two strays for hours"),
        pytest.param([(30, 0, 5), (2, 1152, 1152)], 5, id="two strays in a small feed"),
        pytest.param([(253, 0, 5), (4, 500, 503), (2, 1152, 1154)], 5, id="strays after strays"),
        pytest.param([(253, 0, 5), (100, 1152, 1152)], 1152, id="resumed"),
        pytest.param([(253, 0, 5), (3, 6, 8)], 8, id="shrunk"),
        pytest.param([(253, 0, 5), (3, 100, 130)], 130, id="resumed smaller for good"),
        pytest.param([(2, 0, 5), (2, 100, 100)], 100, id="two vessels"),
        pytest.param([(1, 0, 5), (1, 100, 100)], 100, id="one vessel"),
    ],
)
def test_the_frontier_follows_the_feed_and_not_its_strays(settings, spells, frontier_h):
    with sql_tool(settings) as connection, open_source(settings) as source:
        connection.execute("CREATE TABLE ais.everything PARTITION OF ais.positions DEFAULT")
        for vessels, first_h, last_h in spells:
            connection.execute(
                """INSERT INTO ais.positions (ts, mmsi, geom) SELECT ts, 367000000 + n, ST_Point(0, 0, 4326)
                FROM generate_series(1, %s::integer) AS n, generate_series(%s, %s, interval '10m') AS ts""",
                (vessels, START + first_h * HOUR, START + last_h * HOUR),
            )

        assert find_frontier(source) == START + frontier_h * HOUR


@pytest.fixture(scope="session")
def imitation_only(trained, server, port, tmp_path_factory):
    """A database with the port's reports and an imitation model."""
    execute(server, "CREATE DATABASE imitation_only TEMPLATE trained")
    port.write_csv(path := tmp_path_factory.mktemp("port") / "port.csv")
    with database(Settings(database_url=str(server.url.set(database="imitation_only")))) as engine:
        execute(engine, "DELETE FROM wakewatch.models WHERE detector = 'anomaly'")
        ingest_file(engine, path)
    return "imitation_only"


class TestWithAModel:
    @pytest.fixture
    def template(self, imitation_only):
        return imitation_only

    def test_the_frontier_falls_when_its_reports_are_deleted_and_the_operator_asks(self, engine, load, port):
        end = port.reports.ts.max()
        score()
        before = pd.read_sql(WINDOWS, engine)
        misdated = port.reports[port.reports.ts > end - 2 * HOUR]
        load(misdated.assign(ts=misdated.ts + 1000 * HOUR))
        assert score().windows["imitation"] > 0
        assert score(until=end).plan.frontier == end + 1000 * HOUR

        execute(engine, f"DELETE FROM ais.positions WHERE ts > '{end}'")
        with pytest.raises(
            WakewatchError, match="--since 2024-07-13T02:00 --until 2024-07-13T04:00 --drop-empty"
        ):
            score()
        rescore(datetime(2024, 7, 13, 2, tzinfo=UTC), datetime(2024, 7, 13, 4, tzinfo=UTC), drop_empty=True)

        assert score(until=end - HOUR).plan.frontier == end
        assert_frame_equal(pd.read_sql(WINDOWS, engine), before)
        assert score().windows == {}

    def test_raising_first_score_days_scores_older_reports(self, engine, monkeypatch):
        monkeypatch.setenv("WAKEWATCH_FIRST_SCORE_DAYS", "0.1")
        assert "set first_score_days to 1 " in str(score())

        monkeypatch.setenv("WAKEWATCH_FIRST_SCORE_DAYS", "1")

        assert "first_score_days" not in str(score())
        assert score().windows == {}
        in_two_steps = pd.read_sql(WINDOWS, engine)
        tables = ("progress", "seen_hours", "scored_hours", "imitation_windows")
        execute(engine, "TRUNCATE " + ", ".join(f"wakewatch.{table}" for table in tables))
        score()
        assert_frame_equal(in_two_steps, pd.read_sql(WINDOWS, engine))

    def test_a_name_that_arrives_alone_reaches_the_views_and_the_verdict(self, engine, load, port):
        mmsi = port.reports.mmsi[port.reports.name.str.contains("NET BUOY")].iloc[0]
        own = f"SELECT name, verdict FROM reporting.imitation_verdicts WHERE mmsi = {mmsi}"
        execute(engine, f"UPDATE ais.identities SET name = NULL WHERE mmsi = {mmsi}")
        score()
        assert pd.read_sql(own, engine).verdict.item() != "likely_gear"

        load(port.reports[port.reports.mmsi == mmsi].head(1).assign(name="NET BUOY 7"))
        score()

        assert pd.read_sql(own, engine).to_numpy().tolist() == [["NET BUOY 7", "likely_gear"]]
        progress = "SELECT xmin::text FROM wakewatch.progress"
        before = pd.read_sql(progress, engine)
        assert score().windows == {}
        assert_frame_equal(pd.read_sql(progress, engine), before)

    def test_a_buoys_name_does_not_clear_a_suspect(self, engine, port):
        mmsi = next(case.mmsi for case in port.cases if case.kind == "imitation")
        own = f"""SELECT v.name, verdict, status FROM reporting.imitation_verdicts AS v
            JOIN reporting.alerts USING (mmsi) WHERE mmsi = {mmsi}"""
        score()

        execute(engine, f"UPDATE ais.identities SET name = 'NET BUOY 1' WHERE mmsi = {mmsi}")
        score()

        assert pd.read_sql(own, engine).to_numpy().tolist() == [["NET BUOY 1", "suspected", "open"]]

    def test_a_disguise_that_is_dropped_before_the_run_still_raises_its_alert(self, engine, port):
        mmsi = next(case.mmsi for case in port.cases if case.kind == "imitation")
        last = port.reports[port.reports.mmsi == mmsi].tail(1)
        execute(
            engine,
            f"UPDATE ais.identities SET ship_type = 30 WHERE mmsi = {mmsi} AND ts = '{last.ts.item()}'",
        )

        score()

        own = f"""SELECT verdict, status FROM reporting.imitation_verdicts JOIN reporting.alerts USING (mmsi)
            WHERE mmsi = {mmsi} AND kind = 'imitation'"""
        assert pd.read_sql(own, engine).to_numpy().tolist() == [["declared_fishing", "open"]]

    @pytest.mark.parametrize("other", [0, 2])
    def test_a_model_of_another_format_is_refused(self, engine, other):
        execute(engine, f"UPDATE wakewatch.models SET format = {other}")

        with pytest.raises(WakewatchError, match=f"Model 2 is in format {other}"):
            score()

    def test_a_time_before_all_reports_is_named(self, settings):
        assert "no reports up to 2001-01-01" in str(score(until=datetime(2001, 1, 1, tzinfo=UTC)))
