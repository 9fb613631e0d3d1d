"""Replays an AIS file as hourly runs, with retrainings and faults, and counts the verdicts lost or doubled.

    ./run python benchmarks/soak.py FILE [--models HOME]

The runs share one process, so that a leak would show. Killed runs are processes of their own. At the end
every hour is scored again from nothing, by the model that scored it, and the two results are compared.
"""

import argparse
import statistics
import subprocess
import sys
import threading
import time
from collections import Counter
from datetime import UTC, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import numpy as np
import psutil
from measure import Home, home_at

from wakewatch.config.settings import Settings, using
from wakewatch.deploy.prefect_api import temporary_server
from wakewatch.errors import UnreachableError
from wakewatch.ingest.load import ingest_file
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.store.engine import database
from wakewatch.store.session import connect

FAULTS = {7: "killed", 13: "dropped connection", 19: "future rows"}  # by hour of the day
LATE_SHARE, LATEST_HOURS = 0.03, 30
RETRAINING = AnomalySettings(training_minutes=1, population=4, generations=2)
VERDICTS = """SELECT mmsi, slot, model_version, label::real, p_normal FROM wakewatch.anomaly_windows
    UNION ALL SELECT mmsi, slot, model_version, log_odds, threshold FROM wakewatch.imitation_windows"""
ALERTS = "SELECT mmsi, kind, started_at, ended_at FROM wakewatch.alerts WHERE status = 'open'"
FORGET = """TRUNCATE wakewatch.progress, wakewatch.seen_hours, wakewatch.anomaly_windows, wakewatch.findings,
    wakewatch.imitation_windows, wakewatch.rule_findings, wakewatch.alerts,
    wakewatch.gap_edges, wakewatch.traffic_hours CASCADE"""
# Near the end of a batch, when its verdicts are written but not committed.
OBSTACLE = "LOCK wakewatch.watched_hours IN SHARE MODE"
WAITING = "SELECT pid FROM pg_locks WHERE NOT granted AND locktype = 'relation'"


def stalled(home: Home) -> int | None:
    for _ in range(600):
        if found := home.connection.execute(WAITING).fetchone():
            return found[0]
        time.sleep(0.05)
    return None


def inject(fault: str, home: Home, settings: Settings, score: object) -> bool:
    """Whether the fault hit a run in the middle of its writes."""
    with connect(settings) as obstacle, obstacle.begin():
        obstacle.exec_driver_sql(OBSTACLE)
        if fault == "killed":
            command = [Path(sys.executable).with_name("wakewatch"), "score"]
            with subprocess.Popen(command, env={"WAKEWATCH_HOME": str(home.path)}, cwd=home.path) as run:
                hit = stalled(home)
                run.kill()
            return hit is not None
        cut = "SELECT pg_terminate_backend(%s)"
        threading.Thread(target=lambda: home.connection.execute(cut, (stalled(home),))).start()
        try:
            score()
        except UnreachableError:
            return True
    return False


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--models", type=Path, help="a home whose models to start with, instead of training")
    options = parser.parse_args()
    from wakewatch.flows.score import score
    from wakewatch.flows.train import train

    reports, rng = inputs.read(options.file), np.random.default_rng(0)
    due = ((reports.ts - reports.ts.iloc[0].floor("h")) // timedelta(hours=1)).to_numpy()
    hours = due.max() + 1
    due = np.minimum(
        due + (rng.random(len(due)) < LATE_SHARE) * rng.integers(1, LATEST_HOURS, len(due)), hours - 1
    )
    costs, events = [], Counter()
    with TemporaryDirectory() as folder, home_at(Path(folder, "home")) as home:
        settings = Settings(home=home.path, database_url=None, anomaly=RETRAINING, first_score_days=3660)
        with using(settings), database(settings) as engine:
            if options.models:
                with home_at(options.models) as trained:
                    home.take_models(trained)
            for hour in range(hours):
                if len(arrived := reports[due == hour]):
                    for _ in range(1 + (hour % 5 == 0)):  # some files come twice
                        ingest_file(engine, inputs.write_csv(arrived, Path(folder, "hour.csv")))
                    if FAULTS.get(hour % 24) == "future rows":
                        ingest_file(
                            engine,
                            inputs.write_csv(arrived[:1], Path(folder, "hour.csv"), timedelta(days=40)),
                        )
                        events["future rows"] += 1
                    elif hour % 24 in FAULTS and costs:
                        events[FAULTS[hour % 24]] += inject(FAULTS[hour % 24], home, settings, score)
                if hour in (hours // 3, 2 * hours // 3):
                    print(*train(only="anomaly"), file=sys.stderr)
                    # A refused model would leave the change of model untried.
                    home.run(
                        "models",
                        "use",
                        home.connection.execute("SELECT max(version) FROM wakewatch.models").fetchone()[0],
                    )
                    events["retrainings"] += 1
                if options.models or hour >= hours // 3:
                    began = time.perf_counter()
                    frontier = score().plan.frontier
                    costs.append((time.perf_counter() - began, psutil.Process().memory_info().rss / 1e9))
            piecemeal = [Counter(home.connection.execute(each)) for each in (VERDICTS, ALERTS)]
            home.connection.execute(FORGET)
            score()
            at_once = [Counter(home.connection.execute(each)) for each in (VERDICTS, ALERTS)]

    print(f"{len(costs)} of {hours} hourly runs completed. Injected: {dict(events)}")
    print(f"The frontier ended at {frontier}; the last report is at {reports.ts.iloc[-1].tz_localize(UTC)}")
    for name, ours, right in zip(("verdicts", "alerts"), piecemeal, at_once, strict=True):
        print(
            f"{right.total():,} {name}: {(right - ours).total()} lost or changed, "
            f"{(ours - right).total()} doubled or changed"
        )
    for day in range(0, len(costs), 24):
        seconds, memory = zip(*costs[day : day + 24], strict=True)
        print(
            f"Day {day // 24 + 1}: median run {statistics.median(seconds):.2f} s, memory {memory[-1]:.2f} GB"
        )
    sys.exit(piecemeal != at_once)


if __name__ == "__main__":
    with temporary_server():
        main()
