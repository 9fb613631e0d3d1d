"""Builds the examples for a training, and splits them by vessel into three sets.

Real windows are labelled normal. The abnormal ones are synthetic anomalies, planted in real tracks.
"""

from dataclasses import dataclass, replace

import numpy as np

from wakewatch.errors import TooLittleDataError
from wakewatch.models.ais.history import History
from wakewatch.models.ais.lanes import Lanes, learn_lanes
from wakewatch.models.ais.ships import Declarations
from wakewatch.models.ais.tracks import Tracks, build_tracks
from wakewatch.models.ais.windows import Windows, cut_windows
from wakewatch.models.anomaly.examples import REVIEWED, Examples, covered_rows, real_examples
from wakewatch.models.anomaly.features import step_features
from wakewatch.models.anomaly.kinds import STEPS, WINDOWING, Kind
from wakewatch.models.anomaly.labels import label_by_thresholds, reviewed_examples, touches_confirmed
from wakewatch.models.anomaly.manoeuvres import FAMILIES, Family
from wakewatch.models.anomaly.planting import Planted, Sites, draw_sites, find_sites, plant
from wakewatch.models.anomaly.settings import AnomalySettings
from wakewatch.models.columns import Flags, Ints, stable_hash

LEAST_VESSELS, LEAST_HOURS = 10, 50
# Shares of the vessels. The network trains on the rest.
VALIDATION_SHARE, HELD_OUT_SHARE = 0.06, 0.2
VALIDATION, HELD_OUT, TRAINING = range(3)
CASES_PER_MINUTE, MOST_CASES, CHUNK_CASES = 8000, 120_000, 4000
MOST_UNDER_WAY_STEPS = 2_500_000
# Training takes windows at every other minute, so that an event is seen at all places in them.
DENSE = replace(WINDOWING, stride_min=2)
# Real manoeuvres are few and get memorised. So until there are enough real steps, voyages are also replayed
# faster or slower, by up to this factor.
REPLAY_FACTOR, REPLAYS, ENOUGH_STEPS = 1.4, 2, 3_500_000


@dataclass(frozen=True)
class Dataset:
    lanes: Lanes
    train_set: Examples
    validation_set: Examples  # for the search
    held_out: Examples  # for the thresholds and the metrics. Only the windows that scoring would cut
    held_out_hours: float
    held_out_sites: Sites


def build_dataset(history: History, settings: AnomalySettings, rng: np.random.Generator) -> Dataset:
    tracks, declarations = history.tracks, history.declarations
    lanes = learn_lanes(tracks, declarations)
    sites = find_sites(tracks, lanes)
    on_passage, hours = np.unique(tracks.mmsi[sites.row]), tracks.under_way.sum() / 60
    if len(on_passage) < LEAST_VESSELS or hours < LEAST_HOURS:
        raise TooLittleDataError(
            f"it needs {LEAST_VESSELS} vessels on passage for half an hour or more and {LEAST_HOURS} "
            f"vessel-hours under way, and the period has {len(on_passage)} and {hours:.0f}"
        )
    # The cuts fall among the vessels on passage, so that even a small sea has some in every part.
    seed = int(rng.integers(2**31))
    cuts = np.quantile(stable_hash(on_passage, seed), [VALIDATION_SHARE, VALIDATION_SHARE + HELD_OUT_SHARE])

    def part(mmsi: Ints) -> Ints:
        return np.searchsorted(cuts, stable_hash(mmsi, seed))

    # All vessels make the lanes, but in a large sea only some become examples.
    used = min(1, MOST_UNDER_WAY_STEPS / tracks.under_way.sum())
    active = tracks.under_way & (stable_hash(tracks.mmsi, seed + 1) < used) if used < 1 else tracks.under_way
    windows = ordinary_windows(tracks, active)
    windows = windows[~touches_confirmed(windows, history.reviews)]
    parts = [real_examples(tracks, windows, declarations, lanes)]
    if settings.labels == "thresholds":
        parts = [label_by_thresholds(parts[0], tracks, windows, lanes)]
    else:
        replayed = (part(history.reports.mmsi) == TRAINING) & (
            stable_hash(history.reports.mmsi, seed + 1) < used
        )
        replayed &= ~np.isin(history.reports.mmsi, [each.mmsi for each in history.reviews if each.confirmed])
        while len(parts) <= REPLAYS and sum(len(each.features) for each in parts) < ENOUGH_STEPS:
            parts.append(_replayed(history, replayed, lanes, rng))
        cases = min(CASES_PER_MINUTE * settings.training_minutes, MOST_CASES, 2 * len(sites))
        cases /= sum(family.weight for family in FAMILIES)
        for family in FAMILIES:
            rows = draw_sites(sites, family, int(np.ceil(cases * family.weight)), rng)
            for start in range(0, len(rows), CHUNK_CASES):
                planted = plant(history.reports, tracks, rows[start : start + CHUNK_CASES], family, rng)
                parts.append(labelled_examples(planted, family, declarations, lanes))
    parts += reviewed_examples(history.reviews, lanes)
    examples = Examples.concatenate(parts)

    # Reviews are few, so all of them are trained on, whichever set their vessel is in.
    used_for = np.where(examples.family == REVIEWED, TRAINING, part(examples.windows.mmsi))
    validation, held_out, training = (examples[used_for == each] for each in range(3))
    return Dataset(
        lanes,
        training,
        validation,
        held_out[held_out.windows.minute % WINDOWING.stride_min == 0],
        float((part(tracks.mmsi[active]) == HELD_OUT).sum() / 60),
        sites[part(tracks.mmsi[sites.row]) == HELD_OUT],
    )


def ordinary_windows(tracks: Tracks, active: Flags) -> Windows:
    """All real windows but those with an impossible jump in or shortly before them."""
    windows = cut_windows(tracks, DENSE, active)
    widened = replace(windows, row=windows.row - STEPS, steps=windows.steps + STEPS)
    return windows[widened.count(tracks.jump_m > 0) == 0]


def _replayed(history: History, chosen: Flags, lanes: Lanes, rng: np.random.Generator) -> Examples:
    reports = history.reports[chosen]
    pace = REPLAY_FACTOR ** (2 * stable_hash(reports.mmsi, int(rng.integers(2**31))) - 1)
    middle_s = reports.time_s.mean()
    reports.time_s[:] = middle_s + (reports.time_s - middle_s) / pace
    reports.sog[:] *= pace
    tracks = build_tracks(reports)
    windows = ordinary_windows(tracks, tracks.under_way)
    return real_examples(tracks, windows[windows.minute % 4 == 0], history.declarations, lanes)


def planted_examples(
    planted: Planted,
    tracks: Tracks,
    windows: Windows,
    family: Family,
    declarations: Declarations,
    lanes: Lanes,
) -> Examples:
    """These windows of the planted tracks, all labelled with the family's kind."""
    rows, windows = covered_rows(windows)
    case = tracks.mmsi[rows]
    ship_class = declarations.at(planted.source_mmsi, planted.onset_minute)
    return Examples(
        step_features(tracks, rows, planted.source_mmsi[case], ship_class[case], lanes),
        planted.labelled_steps(tracks)[rows] & (family.kind != Kind.NORMAL),
        windows,
        np.full(len(windows), family.kind, np.int8),
        np.full(len(windows), FAMILIES.index(family), np.int8),
    )


def labelled_examples(planted: Planted, family: Family, declarations: Declarations, lanes: Lanes) -> Examples:
    """The windows whose label is sure, under the MMSI of the real vessel."""
    tracks = build_tracks(planted.reports)
    label_mask = planted.labelled_steps(tracks)
    windows = cut_windows(tracks, DENSE, label_mask)
    # Short windows are left out too, or the network would know planted ones by their padding.
    windows = windows[
        (windows.count(label_mask) >= family.least_labelled_steps) & (windows.steps >= STEPS - 4)
    ]
    examples = planted_examples(planted, tracks, windows, family, declarations, lanes)
    return replace(examples, windows=replace(examples.windows, mmsi=planted.source_mmsi[windows.mmsi]))
