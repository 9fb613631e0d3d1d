"""Trains one network with Keras's `fit`: its loss, its optimiser and its learning rate."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from wakewatch.models.anomaly.architecture import Architecture
from wakewatch.models.anomaly.batches import EPOCH_BATCHES, BatchSampler
from wakewatch.models.anomaly.budget import Stage, TrainingBudget
from wakewatch.models.anomaly.examples import Examples
from wakewatch.models.anomaly.keras_setup import keras
from wakewatch.models.anomaly.network import Tensor, Weights, build_network, ops
from wakewatch.models.progress import OnProgress, silent

LEARNING_RATE, WARM_UP_SHARE = 0.004, 0.01
STEP_LOSS_WEIGHT, FORECAST_LOSS_WEIGHT = 0.3, 0.02
WEIGHT_DECAY = 0.05
# An unrolled GRU trains up to a third faster, but takes seconds to set up. XLA adds no speed to that.
LEAST_BATCHES_TO_UNROLL = 1000

Tensors = dict[str, Tensor]


@dataclass(frozen=True)
class FitJob:
    """One network's training. It gives the same weights in any thread and on any worker."""

    architecture: Architecture
    weights: Weights | None  # to start from, in the place of random ones
    stage: Stage
    batches: int
    budget: TrainingBudget
    seed: int
    noisy: bool = False


@dataclass(frozen=True)
class FitResult:
    weights: Weights
    share_done: float  # of the batches, which is under 1 if the deadline came first


def fit(
    job: FitJob,
    examples: Examples,
    on_progress: OnProgress = silent,
    callbacks: Sequence[keras.callbacks.Callback] = (),
) -> FitResult:
    unroll = job.batches >= LEAST_BATCHES_TO_UNROLL
    network = build_network(job.architecture, job.weights or job.seed, unroll)
    # Muon moves a matrix equally in all directions, and needs about half as many batches as Adam. It is for
    # hidden layers. The rest get AdamW. A GRU's bias has to be named, because Keras keeps it as a matrix.
    optimizer = keras.optimizers.Muon(
        exclude_layers=["bias", "attention", "classes", "steps"],
        rms_rate=0.3,
        adam_lr_ratio=1,
        adam_beta_2=0.99,
        weight_decay=WEIGHT_DECAY,
        adam_weight_decay=WEIGHT_DECAY,
        global_clipnorm=1.0,
    )
    model = ModelWithLoss(network)
    model.compile(optimizer, jit_compile=False)
    sampler = BatchSampler(examples, job.seed, job.noisy)
    schedule, epochs = _Schedule(job, sampler, on_progress), math.ceil(job.batches / EPOCH_BATCHES)
    model.fit(_Batches(sampler), epochs=epochs, shuffle=False, verbose=0, callbacks=[schedule, *callbacks])
    return FitResult(network.get_weights(), schedule.batches_done / job.batches)


class ModelWithLoss(keras.Model):  # type: ignore[misc]
    """It wraps the network. To build a subclass from inputs and outputs instead is not safe in threads."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        self.network = network

    def call(self, inputs: Tensors) -> Tensors:
        return self.network(inputs)

    def compute_loss(
        self, x: Tensors, y: Tensors, y_pred: Tensors, sample_weight: Tensor, training: bool = True
    ) -> Tensor:
        """The window's class counts most. The forecast is learned from real, normal traffic alone."""
        step_loss = ops.binary_crossentropy(y["abnormal_steps"], y_pred["step_logits"], from_logits=True)
        step_loss *= ops.cast(x["present"], "float32")
        forecast_loss = (y_pred["surprise"] + y_pred["log_spread"]) * y["ordinary"][:, None]
        per_step = STEP_LOSS_WEIGHT * step_loss + FORECAST_LOSS_WEIGHT * forecast_loss
        class_loss = self.compute_metrics(x, y, y_pred, sample_weight)["window_errors"]
        return ops.mean(sample_weight * (class_loss + ops.mean(per_step, axis=1)))

    def compute_metrics(self, x: Tensors, y: Tensors, y_pred: Tensors, sample_weight: Tensor) -> Tensors:
        errors = ops.sparse_categorical_crossentropy(y["kind"], y_pred["logits"], from_logits=True)
        return {"window_errors": errors}


class _Batches(keras.utils.PyDataset):  # type: ignore[misc]
    def __init__(self, sampler: BatchSampler) -> None:
        super().__init__()
        self._sampler = sampler

    def __len__(self) -> int:
        return EPOCH_BATCHES

    def __getitem__(self, number: int) -> tuple[Tensors, Tensors, Tensor]:
        batch, loss_weights = self._sampler.batch(number)
        labels = {
            "kind": batch.kind.astype(np.int32),
            "abnormal_steps": batch.abnormal_steps.astype(np.float32),
            "ordinary": batch.ordinary.astype(np.float32),
        }
        return batch.inputs, labels, loss_weights


class _Schedule(keras.callbacks.Callback):  # type: ignore[misc]
    """Raises the learning rate quickly, lowers it evenly to 0, and tells the sampler of the errors."""

    def __init__(self, job: FitJob, sampler: BatchSampler, on_progress: OnProgress) -> None:
        super().__init__()
        self._job, self._sampler, self._on_progress = job, sampler, on_progress
        self._progress = job.budget.progress(job.batches, job.stage.deadline)
        self.batches_done = 0

    def on_train_begin(self, logs: Any = None) -> None:
        self._prepare_batch()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.batches_done += 1
        self._sampler.record_errors(batch, np.asarray(logs["window_errors"]))
        self._prepare_batch()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._sampler.draw_epoch()

    def _prepare_batch(self) -> None:
        done = next(self._progress, 1.0)
        warm_up = (done + 1 / self._job.batches) / WARM_UP_SHARE
        self.model.optimizer.learning_rate = LEARNING_RATE * min(warm_up, 1 - done)
        self.model.stop_training = done == 1
        self._on_progress(self._job.stage.name, done)
