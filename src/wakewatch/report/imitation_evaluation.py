"""What `evaluate imitation` shows."""

import pandas as pd
from matplotlib.figure import Figure

from wakewatch.models.evaluation.imitation import ImitationComparison
from wakewatch.report.tables import markdown

COSTS = {"training_s": "Training, s", "size_kb": "Size, kB", "prediction_us": "Prediction, µs a window"}


def _accuracy(trials: pd.DataFrame, *rows: str) -> pd.DataFrame:
    return trials.pivot_table("accuracy", list(rows), "split", sort=False)


def tables(result: ImitationComparison) -> list[str]:
    trials = pd.DataFrame(result.trials)
    costs = trials.groupby(["algorithm", "features"], sort=False)[list(COSTS)].mean().rename(columns=COSTS)
    monitoring = [
        {
            "Preset": m.preset,
            "Impostors found": f"{m.found} of {m.impostors}",
            "Merchant ships suspected": f"{m.merchants_suspected} of {m.merchants:,}",
            "Other types suspected": f"{m.others_suspected} of {m.others:,}",
            "Share judged": m.judged,
        }
        for m in result.monitoring
    ]
    shown = {
        "Balanced accuracy on windows, ten-fold, over all pairs": _accuracy(
            trials, "algorithm", "features"
        ).join(costs),
        "The same, for fishing against each type": _accuracy(trials, "against", "algorithm", "features"),
    }
    return [
        *(
            markdown(title, rows.reset_index().rename(columns=lambda c: c[0].upper() + c[1:]))
            for title, rows in shown.items()
        ),
        markdown("Vessels, with a fifth of the fishing vessels given a false type", pd.DataFrame(monitoring)),
    ]


def plot(result: ImitationComparison) -> Figure:
    figure = Figure(figsize=(8, 4), layout="constrained")
    errors = 100 * (1 - _accuracy(pd.DataFrame(result.trials), "algorithm", "features"))
    axes = errors.set_axis(errors.index.map(", ".join))[::-1].plot.barh(ax=figure.subplots())
    axes.set(title="Fishing against merchant types", xlabel="windows misjudged, %", ylabel="")
    return figure
