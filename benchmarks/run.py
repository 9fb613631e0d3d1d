"""Times wakewatch beside its baselines, in one run. docs/performance.md explains the rows.

./run --group benchmarks python benchmarks/run.py FILE [--models HOME] [--only PART ...]
"""

import argparse
import statistics
import sys
import warnings
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import inputs
import numpy as np
import pandas as pd
import plain
from measure import Cost, Home, home_at, process, row, timed

from wakewatch.config.settings import Settings
from wakewatch.deploy.embedded.programs import programs
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.store.engine import database

# Samples for the slow baselines, whose times are scaled up by rows.
TO_SQL_ROWS, MOVINGPANDAS_ROWS = 300_000, 30_000
NMEA_ROWS, NMEA_COPIES = 50_000, 40
# The paper's search. Keras is timed on a few random candidates, for a few epochs.
CANDIDATES, EPOCHS, WINDOWS, BATCH = 20 * 40, 60, 2000, 40
TIMED_CANDIDATES, TIMED_EPOCHS = 3, 2
DAYS = 10
HOUR = timedelta(hours=1)
QUERIES = {
    "one day's alerts": """SELECT * FROM reporting.alerts
        WHERE started_at >= %(since)s AND started_at < %(until)s""",
    "one day's counts": "SELECT * FROM reporting.daily_counts WHERE day = %(since)s::date",
    "one day's verdicts": """SELECT verdict, count(*) FROM reporting.anomaly_verdicts
        WHERE started_at >= %(since)s AND started_at < %(until)s GROUP BY verdict""",
    "one vessel's day": """SELECT * FROM reporting.anomaly_verdicts
        WHERE mmsi = %(mmsi)s AND started_at >= %(since)s AND started_at < %(until)s""",
    "one vessel's verdict": "SELECT * FROM reporting.imitation_verdicts WHERE mmsi = %(mmsi)s",
    "health": "SELECT * FROM reporting.health",
}


def ingest(home: Home, reports: pd.DataFrame, csv: Path) -> Cost:
    ours = home.run("ingest", csv)
    home.settle()
    sample = inputs.write_csv(reports[:TO_SQL_ROWS], csv.with_name("sample.csv"))
    with database(Settings(home=home.path, database_url=None)) as engine:
        theirs = timed(
            lambda: pd.read_csv(sample, parse_dates=["BaseDateTime"]).to_sql("plain", engine, index=False),
            max(1, len(reports) / TO_SQL_ROWS),
        )
    row("`ingest`, NOAA CSV", ours, "`read_csv`, `to_sql`", theirs, faster=True)
    home.connection.execute(
        """CREATE TABLE copied (mmsi integer, ts timestamptz, lat float8, lon float8, sog real, cog real,
        heading real, name text, ship_type smallint, PRIMARY KEY (ts, mmsi, lon, lat))"""
    )
    psql = [
        programs() / "psql",
        "-X",
        home.connection.info.dsn,
        "-c",
        f"\\copy copied FROM '{csv}' CSV HEADER",
    ]
    row("`ingest`, NOAA CSV", ours, "psql's `\\copy`", Cost(process(psql, home.path).seconds), faster=False)
    home.connection.execute("DROP TABLE plain, copied")
    return ours


def nmea(folder: Path, reports: pd.DataFrame) -> None:
    log = inputs.write_nmea(reports[:NMEA_ROWS], folder / "log.nmea", NMEA_COPIES)
    decode = "import sys, pyais\nfor message in pyais.FileReaderStream(sys.argv[1]): message.decode()"
    with home_at(folder / "nmea") as home:
        ours, theirs = home.run("ingest", log), process([sys.executable, "-c", decode, log], home.path)
    row(
        f"`ingest`, {min(len(reports), NMEA_ROWS) * NMEA_COPIES:,} NMEA messages",
        ours,
        "pyais alone",
        theirs,
        faster=False,
    )


def tracks(reports: pd.DataFrame) -> None:
    import movingpandas

    from wakewatch.models.ais.tracks import Reports, build_tracks, clean

    kinds = {"mmsi": "i4", "time_s": "f8", "lon": "f8", "lat": "f8", "sog": "f4", "cog": "f4"}
    frame = reports.assign(time_s=reports.ts.astype("int64"))
    arrays = Reports(*(frame[name].to_numpy(kind) for name, kind in kinds.items()))
    build_tracks(clean(arrays[:100]))
    vessels = reports.mmsi.drop_duplicates().sample(
        frac=min(1, MOVINGPANDAS_ROWS / len(reports)), random_state=0
    )
    sample = reports[reports.mmsi.isin(vessels)][["mmsi", "ts", "lon", "lat"]]

    def theirs() -> None:
        whole = movingpandas.TrajectoryCollection(sample, "mmsi", t="ts", x="lon", y="lat", crs=4326)
        movingpandas.ObservationGapSplitter(whole).split(
            gap=timedelta(minutes=10)
        ).add_speed().add_direction()

    ours = timed(lambda: build_tracks(clean(arrays)))
    row("Tracks", ours, "MovingPandas", timed(theirs, len(reports) / len(sample)), faster=True)


def score(home: Home) -> Cost:
    def copy_out() -> None:
        statement = f"COPY ({plain.REPORTS}) TO STDOUT (FORMAT binary)"
        process(
            [programs() / "psql", "-X", home.connection.info.dsn, "-o", "/dev/null", "-c", statement],
            home.path,
        )

    home.settle()
    ours, idle = home.run("score"), home.run("score")
    home.settle()
    row("`score`", ours, "the plain way", process([sys.executable, plain.__file__], home.path), faster=True)
    row(
        f"`score`, less an idle run of {idle}",
        Cost(ours.seconds - idle.seconds),
        "binary COPY",
        timed(copy_out),
        faster=False,
    )
    return ours


def search(home: Home) -> None:
    from wakewatch.models.anomaly.architecture import GENOME, Architecture
    from wakewatch.models.anomaly.budget import TrainingBudget
    from wakewatch.models.anomaly.dataset import build_dataset
    from wakewatch.models.anomaly.search import ArchitectureSearch
    from wakewatch.models.progress import silent
    from wakewatch.periods import ALL_TIME
    from wakewatch.training.sampling import Sample, pull_sample

    settings, rng = AnomalySettings(), np.random.default_rng(0)
    history = pull_sample(Settings(home=home.path, database_url=None), Sample([ALL_TIME], 1))
    dataset, budget = build_dataset(history, settings, rng), TrainingBudget(settings.training_minutes, False)
    stages = ArchitectureSearch(dataset.train_set, dataset.validation_set, budget, rng, silent)

    def ours() -> None:
        stages.pick_winner(stages.evolve(settings.population, settings.generations))

    cost, seconds = timed(ours), []
    x, y = rng.random((WINDOWS, 20, len(plain.MOTION))), rng.integers(4, size=WINDOWS)
    for layers in (Architecture.of(GENOME.draw(rng)) for _ in range(TIMED_CANDIDATES)):
        model = plain.network(layers.gru, layers.dense)
        first = timed(lambda m=model: m.fit(x, y, BATCH, verbose=0))
        rest = timed(lambda m=model: m.fit(x, y, BATCH, TIMED_EPOCHS, verbose=0), (EPOCHS - 1) / TIMED_EPOCHS)
        seconds.append(first.seconds + rest.seconds)
    row(
        "The genetic search",
        cost,
        "each candidate in Keras",
        Cost(CANDIDATES * statistics.mean(seconds)),
        faster=True,
    )


def growth(home: Home, reports: pd.DataFrame, ingest_one: Cost, score_one: Cost) -> None:
    """The file is laid end to end in time. The last hour of the fourth and tenth copies is an hourly run."""
    first, last = reports.ts.iloc[0].floor("h"), reports.ts.iloc[-1].floor("h")
    span, csv = last + HOUR - first, home.path.with_name("day.csv")
    values = {
        "since": first,
        "until": first + 24 * HOUR,
        "mmsi": int(reports.mmsi[reports.sog > 2].mode()[0]),
    }

    def queries() -> dict[str, Cost]:
        home.settle()
        ask = home.connection.execute
        runs = {
            k: [timed(lambda q=q: ask(q, values, prepare=False).fetchall()) for _ in range(7)]
            for k, q in QUERIES.items()
        }
        return {name: Cost(statistics.median(each.seconds for each in costs)) for name, costs in runs.items()}

    few, loads, scores, hourly = queries(), [ingest_one], [score_one], []
    for copy in range(1, DAYS):
        held_back = (reports.ts >= last) & (copy in (3, DAYS - 1))
        loads.append(home.run("ingest", inputs.write_csv(reports[~held_back], csv, copy * span)))
        if held_back.any():
            home.settle()
            scores.append(home.run("score", WAKEWATCH_FIRST_SCORE_DAYS="3660"))
            loads.append(home.run("ingest", inputs.write_csv(reports[held_back], csv, copy * span)))
            home.settle()
            hourly.append(home.run("score", WAKEWATCH_FIRST_SCORE_DAYS="3660"))
    row("An hourly `score`, ten copies stored", hourly[1], "four stored", hourly[0], faster=False)
    for name, costs in {"ingest": loads, "score": scores + hourly}.items():
        total = Cost(sum(each.seconds for each in costs), max(each.peak_gb or 0 for each in costs))
        row(f"`{name}`, ten copies", total, "one", costs[0], faster=False)
    for name, cost in queries().items():
        row(f"Query: {name}, ten copies stored", cost, "one stored", few[name], faster=False)
    commands(home, "ten copies")


def small(folder: Path, reports: pd.DataFrame, models: Home) -> None:
    hour = inputs.busiest_port_hour(reports)
    with home_at(folder / "small") as home:
        home.take_models(models)
        costs = {
            "ingest": home.run("ingest", inputs.write_csv(hour, folder / "hour.csv")),
            "score": home.run("score"),
        }
        commands(home, f"an hour of one port ({len(hour):,} reports)", costs)


def commands(home: Home, size: str, costs: dict[str, Cost] | None = None) -> None:
    costs = costs or {}
    for arguments in (
        ["--help"],
        ["sql", "SELECT 1"],
        ["status"],
        ["alerts"],
        ["review", 1, "confirm"],
        ["check"],
        ["report"],
    ):
        costs[str(arguments[0])] = home.run(
            *arguments, may_fail=arguments[0] in ("status", "review", "check")
        )
    print(
        f"| Commands on {size} | {'; '.join(f'`{k}` {v.seconds:.1f} s' for k, v in costs.items())} | | | |",
        flush=True,
    )


def main() -> None:
    parts = ["nmea", "tracks", "small", "search", "growth", "train"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path, help="any AIS file that `ingest` reads without options")
    parser.add_argument("--models", type=Path, help="a home whose models to use, instead of training")
    parser.add_argument("--only", nargs="*", choices=parts, default=parts, help="beside `ingest` and `score`")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    reports = inputs.read(options.file)
    print(
        f"{len(reports):,} reports\n\n"
        "| Work | wakewatch | Baseline | Its cost | Ratio |\n|---|---|---|---|---|"
    )
    with TemporaryDirectory() as name, home_at((folder := Path(name)) / "main") as home:
        ingested = ingest(home, reports, inputs.write_csv(reports, folder / "day.csv"))
        if options.models:
            with home_at(options.models) as trained:
                home.take_models(trained)
        else:
            print(f"| `train` | {home.run('train')} | | | |", flush=True)
        if "small" in options.only:
            small(folder, reports, home)
        scored = score(home)
        for part, work in {
            "nmea": lambda: nmea(folder, reports),
            "tracks": lambda: tracks(reports),
            "search": lambda: search(home),
            "growth": lambda: growth(home, reports, ingested, scored),
        }.items():
            if part in options.only:
                work()
        if "train" in options.only:
            print(f"| `train`, all that is stored | {home.run('train')} | | | |")


if __name__ == "__main__":
    main()
