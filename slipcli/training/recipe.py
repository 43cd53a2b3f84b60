"""The settings that the teacher's and the detector's recipes share."""

import math
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from slipcli.settings import Settings

Share = Annotated[float, Field(ge=0, le=1)]
Precision = Literal["auto", "fp32", "bf16", "fp16"]

HEAD_START = 0.2  # of a time limit, so that the clock never touches a run that is fast enough


class SourceSettings(Settings):
    data: Path
    weight: PositiveFloat = 1.0  # how often each of its samples is drawn in an epoch
    optional: bool = False  # skipped, with a note, if `data` does not exist


class Schedule(Settings):
    steps: PositiveInt | None = None  # takes precedence over `epochs`
    epochs: PositiveFloat | None = None
    max_minutes: PositiveFloat | None = None  # on a slower machine, the schedule is shortened to fit
    batch_size: PositiveInt = 8  # samples per step, over all ranks
    learning_rate: PositiveFloat = 1e-4
    final_learning_rate: NonNegativeFloat = 0.0  # of the cosine
    decay: Literal["cosine", "step"] = "cosine"
    decay_at: list[Share] = Field(default=[8 / 12, 11 / 12])  # where step decay divides the rate by ten
    warmup_steps: NonNegativeInt = 0
    weight_decay: NonNegativeFloat = 0.05
    max_gradient_norm: PositiveFloat | None = None

    @model_validator(mode="after")
    def _has_a_length(self) -> Self:
        if self.steps is None and self.epochs is None:
            raise ValueError("needs 'steps' or 'epochs'. Add one.")
        return self

    def total_steps(self, epoch_size: int, batch_size: int) -> int:
        return self.steps or math.ceil((self.epochs or 0) * epoch_size / batch_size)

    def progress(self, step: int, total_steps: int, seconds: float) -> float:
        """From 0 to 1, by the steps or by the clock, whichever is further on."""
        used = seconds / (60 * self.max_minutes) if self.max_minutes else 0
        return min(max(step / total_steps, (used - HEAD_START) / (1 - HEAD_START)), 1)

    def rate(self, step: int, progress: float) -> float:
        warmed = min((step + 1) / (self.warmup_steps + 1), 1)
        if self.decay == "step":
            return warmed * self.learning_rate * 0.1 ** sum(progress >= at for at in self.decay_at)
        remaining = (1 + math.cos(math.pi * progress)) / 2
        return warmed * (self.final_learning_rate + (self.learning_rate - self.final_learning_rate) * remaining)


class Runtime(Settings):
    """How the work is carried out. These may change when a run resumes."""

    precision: Precision = "auto"
    accumulate: PositiveInt = 1  # passes that a rank splits its share of a batch into
    workers: NonNegativeInt | None = None  # loader processes per rank; by default 4 on CUDA and none on CPU
    compile: bool = False
    checkpoint_minutes: NonNegativeFloat = 5.0
    log_every: PositiveInt = 10


class Validation(Settings):
    data: Path | None = None
    every: PositiveInt | None = None  # steps; the last step is always validated


class Recipe(Settings):
    balance: Share = 0.0  # 0 draws objects as they come; 1 draws every description equally often
    schedule: Schedule
    validation: Validation = Validation()
    runtime: Runtime = Runtime()
    seed: NonNegativeInt = 0
