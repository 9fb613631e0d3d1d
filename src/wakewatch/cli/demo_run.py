"""The whole path from file to alerts and their report, in a database that holds nothing else."""

from collections.abc import Sequence
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rich.console import Console
from sqlalchemy import Engine

from wakewatch.cli.ingest import progress_bar, summary
from wakewatch.config.settings import Settings, using
from wakewatch.console import as_launched
from wakewatch.flows.score import score
from wakewatch.flows.train import train
from wakewatch.ingest.load import ingest_file
from wakewatch.report.files import write_daily_report
from wakewatch.report.terminal import show_alerts
from wakewatch.simulator import Case, simulate
from wakewatch.store.engine import database
from wakewatch.store.schema import migrate
from wakewatch.store.session import connect, run

SHOWN_ALERTS = 10
OPEN = dict.fromkeys(("kind", "mmsi", "zone", "since", "until"), None) | {"status": "open"}
SLACK = timedelta(minutes=5)
TRY = "SELECT kind, count(*) FROM reporting.alerts WHERE status = 'open' GROUP BY kind"
SIMULATED = "The traffic is SIMULATED: an invented port, with planted anomalies and impostors."

out = Console(highlight=False)


def run_demo(settings: Settings, files: list[Path]) -> None:
    with using(settings), database(settings) as engine, connect(settings) as connection:
        run(connection, "demo.begin")
        migrate(engine)
        simulation = None
        if files:
            _ingest(engine, files)
        else:
            out.out(SIMULATED)
            simulation = simulate(settings.seed)
            with TemporaryDirectory() as folder:
                simulation.write_csv(path := Path(folder, "simulated.csv"))
                _ingest(engine, [path])
        for outcome in train(until=simulation.history_until if simulation else None):
            out.out(outcome)
        out.out(score())
        alerts = run(connection, "alerts.ranked", **OPEN).all()
        remark = f"A demo on {', '.join(path.name for path in files)}." if files else SIMULATED
        report = write_daily_report(settings, remark)
    show_alerts(alerts[:SHOWN_ALERTS], len(alerts), settings.time_zone)
    if simulation:
        out.out(tally(simulation.cases, alerts))
    out.out(as_launched(report))
    out.out(as_launched(f'Try: wakewatch sql --demo "{TRY}"'))


def _ingest(engine: Engine, files: list[Path]) -> None:
    for path in files:
        with progress_bar(path) as on_progress:
            counts = ingest_file(engine, path, on_progress=on_progress)
        out.out(summary(path, counts))


def tally(cases: Sequence[Case], alerts: Sequence[Any]) -> str:
    def finds(alert: Any, case: Case) -> bool:
        same = alert.mmsi == case.mmsi and (alert.kind == "imitation") == (case.kind == "imitation")
        return (
            same and alert.started_at <= case.ended_at + SLACK and alert.ended_at >= case.started_at - SLACK
        )

    def found(imitation: bool) -> str:
        planted = [case for case in cases if (case.kind == "imitation") == imitation]
        return f"{sum(any(finds(alert, case) for alert in alerts) for case in planted)} of {len(planted)}"

    others = sum(not any(finds(alert, case) for case in cases) for alert in alerts)
    return (
        f"In the simulated traffic, the alerts found {found(False)} planted anomalies and "
        f"{found(True)} planted impostors. Other alerts: {others}."
    )
