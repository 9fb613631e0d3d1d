from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import pytest

from wakewatch.simulator import simulate


@pytest.fixture(scope="module")
def simulation():
    return simulate()


@pytest.fixture(scope="module")
def steps(simulation):
    """Each report with the motion that the positions show since the vessel's previous one."""
    reports = simulation.reports.drop_duplicates(["mmsi", "ts"])
    change = reports.groupby("mmsi")[["ts", "lon", "lat", "sog"]].diff()
    east_nm, north_nm = change.lon * 60 * np.cos(np.radians(reports.lat)), change.lat * 60
    gap_s = change.ts.dt.total_seconds()
    return reports.assign(
        gap_s=gap_s,
        sog_change_kn=change.sog,
        made_good_kn=np.hypot(east_nm, north_nm) * 3600 / gap_s,
        made_good_deg=np.degrees(np.arctan2(east_nm, north_nm)),
    )


def angle_between(a_deg, b_deg):
    return abs((a_deg - b_deg + 180) % 360 - 180)


def test_the_seed_decides_everything():
    first, again, other = (simulate(seed, hours=6, scale=0.05) for seed in (1, 1, 2))
    assert first.reports.equals(again.reports)
    assert first.cases == again.cases != other.cases


def test_the_smallest_fleet_has_a_case_of_each_kind():
    kinds = {case.kind for case in simulate(hours=6, scale=0.01).cases}
    assert kinds == {"position", "course", "speed", "imitation"}


@pytest.mark.parametrize(("hours", "scale"), [(5, 1), (12, 0)])
def test_too_short_a_period_or_no_fleet_is_refused(hours, scale):
    with pytest.raises(ValueError, match="at least 6 hours and a scale above 0"):
        simulate(hours=hours, scale=scale)


def test_there_is_enough_traffic_to_train_on(simulation, steps):
    vessels = simulation.reports.groupby("ship_type").mmsi.nunique()
    assert vessels[[30, 60, 70, 80]].min() >= 30
    assert vessels[[37, 52]].min() >= 15
    assert 300_000 < len(simulation.reports) < 400_000
    assert steps.gap_s[(steps.sog > 2) & (steps.gap_s < 300)].sum() / 3600 > 2500
    assert simulation.reports.ts.is_monotonic_increasing


def test_speed_and_course_agree_with_the_positions(simulation, steps):
    honest = steps[~steps.mmsi.isin([case.mmsi for case in simulation.cases])]
    moving = honest[(honest.sog > 2) & (honest.cog < 360) & honest.gap_s.between(30, 90)]
    assert (moving.made_good_kn - moving.sog).abs().quantile(0.9) < 0.6
    assert angle_between(moving.made_good_deg, moving.cog).quantile(0.9) < 8
    assert moving.made_good_kn.max() < 25
    assert (moving.sog_change_kn.abs() / moving.gap_s).max() < 0.15


def test_each_anomaly_follows_an_ordinary_transit_and_shows_in_the_reports(simulation, steps):
    anomalies = [case for case in simulation.cases if case.kind != "imitation"]
    assert len({case.mmsi for case in anomalies}) == 12
    assert simulation.history_until == datetime(2024, 6, 2, tzinfo=UTC)
    for case in anomalies:
        ship = steps[(steps.mmsi == case.mmsi) & (steps.cog < 360)]
        before, during = (
            ship[ship.ts < case.started_at],
            ship[ship.ts.between(case.started_at, case.ended_at)],
        )
        assert case.started_at >= max(simulation.history_until, before.ts.min() + timedelta(minutes=30))
        assert timedelta(minutes=15) <= case.ended_at - case.started_at <= timedelta(minutes=40)
        assert before.sog.between(9, 16).all()
        turn_deg = angle_between(during.cog, before.cog.iloc[-1]).max()
        shows = {
            "speed": abs(during.sog.median() - before.sog.median()) > 5,
            "course": turn_deg > 45,
            "position": turn_deg > 25 or during.made_good_kn.max() > 40,
        }
        assert shows[case.kind], case


def test_impostors_declare_a_merchant_type_and_move_at_towing_speed(simulation):
    impostors = [case.mmsi for case in simulation.cases if case.kind == "imitation"]
    reports = simulation.reports[simulation.reports.mmsi.isin(impostors)]
    assert set(reports.ship_type) == {60, 70, 80}
    assert reports.groupby("mmsi").sog.median().between(2, 5).tolist() == [True] * 5


def test_the_file_has_the_noaa_2025_layout(tmp_path):
    simulation = simulate(hours=6, scale=0.05)
    simulation.write_csv(tmp_path / "port.csv")
    table = pd.read_csv(tmp_path / "port.csv")
    assert ",".join(table.columns) == (
        "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,imo,call_sign,vessel_type,"
        "status,length,width,draft,cargo,transceiver"
    )
    assert table.base_date_time.str.fullmatch(r"2024-06-01 0[0-5]:\d\d:\d\d").all()
    assert table.longitude.tolist() == simulation.reports.lon.tolist()
    assert (table.cog.max(), table.heading.max()) == (360, 511)
