"""The training loop of both models."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from typing import Any

import torch

from slipcli.errors import SlipError, located
from slipcli.files import Location
from slipcli.modeling.ranks import Ranks
from slipcli.progress import meter, note
from slipcli.training.checkpoints import Checkpoint, learned_state
from slipcli.training.feed import Feed, Passes
from slipcli.training.job import Batches, Objective
from slipcli.training.log import VALIDATION, TrainingLog
from slipcli.training.recipe import Recipe
from slipcli.training.run import RunFolder
from slipcli.training.stepper import Stepper

Metrics = dict[str, float]

LOADER_PATIENCE = 0.8  # of the limit on a stall, so that the ranks can still save a checkpoint


@dataclass
class TrainingResult:
    """Where a run stands. Unless it is `finished`, the same call resumes it."""

    folder: Location
    step: int
    steps: int
    finished: bool = False
    losses: Metrics = field(default_factory=dict)  # of the last logged steps
    validation: Metrics = field(default_factory=dict)
    hardware: dict[str, Any] = field(default_factory=dict)


class Trainer:
    """Every rank builds one and calls `train`. Only the first writes."""

    def __init__(
        self,
        objective: Objective,
        batches: Batches[Any],
        recipe: Recipe,
        run: RunFolder,
        ranks: Ranks,
        validate: Callable[[], Metrics] | None = None,
        conclude: Callable[[], None] | None = None,
    ) -> None:
        """The first rank calls `conclude` after the last step, to complete the model before it is saved."""
        self._conclude = conclude
        self._objective, self._recipe, self._run, self._ranks, self._validate = objective, recipe, run, ranks, validate
        runtime, schedule = recipe.runtime, recipe.schedule
        pass_size = math.ceil(schedule.batch_size / (ranks.size * runtime.accumulate))
        self._feed = Feed(batches, ranks, runtime.accumulate, pass_size, recipe.seed)
        if self._feed.batch_size != schedule.batch_size:
            note(f"The batch size is rounded up to {self._feed.batch_size}, so that every rank and pass gets as many.")
        self._stepper = Stepper(objective, schedule, runtime, ranks)
        steps = schedule.total_steps(batches.order.epoch_size, self._feed.batch_size)
        if (warmup := schedule.warmup(steps)) < schedule.warmup_steps:
            note(f"The warm-up is shortened from {schedule.warmup_steps} steps to {warmup}, to fit a run of {steps}.")
        self._result = TrainingResult(run.path, 0, steps, hardware=ranks.hardware)
        self._log: TrainingLog | None = None
        self._scene_keys: set[str] = set()  # of all ranks, kept by the first
        self._unlogged: list[Metrics] = []
        self._began_at = self._logged_at = self._checkpointed_at = time.monotonic()

    def train(self, inputs: dict[str, str], *, stop_after: int | None, force: bool) -> TrainingResult:
        """`inputs` has hashes of what the run reads, which may not change before it resumes."""
        result = self._result
        plan = self._recipe.plan() | {"rounded batch size": self._feed.batch_size, **inputs}
        self._resume(self._ranks.on_first(lambda: self._run.begin(plan, force=force)))
        try:
            with _stop_requests() as stop:
                self._take_steps(range(result.step, min(stop_after or result.steps, result.steps)), stop)
                result.finished = result.step == result.steps
                self._ranks.on_first(self._leave_model)
            if result.finished:
                self._run_validation()
                self._ranks.on_first(self._finish)
        finally:
            if self._log:
                self._log.close()
        return result

    def _resume(self, checkpoint: Checkpoint | None) -> None:
        """The first rank has read the checkpoint for all, so the others need not see the folder."""
        if checkpoint:
            if checkpoint.weights.keys() != learned_state(self._objective).keys():
                raise SlipError(f"{self._run.checkpoints.path} is of another model. Restore it, or remove it.")
            self._objective.load_state_dict(checkpoint.weights, strict=False)
            self._stepper.load_state_dict(checkpoint.optimiser)
            self._result.step, self._scene_keys = checkpoint.step, set(checkpoint.scene_keys)
            note(f"Resuming {self._run.path} after step {checkpoint.step}.")
        self._began_at = time.monotonic() - (checkpoint.seconds if checkpoint else 0)
        if self._ranks.is_first:
            self._run.record_hardware(self._ranks, self._result.step)
            self._log = TrainingLog(self._run.path, self._result.step)

    def _take_steps(self, steps: range, stop: threading.Event) -> None:
        result, runtime, schedule = self._result, self._recipe.runtime, self._recipe.schedule
        loader = self._feed.load(steps, runtime.workers, 60 * runtime.stall_minutes * LOADER_PATIENCE)
        with closing(loader), meter("Training", steps.stop, steps.start) as bar:
            for step, batches in zip(steps, loader, strict=True):
                seconds = self._confer(batches, stop)
                assert not isinstance(batches, SlipError)
                if (progress := schedule.progress(step, result.steps, seconds)) == 1:
                    note(f"The time limit ends the run after {step} of its {result.steps} steps.")
                    result.steps = step
                    return
                torch.manual_seed(hash((self._recipe.seed, step, self._ranks.rank)))
                rate = schedule.rate(step, result.steps, progress)
                with located(f"Step {step + 1}"):
                    self._unlogged.append(self._stepper.step(batches, rate))
                result.step = step + 1
                allowed = 60 * (schedule.max_minutes or math.inf) - seconds
                bar.advance(detail=f"loss {sum(self._unlogged[-1].values()):.3f}", seconds_allowed=allowed)
                if result.step % runtime.log_every == 0 or result.step == steps.stop:
                    self._log_losses(rate)
                if result.step < result.steps and result.step % (self._recipe.validation.every or result.steps) == 0:
                    self._checkpoint()  # a stop signal may not leave time to finish validating
                    self._run_validation()
                if time.monotonic() - self._checkpointed_at >= 60 * runtime.checkpoint_minutes:
                    self._checkpoint()

    def _confer(self, batches: Passes, stop: threading.Event) -> float:
        """The seconds trained, by one clock. If any rank has a bad sample or was told to stop, all save and leave."""
        problem = str(batches) if isinstance(batches, SlipError) else None
        keys = [] if isinstance(batches, SlipError) else [key for batch in batches for key in batch.scene_keys]
        reason = "Stopped by a signal." if stop.is_set() else problem
        reports = self._ranks.gather((reason, time.monotonic() - self._began_at, keys))
        if self._ranks.is_first:
            self._scene_keys.update(*(keys for _, _, keys in reports))
        if reasons := [reason for reason, _, _ in reports if reason]:
            self._ranks.on_first(self._checkpoint)
            raise SlipError(f"{reasons[0]} The same command resumes after step {self._result.step}.")
        return reports[0][1]

    def _log_losses(self, rate: float) -> None:
        steps, now = self._unlogged, time.monotonic()
        losses = {name: sum(step[name] for step in steps) / len(steps) for name in steps[0]}
        speed = len(steps) * self._feed.batch_size / (now - self._logged_at)
        self._result.losses, self._unlogged, self._logged_at = losses, [], now
        if self._log:
            figures = {"loss": sum(losses.values())} | {f"loss/{name}": loss for name, loss in losses.items()}
            self._log.record(self._result.step, figures | {"learning_rate": rate, "samples_per_second": speed})

    def _run_validation(self) -> None:
        if self._validate is None:
            return
        self._objective.eval()
        started = time.monotonic()
        self._result.validation = figures = self._validate()
        self._began_at += time.monotonic() - started
        self._objective.train()
        note(f"Step {self._result.step}: " + ", ".join(f"{name} {figure:.3f}" for name, figure in figures.items()))
        if self._log:
            self._log.record(self._result.step, {VALIDATION + name: figure for name, figure in figures.items()})
            self._log.plot()

    def _checkpoint(self) -> None:
        if self._log and self._result.step:  # on the first rank
            self._log.publish()
            seconds, weights = time.monotonic() - self._began_at, learned_state(self._objective)
            optimiser, keys = self._stepper.state_dict(), sorted(self._scene_keys)
            self._run.checkpoints.save(Checkpoint(self._result.step, seconds, weights, optimiser, keys))
        self._checkpointed_at = time.monotonic()

    def _leave_model(self) -> None:
        assert self._log
        self._log.plot()
        self._checkpoint()
        if self._conclude and self._result.finished:
            self._objective.eval()
            self._conclude()
        self._objective.remember_scenes(self._scene_keys)
        self._objective.export(self._run.path)
        self._run.record_model(finished=False)

    def _finish(self) -> None:
        assert self._log
        self._log.publish()
        self._run.record_model(finished=True)


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """SIGTERM and Ctrl-C set the event, so that the step in progress can finish and be saved."""
    requested = threading.Event()
    signals = (signal.SIGTERM, signal.SIGINT) if threading.current_thread() is threading.main_thread() else ()
    previous = {number: signal.signal(number, lambda *_: requested.set()) for number in signals}
    try:
        yield requested
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
