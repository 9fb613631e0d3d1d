"""Makes the files that test an upgrade from one release: `./run python tests/released/make.py COMMIT`.

The commit is unpacked in a temporary folder, and its own commands do all the work, in its own locked
environment. Today's code only lends the database server. README.md describes the files.
"""

import gzip
import io
import json
import os
import subprocess
import sys
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from wakewatch.deploy.embedded.programs import programs
from wakewatch.deploy.embedded.server import embedded_server

HERE = Path(__file__).resolve().parent
SIMULATE = "from wakewatch.simulator import simulate; simulate(0, hours=9, scale=0.4).write_csv('all.csv')"
# The simulator plants its anomalies after the sixth hour. Some are in the backup, and some come later.
TRAIN_HOURS, BACKUP_HOURS = 6, 7.5
SHORT_TRAINING = {
    "WAKEWATCH_ANOMALY__TRAINING_MINUTES": "1.5",
    "WAKEWATCH_ANOMALY__POPULATION": "2",
    "WAKEWATCH_ANOMALY__GENERATIONS": "1",
    "WAKEWATCH_IMITATION__POPULATION": "2",
    "WAKEWATCH_IMITATION__GENERATIONS": "1",
}
VERDICTS = {
    "anomaly_verdicts": "window_id, model_version, verdict, p_normal, p_position, p_course, p_speed",
    "imitation_windows": "window_id, model_version, fishing_like, fishing_probability",
}
# Half the side of a zone, in degrees.
ZONE_DEG = 0.02


class Release:
    """A commit's code in a folder, with the settings that its commands get."""

    def __init__(self, commit: str, folder: Path, database_url: str) -> None:
        self.folder, self.database_url = folder, database_url
        archive = subprocess.check_output(["git", "archive", commit], cwd=HERE.parents[1])
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        self.environment = {
            k: v for k, v in os.environ.items() if not k.startswith(("WAKEWATCH_", "PREFECT_"))
        }
        self.environment |= SHORT_TRAINING | {
            "WAKEWATCH_DATABASE_URL": database_url,
            "WAKEWATCH_HOME": str(folder / "home"),
            "PATH": f"{programs()}{os.pathsep}{os.environ['PATH']}",
        }

    def run(self, *command: object) -> str:
        words = ["./run", *map(str, command)]
        return subprocess.check_output(words, cwd=self.folder, env=self.environment, text=True)

    def has(self, command: str) -> bool:
        words = ["./run", "wakewatch", command, "--help"]
        return not subprocess.run(
            words, cwd=self.folder, env=self.environment, capture_output=True
        ).returncode

    def do(self, *arguments: object) -> None:
        print(self.run("wakewatch", *arguments), end="", flush=True)

    def read(self, query: str) -> pd.DataFrame:
        return pd.read_csv(io.StringIO(self.run("wakewatch", "sql", query)))


def make(release: Release, target: Path) -> None:
    release.run("python", "-c", SIMULATE)
    reports = pd.read_csv(release.folder / "all.csv", dtype=str)
    times = pd.to_datetime(reports.base_date_time)
    start = times.min().floor("h")
    early = times < start + timedelta(hours=BACKUP_HOURS)
    reports[early].to_csv(release.folder / "early.csv", index=False)
    reports[~early].to_csv(release.folder / "later.csv", index=False)

    release.do("ingest", "early.csv")
    release.do("train", "--until", (start + timedelta(hours=TRAIN_HOURS)).isoformat())
    if release.has("zones"):
        add_zones(release)
    release.do("score")
    if release.has("review"):
        review_and_silence(release, start.isoformat())

    target.mkdir(exist_ok=True)
    (backup := target / "backup.dump").unlink(missing_ok=True)
    if release.has("backup"):
        release.do("backup", backup)
    else:
        release.run("pg_dump", "--format=custom", f"--file={backup}", release.database_url)

    release.do("ingest", "later.csv")
    release.do("score")
    pack(target / "later.csv.gz", (release.folder / "later.csv").read_text())
    for view, columns in VERDICTS.items():
        query = f"SELECT {columns} FROM reporting.{view} ORDER BY window_id"
        pack(target / f"{view}.csv.gz", release.run("wakewatch", "sql", query))


def add_zones(release: Release) -> None:
    """Squares where the most reports of fast and of slow vessels are, so that the rules raise alerts."""
    features = []
    for speeds, properties in [
        ("12 AND 30", {"name": "Fairway", "kind": "speed_limit", "speed_limit_kn": 15}),
        ("2 AND 5", {"name": "Bank", "kind": "closure", "season": "05-01/08-16"}),
        ("0 AND 0.5", {"name": "Harbour", "kind": "port"}),
    ]:
        ((x, y),) = release.read(
            "SELECT round(ST_X(geom)::numeric, 2), round(ST_Y(geom)::numeric, 2) FROM ais.positions "
            f"WHERE sog BETWEEN {speeds} GROUP BY 1, 2 ORDER BY count(*) DESC, 1, 2 LIMIT 1"
        ).to_numpy()
        ring = [
            [x + i * ZONE_DEG, y + j * ZONE_DEG] for i, j in [(-1, -1), (1, -1), (1, 1), (-1, 1), (-1, -1)]
        ]
        geometry = {"type": "Polygon", "coordinates": [ring]}
        features.append({"type": "Feature", "properties": properties, "geometry": geometry})
    (release.folder / "zones.geojson").write_text(
        json.dumps({"type": "FeatureCollection", "features": features})
    )
    release.do("zones", "zones.geojson")


def review_and_silence(release: Release, since: str) -> None:
    """Takes one alert of each kind. The last is silenced, and the others are confirmed or dismissed."""
    *reviewed, silenced = release.read(
        "SELECT DISTINCT ON (kind) alert_id, mmsi, kind FROM reporting.alerts ORDER BY kind, alert_id"
    ).itertuples()
    for number, alert in enumerate(reviewed):
        release.do("review", alert.alert_id, ("dismiss", "confirm")[number % 2], "--note", "A test's review.")
    scope = "--mmsi", silenced.mmsi, "--kind", silenced.kind
    release.do("silence", *scope, "--since", since, "--until", "2100-01-01", "--note", "A test's silence.")


def pack(path: Path, text: str) -> None:
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


if __name__ == "__main__":
    (commit,) = sys.argv[1:]
    with TemporaryDirectory() as code, TemporaryDirectory() as home, embedded_server(Path(home)) as server:
        make(Release(commit, Path(code), str(server.set(drivername="postgresql"))), HERE / commit)
