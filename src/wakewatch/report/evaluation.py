"""Turns the result of `wakewatch evaluate`, for either model, into Markdown tables and one figure."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.metrics import ConfusionMatrixDisplay

from wakewatch.models.anomaly.kinds import Kind

if TYPE_CHECKING:  # it loads TensorFlow
    from wakewatch.models.evaluation.anomaly import AnomalyComparison

CLASSES = [kind.word for kind in Kind]


@dataclass(frozen=True)
class EvaluationReport:
    tables: dict[str, pd.DataFrame]  # by title. The index holds the labels of the rows
    figure: Figure

    @property
    def markdown(self) -> str:
        style = {"tablefmt": "github", "floatfmt": ".3f", "index": False}
        return "\n".join(
            f"## {title}\n\n{rows.reset_index().to_markdown(**style)}\n"
            for title, rows in self.tables.items()
        )

    def write(self, folder: Path, name: str) -> None:
        (folder / f"{name}.md").write_text(self.markdown, encoding="utf-8")
        self.figure.savefig(folder / f"{name}.png", dpi=90)


def imitation_report(trials: pd.DataFrame, presets: pd.DataFrame) -> EvaluationReport:
    method = ["Algorithm", "Features"]
    accuracy = trials.pivot_table("Accuracy", method, "Split", sort=False)
    accuracy_by_type = trials.pivot_table("Accuracy", ["Against", *method], "Split", sort=False)
    costs = trials.drop(columns="Accuracy").groupby(method, sort=False).mean(numeric_only=True)
    tables = {
        "Balanced accuracy on windows, ten-fold, over all pairs": accuracy.join(costs),
        "The same, for fishing against each type": accuracy_by_type,
        "Vessels, with a fifth of the fishing vessels given a false type": presets.set_index("Preset"),
    }
    figure, errors = Figure(figsize=(8, 4), layout="constrained"), 100 * (1 - accuracy)
    axes = errors.set_axis(errors.index.map(", ".join))[::-1].plot.barh(ax=figure.subplots())
    axes.set(title="Fishing against merchant types", xlabel="windows misjudged, %", ylabel="")
    return EvaluationReport(tables, figure)


def anomaly_report(result: "AnomalyComparison") -> EvaluationReport:
    networks = pd.DataFrame(
        {
            "Network": c.name,
            "Layers": str(c.layers),
            "Batches": c.batches,
            "Seconds": round(c.seconds),
            "Accuracy": c.scores.accuracy,
            "Macro-F1": c.scores.macro_f1,
            "Cross-entropy": c.scores.cross_entropy,
        }
        for c in result.contestants
    ).set_index("Network")
    confusion = pd.DataFrame(100 * result.contestants[-1].scores.confusion, CLASSES, CLASSES)
    searches = pd.DataFrame(
        [
            (len(search.fitness), search.best_by_generation[0], search.best_by_generation[-1])
            for search in (result.genetic, result.random)
        ],
        ["Genetic", "Random"],
        ["Candidates", "First fitness", "Best fitness"],
    )
    tables = {
        f"Networks, on {result.test_vessels:,} unseen vessels with 10% anomalies": networks,
        "Ours, trained in full: true class against class given, % of windows": confusion.rename_axis("True"),
        "Searches": searches.rename_axis("Search"),
    }
    if result.families:
        shares = pd.DataFrame(
            [(r.trained_on, r.left_out, r.left_out_by_odds, r.left_out_by_surprise) for r in result.families],
            [r.family.name for r in result.families],
            ["Trained on", "Left out", "Left out, by odds", "Left out, by surprise"],
        )
        shares.loc["mean"] = shares.mean()
        tables["Planted episodes found at the alert budget"] = shares.rename_axis("Family")
    return EvaluationReport(tables, _anomaly_figure(result))


def _anomaly_figure(result: "AnomalyComparison") -> Figure:
    figure = Figure(figsize=(13, 7), layout="constrained")
    top, bottom = figure.subfigures(2, squeeze=False, height_ratios=[3, 2])[:, 0]
    curves, fitness = top.subplots(1, 2)
    for c in result.contestants[:-1]:
        curves.plot(np.linspace(0, 100, len(c.curve) + 1)[1:], c.curve, label=c.name)
    curves.set(title="Training", xlabel="% of the training", ylabel="validation cross-entropy", yscale="log")
    curves.legend()

    generations = np.arange(len(result.genetic.best_by_generation)) + 1
    fitness.plot(generations, result.genetic.best_by_generation, label="best")
    fitness.plot(generations, result.genetic.mean_by_generation, label="mean")
    fitness.axhline(result.random.best_by_generation[-1], color="grey", ls="--", label="random search's best")
    fitness.set(title="Genetic search", xlabel="generation", ylabel="fitness")
    fitness.legend()

    panels = bottom.subplots(1, len(result.contestants), sharey=True)
    for axes, c in zip(panels, result.contestants, strict=True):
        shares = c.scores.confusion / np.maximum(c.scores.confusion.sum(axis=1, keepdims=True), 1e-12)
        matrix = ConfusionMatrixDisplay(shares, display_labels=CLASSES)
        matrix.plot(ax=axes, cmap="Blues", values_format=".1%", colorbar=False, text_kw={"size": 8})
        axes.tick_params(labelsize=8)
        axes.set(title=c.name, xlabel="class given", ylabel="")
    return figure
