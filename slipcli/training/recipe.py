"""The settings that the teacher's and the detector's recipes share."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from slipcli.modeling.devices import Precision
from slipcli.settings import Place, Settings

Share = Annotated[float, Field(ge=0, le=1)]

HEAD_START = 0.2  # of a time limit, so that the clock never touches a run that is fast enough
SHORT_WARMUP = 0.1  # of the run, for a warm-up that was meant for a longer one

_NETWORK = ("backbone", "weights", "depths", "normalised", "pyramid_width", "head_width", "part_heads", "anchor_scale")
# A setting that is written later takes the place of these, which would otherwise overrule it.
DISPLACES = {
    "schedule.steps": ("schedule.epochs", "schedule.max_minutes"),
    "schedule.epochs": ("schedule.steps", "schedule.max_minutes"),
    "schedule.warmup_steps": ("schedule.warmup_share",),
    "images.scale": ("images.gsd",),
    "start_from": ("teacher", *(f"model.{name}" for name in _NETWORK)),
    "teacher": ("start_from",),
    "clip": ("teacher", "start_from"),
    "model.name": ("model.custom",),
}


class SourceSettings(Settings):
    data: Place
    weight: PositiveFloat = 1.0  # how often each of its samples is drawn in an epoch
    optional: bool = False  # skipped, with a note, if `data` does not exist


class Schedule(Settings):
    steps: PositiveInt | None = None  # takes precedence over `epochs`
    epochs: PositiveFloat | None = None
    max_minutes: PositiveFloat | None = None  # on a slower machine, the schedule is shortened to fit
    batch_size: PositiveInt = 8  # samples per step, over all ranks
    muon: tuple[str, ...] = ()  # the modules whose weight matrices learn by Muon; the rest learns by AdamW
    learning_rate: PositiveFloat = 1e-4
    final_learning_rate: NonNegativeFloat = 0.0  # of the cosine
    decay: Literal["cosine", "step"] = "cosine"
    decay_at: list[Share] = Field(default=[8 / 12, 11 / 12])  # where step decay divides the rate by ten
    warmup_steps: NonNegativeInt = 0
    warmup_share: Share | None = None  # of the run: the most that the warm-up may take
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

    def warmup(self, total_steps: int) -> int:
        share = self.warmup_share
        if share is None:
            share = 1 if self.warmup_steps < total_steps else SHORT_WARMUP
        return min(self.warmup_steps, round(share * total_steps))

    def rate(self, step: int, total_steps: int, progress: float) -> float:
        """A clock that is ahead of the steps hastens the warm-up as it does the decay."""
        warmed = min(max(step + 1, progress * total_steps) / (self.warmup(total_steps) + 1), 1)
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
    stall_minutes: PositiveFloat = 10.0  # with no progress on any rank, after which the job ends
    log_every: PositiveInt = 10


class Validation(Settings):
    data: Place | None = None
    every: PositiveInt | None = None  # steps; the last step is always validated


class Recipe(Settings):
    balance: Share = 0.0  # 0 draws objects as they come; 1 draws every description equally often
    schedule: Schedule
    validation: Validation = Validation()
    runtime: Runtime = Runtime()
    seed: NonNegativeInt = 0

    @classmethod
    def give_way(cls, earlier: dict[str, Any], written: set[str], own: set[str]) -> None:
        sections = {key.partition(".")[0] for key in written}
        displaced = {key for later in written | sections for key in DISPLACES.get(later, ())}
        # A time limit goes well with any length, so the user's own stays.
        for key in displaced - (own & {"schedule.max_minutes"}):
            section, _, name = key.rpartition(".")
            if isinstance(settings := earlier.get(section) if section else earlier, dict):
                settings.pop(name, None)
        has_new_length = bool(written & {"schedule.steps", "schedule.epochs"})
        inherits_warmup = "schedule.warmup_steps" not in written | own
        if has_new_length and inherits_warmup and isinstance(earlier.get("schedule"), dict):
            earlier["schedule"].setdefault("warmup_share", SHORT_WARMUP)

    def plan(self) -> dict[str, Any]:
        """The settings that may not change when a run resumes."""
        return self.model_dump(mode="json", exclude={"runtime", "validation"})
