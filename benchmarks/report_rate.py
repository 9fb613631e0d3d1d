"""Does the rate of reports matter to the current anomaly model?

    ./run python benchmarks/report_rate.py DENSE.parquet

Takes a file of closely spaced reports (mmsi, ts, lon, lat, sog, cog), plants every family of anomaly in its
longer tracks, and counts the episodes found as they are and when thinned to one report a minute.
"""

import sys
from dataclasses import replace

import numpy as np
import pandas as pd

from wakewatch.config.settings import Settings
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import Reports, build_tracks, clean
from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.anomaly.manoeuvres import FAMILIES
from wakewatch.models.anomaly.planting import draw_sites, find_sites, plant
from wakewatch.models.columns import run_starts
from wakewatch.models.evaluation.anomaly import episodes_found
from wakewatch.store.models import current_models, load_model
from wakewatch.store.session import connect

CASES_A_FAMILY = 200
NO_TYPES = Declarations(*np.zeros((3, 0), np.int64))


def main(path: str) -> None:
    with connect(Settings()) as connection:
        version = current_models(connection)["anomaly"].version
        model = load_model(connection, "anomaly", version)
    rows = pd.read_parquet(path)
    rows["time_s"] = (rows.ts - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
    kinds = {"mmsi": "i4", "time_s": "f8", "lon": "f8", "lat": "f8", "sog": "f4", "cog": "f4"}
    reports = clean(Reports(*(rows[name].to_numpy(kind) for name, kind in kinds.items())))
    tracks, rng = build_tracks(reports), np.random.default_rng(0)
    sites = find_sites(tracks, model.lanes)

    found = {}
    for family in FAMILIES:
        onsets = draw_sites(sites, family, CASES_A_FAMILY, rng)
        if family.kind != Kind.NORMAL and len(onsets):
            dense = plant(reports, tracks, onsets, family, rng)
            each_minute = run_starts(dense.reports.mmsi, (dense.reports.time_s + 30) // 60)
            thinned = replace(dense, reports=dense.reports[each_minute])
            found[family.name] = [
                np.logical_or(*episodes_found(model, planted, family, NO_TYPES)).mean()
                for planted in (dense, thinned)
            ]
    shares = pd.DataFrame(found, ["as reported", "thinned"]).T
    shares.loc["mean"] = shares.mean()
    print(f"{len(np.unique(tracks.mmsi[sites.row]))} vessels\n{shares.round(3)}")


if __name__ == "__main__":
    main(sys.argv[1])
