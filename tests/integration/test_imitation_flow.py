"""Suspected vessels over time, the paper's preset, and the evaluation."""

from datetime import timedelta

import pandas as pd
import pytest

from wakewatch.cli.evaluate import evaluate
from wakewatch.flows.score import score
from wakewatch.flows.train import train
from wakewatch.models.evaluation import imitation as comparison

pytestmark = pytest.mark.usefixtures("prefect")


@pytest.fixture(autouse=True)
def _loaded(monkeypatch, load, port):
    monkeypatch.setenv("WAKEWATCH_IMITATION__POPULATION", "2")
    monkeypatch.setenv("WAKEWATCH_IMITATION__GENERATIONS", "1")
    load(port.reports)


def test_an_impostor_keeps_its_one_alert_through_days_in_port_and_a_change_of_type(engine, load, port):
    mmsi = next(case.mmsi for case in port.cases if case.kind == "imitation")
    start = port.reports[port.reports.ts < port.reports.ts.min() + timedelta(minutes=25)]

    def state():
        query = f"""SELECT verdict, alert_id, status FROM reporting.imitation_verdicts
            JOIN reporting.alerts USING (mmsi) WHERE mmsi = {mmsi} AND kind = 'imitation'"""
        return pd.read_sql(query, engine).values.tolist()

    train(only="imitation")
    score()
    ((_, alert_id, _),) = state()
    load(start.assign(ts=start.ts + timedelta(days=5)))
    score()
    assert state() == [["suspected", alert_id, "open"]]

    load(
        start.assign(ts=start.ts + timedelta(days=6), ship_type=start.ship_type.mask(start.mmsi == mmsi, 30))
    )
    score()
    assert state() == [["declared_fishing", alert_id, "open"]]
    history = pd.read_sql(f"SELECT * FROM reporting.imitation_history WHERE mmsi = {mmsi} ORDER BY 1", engine)
    assert history.verdict.tolist() == ["suspected", "declared_fishing"]


def test_an_old_offence_stands_and_a_relapse_is_a_new_alert(engine, load, port, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_IMITATION__EVIDENCE_HOURS", "3")
    mmsi = next(case.mmsi for case in port.cases if case.kind == "imitation")
    own = f"SELECT status, started_at FROM reporting.alerts WHERE mmsi = {mmsi} ORDER BY 2"
    train(only="imitation")
    score()
    (first,) = pd.read_sql(own, engine).to_numpy().tolist()
    fleet = port.reports[(port.reports.mmsi % 5 == 0) & (port.reports.mmsi != mmsi)]
    honest = port.reports[(port.reports.ship_type == 60).fillna(False) & (port.reports.sog > 10)].mmsi.mode()[
        0
    ]

    for days, like in ((2, honest), (40, mmsi)):
        disguise = port.reports.ship_type[port.reports.mmsi == mmsi].iloc[0]
        voyage = port.reports[port.reports.mmsi == like].assign(mmsi=mmsi, ship_type=disguise)
        load((both := pd.concat([fleet, voyage])).assign(ts=both.ts + timedelta(days=days)))
        score()

    old, new = pd.read_sql(own, engine).to_numpy().tolist()
    assert old == first
    assert (new[0], (new[1] - first[1]).days in (39, 40)) == ("open", True)


def test_the_papers_preset_judges_only_merchant_types(engine, monkeypatch):
    monkeypatch.setenv("WAKEWATCH_IMITATION__PRESET", "paper")

    train(only="imitation")
    score()

    windows = pd.read_sql("SELECT * FROM reporting.imitation_windows", engine)
    assert set(windows.declared_class) == {"passenger", "cargo", "tanker"}
    assert set(windows.ended_at - windows.started_at) == {timedelta(minutes=59)}
    assert windows.fishing_like.mean() < 0.2


def test_evaluate_shows_both_splits_and_both_presets(monkeypatch, tmp_path):
    monkeypatch.setattr(comparison, "TREES", 5)
    monkeypatch.setattr(comparison, "MOST_WINDOWS", 200)

    evaluate("imitation", out=tmp_path)

    cells = {cell.strip() for cell in (tmp_path / "imitation.md").read_text().split("|")}
    assert cells >= {
        "Shuffled",
        "By vessel",
        "Random forest",
        "Gradient boosting",
        "300 raw values",
        "paper",
        "default",
    }
    assert (tmp_path / "imitation.png").read_bytes().startswith(b"\x89PNG")
