"""Lays out the invented port, and generates the ordinary voyages of each type of vessel in it."""

import numpy as np
from numpy.random import Generator

from wakewatch.simulator.motion import HOUR_S, TICK_S, Hull, Track, Vectors, Voyage, wander

KM = 1000
# Centre lines, from the open sea to the harbour mouth. Ships keep to starboard of them.
LANES_M = KM * np.array(
    [
        [52 + 30j, 36 + 17j, 19 + 12j, 9 + 2j, 3],
        [60 - 2j, 42 + 3j, 25 - 1j, 9, 3],
        [50 - 31j, 38 - 18j, 20 - 12j, 9 - 2j, 3],
    ]
)
LANE_WIDTHS = np.array([1, 1, 1, 0.6, 0.2])
FERRY_ROUTES_M = KM * np.array(
    [
        [0.5 + 1.2j, 3 + 2j, 6 + 10j, 4 + 19j],
        [0.5 - 1.2j, 3 - 2j, 4 - 8j, 1 - 15j],
        [1 + 1.4j, 4 + 2.5j, 12 + 14j, 16 + 27j],
    ]
)
ANCHORAGE_M = KM * (15 + 3.5j)
FISHING_HARBOUR_M = KM * (3 - 21j)
FISHING_GROUNDS_M = KM * np.array([17 - 24j, 32 - 26j, 40 - 8j])
MARINA_M = KM * (0.5 + 7j)
SAILING_WATERS_M = KM * (7 + 12j)

SHIP = Hull(turn_radius_m=500, turn_rate_deg_s=0.4, acceleration_mps2=0.012, wander_m=20)
FERRY = Hull(turn_radius_m=300, turn_rate_deg_s=1, acceleration_mps2=0.05, wander_m=20)
BOAT = Hull(turn_radius_m=80, turn_rate_deg_s=2, acceleration_mps2=0.05, wander_m=35)


def scatter(rng: Generator, centre_m: complex, radius_m: float, count: int = 1) -> Vectors:
    """Places spread evenly over a disc."""
    return centre_m + radius_m * np.sqrt(rng.random(count)) * np.exp(2j * np.pi * rng.random(count))


def lane_inwards(rng: Generator, side: int) -> Vectors:
    """One ship's line along a lane: `side` is 1 for an arrival and -1 for a departure."""
    centre_m = LANES_M[rng.integers(len(LANES_M))]
    ahead = np.gradient(centre_m)
    offset_m = rng.normal(800, 180) + rng.normal(0, 60, len(centre_m))
    return centre_m - 1j * side * ahead / np.abs(ahead) * offset_m * LANE_WIDTHS


def merchant(rng: Generator, arrival_s: float, end_s: float, cruise_kn: float) -> list[Track]:
    """A track for each call: in along a lane, perhaps to anchor, to a berth, and out again."""
    calls = []
    while arrival_s < end_s:
        inwards_m, outwards_m = lane_inwards(rng, 1), lane_inwards(rng, -1)[::-1]
        berth_m = scatter(rng, 0, 900)
        speeds_kn = [cruise_kn, cruise_kn, 0.85 * cruise_kn, rng.uniform(7, 9), rng.uniform(4, 5.5)]
        voyage = Voyage(rng, SHIP, arrival_s, inwards_m[0])
        if rng.random() < 0.25:
            anchor_m = scatter(rng, ANCHORAGE_M, 1500)
            voyage.sail([*inwards_m[1:3], *anchor_m], [cruise_kn, cruise_kn, 8], from_sea=True)
            voyage.stay(rng.uniform(2, 8) * HOUR_S, cable_m=rng.uniform(100, 220))
            voyage.sail([*inwards_m[3:], *berth_m], [7, *speeds_kn[3:]])
        else:
            voyage.sail([*inwards_m[1:], *berth_m], speeds_kn, from_sea=True)
        voyage.stay(rng.uniform(3, 10) * HOUR_S)
        voyage.sail(outwards_m, speeds_kn[::-1], to_sea=True)
        calls.append(voyage.track())
        arrival_s = voyage.now_s + rng.uniform(4, 16) * HOUR_S
    return calls


def ferry(rng: Generator, end_s: float) -> Track:
    route_m = FERRY_ROUTES_M[rng.integers(len(FERRY_ROUTES_M))]
    cruise_kn = rng.uniform(13, 20)
    speeds_kn = [8, cruise_kn, cruise_kn]
    voyage = Voyage(rng, FERRY, -rng.uniform(0, 3) * HOUR_S, route_m[0])
    while voyage.now_s < end_s:
        starboard_m = -1j * np.sign(route_m[-1] - route_m[0]) * rng.normal(200, 50)
        voyage.sail([*(route_m[1:-1] + starboard_m), route_m[-1]], speeds_kn)
        voyage.stay(rng.uniform(15, 45) * 60)
        route_m, speeds_kn = route_m[::-1], speeds_kn[::-1]
    return voyage.track()


def tug(rng: Generator, end_s: float) -> Track:
    """Runs out to the harbour mouth, comes in at a ship's pace, pushes, and goes back to wait."""
    station_m = scatter(rng, 800 - 900j, 150)
    voyage = Voyage(rng, BOAT, -rng.uniform(0, 3) * HOUR_S, station_m[0])
    while voyage.now_s < end_s:
        job_m = [*scatter(rng, 4500, 900), 2500, *scatter(rng, 0, 900)]
        voyage.sail(job_m, [rng.uniform(8, 10), 6, 4])
        voyage.stay(rng.uniform(5, 20) * 60)
        voyage.sail(station_m, 6)
        voyage.stay(rng.uniform(0.3, 2.5) * HOUR_S)
    return voyage.track()


def pleasure_craft(rng: Generator, end_s: float) -> Track:
    mooring_m = scatter(rng, MARINA_M, 150)
    cruise_kn = rng.uniform(4.5, 7) if rng.random() < 0.6 else rng.uniform(10, 18)
    voyage = Voyage(rng, BOAT, -rng.uniform(0, 12) * HOUR_S, mooring_m[0])
    while voyage.now_s < end_s:
        voyage.sail(scatter(rng, SAILING_WATERS_M, 6000, 3), cruise_kn * rng.uniform(0.85, 1.1, 3))
        voyage.stay(rng.uniform(0.3, 1.5) * HOUR_S, cable_m=30)
        voyage.sail([*scatter(rng, SAILING_WATERS_M, 6000), *mooring_m], cruise_kn)
        voyage.stay(rng.uniform(4, 14) * HOUR_S)
    return voyage.track()


def fishing_vessel(rng: Generator, end_s: float, *, stays_out: bool = False) -> Track:
    """Steams to a ground, tows to and fro with a slow haul after each tow, and lands the catch."""
    quay_m = scatter(rng, FISHING_HARBOUR_M, 200)
    steam_kn, tow_kn = rng.uniform(7.5, 10), rng.uniform(2.7, 4.2)
    voyage = Voyage(rng, BOAT, -rng.uniform(2, 20) * HOUR_S, quay_m[0])
    while voyage.now_s < end_s:
        ground_m = rng.choice(FISHING_GROUNDS_M)
        home_s = end_s if stays_out else min(end_s, voyage.now_s + rng.uniform(9, 20) * HOUR_S)
        voyage.sail(scatter(rng, ground_m, 4000), steam_kn)
        while voyage.now_s < home_s:
            tow_m = scatter(rng, ground_m, 4000, 3)
            haul_m = scatter(rng, tow_m[-1], 400, 2)
            voyage.sail([*tow_m, *haul_m], [*(tow_kn * rng.uniform(0.9, 1.1, 3)), 1.3, 1])
        voyage.sail(quay_m, steam_kn)
        voyage.stay(rng.uniform(3, 7) * HOUR_S)
    return voyage.track()


def net_buoy(rng: Generator, end_s: float) -> Track:
    time_s = np.arange(0, end_s, TICK_S, dtype=float)
    east, north = wander(rng, time_s, 3 * HOUR_S), wander(rng, time_s, 3 * HOUR_S)
    drift_mps = np.asarray(0.15 * (east + 1j * north), complex)
    place_m = scatter(rng, rng.choice(FISHING_GROUNDS_M), 3000) + drift_mps.cumsum() * TICK_S
    return Track(0, place_m, drift_mps, np.angle(drift_mps))
