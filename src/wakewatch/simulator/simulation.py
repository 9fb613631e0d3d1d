"""Builds the fleet, plants the cases and collects all reports, with the list of cases as ground truth."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd
from numpy.random import Generator

from wakewatch.simulator import port
from wakewatch.simulator.anomalies import ANOMALIES, plant
from wakewatch.simulator.motion import HOUR_S, Track
from wakewatch.simulator.transponder import COLUMNS, received_reports

START = datetime(2024, 6, 1, tzinfo=UTC)
# The last third must have room for an anomaly and for what follows it.
MIN_HOURS = 6
# No country has the MMSI prefix 200, or call signs that start with Q.
FIRST_MMSI = 200_000_001
NAMES = ("AUK", "EIDER", "FULMAR", "GANNET", "PETREL", "PUFFIN", "SKUA", "TERN")
FISHING, TUG, PLEASURE, PASSENGER, CARGO, TANKER = 30, 52, 37, 60, 70, 80
CRUISE_KN = {CARGO: (11, 17), TANKER: (10, 14), PASSENGER: (15, 19), None: (10, 15)}
NOAA_HEADER = (
    "mmsi,base_date_time,longitude,latitude,sog,cog,heading,vessel_name,imo,call_sign,vessel_type,"
    "status,length,width,draft,cargo,transceiver"
)

Kind = Literal["position", "course", "speed", "imitation"]


@dataclass(frozen=True)
class Case:
    """Something planted to be found. An imitation lasts the whole simulation."""

    mmsi: int
    kind: Kind
    started_at: datetime
    ended_at: datetime
    description: str


@dataclass(frozen=True)
class Simulation:
    """Reports in time order, with cog 360 and heading 511 for not available, and the truth about them.

    No anomaly starts before `history_until`.
    """

    reports: pd.DataFrame
    cases: tuple[Case, ...]
    history_until: datetime

    def write_csv(self, path: Path | str) -> None:
        """Writes the reports in the layout that NOAA has used since 2025."""
        table = self.reports.rename(
            columns={"lon": "longitude", "lat": "latitude", "name": "vessel_name", "ship_type": "vessel_type"}
        ).assign(base_date_time=self.reports.ts.dt.tz_localize(None), cargo=self.reports.ship_type)
        table.reindex(columns=NOAA_HEADER.split(",")).to_csv(path, index=False)


@dataclass(frozen=True)
class _Vessel:
    ship_type: int | None
    tracks: list[Track]
    name: str | None = None
    # A case's kind, start and end in seconds, and description.
    planted: tuple[Kind, int, int, str] | None = None


def simulate(seed: int = 0, hours: int = 36, scale: float = 1.0) -> Simulation:
    """Traffic of about 300 * `scale` vessels. The same arguments give the same reports."""
    if hours < MIN_HOURS or not scale > 0:
        raise ValueError(f"Need at least {MIN_HOURS} hours and a scale above 0, not {hours} and {scale}.")
    rng = np.random.default_rng(seed)
    history_s, end_s = round(hours * 2 / 3) * HOUR_S, hours * HOUR_S
    fleet = [*_ordinary_vessels(rng, end_s, scale), *_vessels_with_cases(rng, history_s, end_s, scale)]

    heard, identities, cases = [], [], []
    # Shuffled, so that an MMSI does not show which vessels have a case.
    for number, index in enumerate(rng.permutation(len(fleet))):
        vessel, mmsi = fleet[index], FIRST_MMSI + number
        name = vessel.name or f"SIM {rng.choice(NAMES)} {number + 1}"
        identities.append((mmsi, vessel.ship_type, name, f"QS{number + 1:04}"))
        # A gap in reception could hide a whole case.
        heard.append(received_reports(rng, vessel.tracks, end_s, gaps=vessel.planted is None))
        if vessel.planted:
            kind, from_s, until_s, description = vessel.planted
            cases.append(Case(mmsi, kind, _time_at(from_s), _time_at(until_s), description))

    senders = pd.DataFrame(identities, columns=["mmsi", "ship_type", "name", "call_sign"])
    reports = pd.DataFrame(np.concatenate(heard), columns=COLUMNS)
    reports["mmsi"] = senders.mmsi.to_numpy().repeat([len(rows) for rows in heard])
    reports["ts"] = pd.to_datetime(
        reports.time_s.astype("int64") + int(START.timestamp()), unit="s", utc=True
    )
    reports = reports[["mmsi", "ts", *COLUMNS[1:]]].sort_values("ts", kind="stable")
    reports = reports.merge(senders, how="left").astype({"heading": "int16", "ship_type": "Int16"})
    return Simulation(reports, tuple(sorted(cases, key=lambda case: case.started_at)), _time_at(history_s))


def _ordinary_vessels(rng: Generator, end_s: int, scale: float) -> Iterator[_Vessel]:
    for ship_type, count in ((CARGO, 80), (TANKER, 42), (PASSENGER, 10), (None, 5)):
        for _ in _scaled(count, scale):
            arrival_s = rng.uniform(-12 * HOUR_S, min(end_s - HOUR_S, 14 * HOUR_S))
            cruise_kn = rng.uniform(*CRUISE_KN[ship_type])
            yield _Vessel(ship_type, port.merchant(rng, arrival_s, end_s, cruise_kn))
    for ship_type, count, routine in (
        (PASSENGER, 24, port.ferry),
        (TUG, 18, port.tug),
        (PLEASURE, 50, port.pleasure_craft),
        (FISHING, 52, port.fishing_vessel),
    ):
        for _ in _scaled(count, scale):
            yield _Vessel(ship_type, [routine(rng, end_s)])
    for battery_percent in (87, 64):
        yield _Vessel(None, [port.net_buoy(rng, end_s)], name=f"NET BUOY {battery_percent}%")


def _vessels_with_cases(rng: Generator, history_s: int, end_s: int, scale: float) -> Iterator[_Vessel]:
    for number in _scaled(12, scale, least=3):
        anomaly, ship_type = ANOMALIES[number % len(ANOMALIES)], (CARGO, TANKER)[rng.integers(2)]
        from_s = int(rng.integers(history_s + 600, end_s - HOUR_S))
        transit_s = int(rng.integers(35, 45)) * 60
        first, *later = port.merchant(rng, from_s - transit_s, end_s, rng.uniform(11, 14))
        track, duration_s = plant(rng, first, anomaly, transit_s)
        planted = (anomaly.kind, from_s, from_s + duration_s, anomaly.description)
        yield _Vessel(ship_type, [track, *later], planted=planted)
    for number in _scaled(5, scale):
        ship_type, word = ((CARGO, "cargo"), (TANKER, "tanker"), (PASSENGER, "passenger"))[number % 3]
        track = port.fishing_vessel(rng, end_s, stays_out=True)
        yield _Vessel(ship_type, [track], planted=("imitation", 0, end_s, f"fishes but declares {word}"))


def _scaled(count: int, scale: float, least: int = 1) -> range:
    return range(max(least, round(count * scale)))


def _time_at(time_s: int) -> datetime:
    return START + timedelta(seconds=time_s)
