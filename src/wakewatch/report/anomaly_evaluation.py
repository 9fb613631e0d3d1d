"""What `evaluate anomaly` shows."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from wakewatch.models.anomaly.kinds import Kind
from wakewatch.models.evaluation.anomaly import AnomalyComparison
from wakewatch.report.tables import markdown


def tables(result: AnomalyComparison) -> list[str]:
    networks = [
        (
            c.name,
            str(c.layers),
            c.batches,
            round(c.seconds),
            c.scores.accuracy,
            c.scores.macro_f1,
            c.scores.cross_entropy,
        )
        for c in result.contestants
    ]
    headers = ["Network", "Layers", "Batches", "Seconds", "Accuracy", "Macro-F1", "Cross-entropy"]
    words = [kind.word for kind in Kind]
    confusion = pd.DataFrame(100 * result.contestants[-1].scores.confusion, words, words)
    searches = [
        (name, len(search.fitness), search.best_by_generation[0], search.best_by_generation[-1])
        for name, search in (("Genetic", result.genetic), ("Random", result.random))
    ]
    shown = {
        f"Networks, on {result.test_vessels:,} unseen vessels with 10% anomalies": pd.DataFrame(
            networks, columns=headers
        ),
        "Ours, trained in full: true class against class given, % of windows": confusion.reset_index(
            names="True"
        ),
        "Searches": pd.DataFrame(searches, columns=["Search", "Candidates", "First fitness", "Best fitness"]),
    }
    if result.families:
        shares = pd.DataFrame(
            [(r.trained_on, r.left_out, r.left_out_by_odds, r.left_out_by_surprise) for r in result.families],
            [r.family.name for r in result.families],
            ["Trained on", "Left out", "Left out, by odds", "Left out, by surprise"],
        )
        shares.loc["mean"] = shares.mean()
        shown["Planted episodes found at the alert budget"] = shares.reset_index(names="Family")
    return [markdown(title, rows) for title, rows in shown.items()]


def plot(result: AnomalyComparison) -> Figure:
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

    words = [kind.word for kind in Kind]
    for axes, c in zip(
        bottom.subplots(1, len(result.contestants), sharey=True), result.contestants, strict=True
    ):
        shares = c.scores.confusion / np.maximum(c.scores.confusion.sum(axis=1, keepdims=True), 1e-12)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for (true, given), share in np.ndenumerate(shares):
            colour = "white" if share > 0.5 else "black"
            axes.text(given, true, f"{share:.1%}", ha="center", va="center", size=8, color=colour)
        axes.set_xticks(range(len(words)), words, size=8)
        axes.set_yticks(range(len(words)), words, size=8)
        axes.set(title=c.name, xlabel="class given")
    return figure
