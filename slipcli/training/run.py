"""A training run's folder: who holds it, whether it is finished, and whether a job may resume it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from slipcli.errors import SlipError, option
from slipcli.files import Location, StrPath, claim, location, read_artefact, remove, write_artefact
from slipcli.modeling.devices import Device
from slipcli.modeling.model_folder import DESCRIPTION, RUN, WEIGHTS, is_finished
from slipcli.modeling.ranks import Ranks, join_ranks
from slipcli.progress import note
from slipcli.training.checkpoints import Checkpoint, Checkpoints, DamagedCheckpointError
from slipcli.training.log import LOG_FILES
from slipcli.training.recipe import Recipe, Runtime
from slipcli.training.watchdog import ending_stalls

CHECKPOINTS = "checkpoints"
TO_SAVE_MEMORY = "Raise runtime.accumulate, which splits a batch and keeps its size, and run the command again."

Plan = dict[str, Any]  # all that shapes a run's result


@dataclass(frozen=True)
class RunFolder:
    """Only the first rank reads or writes it."""

    path: Location

    @property
    def checkpoints(self) -> Checkpoints:
        return Checkpoints(self.path / CHECKPOINTS)

    def refuse_inputs(self, models: Iterable[StrPath | None]) -> None:
        """Model folders or weights files that the run reads, and would replace."""
        own = (self.path.resolve(), (self.path / WEIGHTS).resolve())
        if any(location(model).resolve() in own for model in models if model):
            raise SlipError(f"{self.path} holds a model that this run reads. Choose another {option('output')}.")

    @contextmanager
    def held(self, *, force: bool) -> Iterator[None]:
        """Keep other jobs out, and make sure that this one may write here."""
        with claim(self.path):
            if self.path.is_file():
                raise SlipError(f"{self.path} is a file. Give {option('output')} a folder.")
            elsewhere, finished = f"Choose another {option('output')}", is_finished(self.path)
            if finished and not force:
                mend = f"{elsewhere}, or pass {option('force', True)} to replace it."
                raise SlipError(f"{self.path} holds a finished model. {mend}")
            own_files = [self.path / name for name in (CHECKPOINTS, DESCRIPTION, WEIGHTS, *LOG_FILES)]
            if not finished and not self._record() and any(path.exists() for path in own_files):
                raise SlipError(f"{self.path} holds files that slip did not write and would replace. {elsewhere}.")
            yield

    def unfinished_plan(self) -> Plan | None:
        """Of a run that can be resumed."""
        record = self._record()
        return record["plan"] if record and not record["finished"] and self.checkpoints.latest() else None

    def began_without(self, recipe: Recipe, section: str, setting: str) -> bool:
        """Whether `recipe` resumes a run from a release that had no such setting, and so has to go on without it."""
        earlier = self.unfinished_plan() or {}
        is_older = section in earlier and setting not in earlier[section]
        return is_older and not _differences(earlier, earlier | recipe.plan())

    def begin(self, plan: Plan, *, force: bool) -> Checkpoint | None:
        """Resume the unfinished run here if it has the same `plan`, or start afresh. A model stays until replaced."""
        if (earlier := self.unfinished_plan()) is not None:
            changed = _differences(earlier, plan)
            if changed and not force:
                raise SlipError(
                    f"{self.path} holds an unfinished run that differs in {', '.join(changed)}. Repeat its command to "
                    f"resume it, choose another {option('output')}, or pass {option('force', True)} to start again."
                )
            try:
                if not changed:
                    return self.checkpoints.load()
            except DamagedCheckpointError:
                if not force:
                    raise
                note(f"The checkpoint in {self.path} is damaged, so the run starts again.")
        record = {"finished": False, "plan": plan, "ran_on": []}
        if is_finished(self.path):
            record["replaces"] = self._record().get("replaces", self._record())
        remove(self.path / CHECKPOINTS)  # first, so that they can never be resumed under the new plan
        write_artefact(self.path / RUN, "run", record)
        for name in LOG_FILES:
            remove(self.path / name)
        return None

    def record_hardware(self, ranks: Ranks, steps_done: int) -> None:
        record = self._record()
        earlier = [own for own in record.get("ran_on", []) if own["from_step"] <= steps_done]
        record["ran_on"] = [*earlier, {"from_step": steps_done + 1, **ranks.hardware}]
        write_artefact(self.path / RUN, "run", record)

    def record_model(self, *, finished: bool) -> None:
        """The folder's model is now this run's."""
        record = self._record() | {"finished": finished}
        record.pop("replaces", None)
        write_artefact(self.path / RUN, "run", record)
        if finished:
            remove(self.path / CHECKPOINTS)

    def _record(self) -> dict[str, Any]:
        return read_artefact(self.path / RUN, "run") if (self.path / RUN).exists() else {}


@contextmanager
def open_run(
    output: StrPath, runtime: Runtime, device: Device, *, reads: Iterable[StrPath | None], force: bool
) -> Iterator[tuple[RunFolder, Ranks]]:
    """Join the other ranks under a watchdog, and have the first hold the folder. `reads` are the models it reads."""
    run = RunFolder(location(output))
    run.refuse_inputs(reads)
    with (
        ending_stalls(runtime.stall_minutes),
        join_ranks(device, training=runtime.precision, to_save_memory=TO_SAVE_MEMORY) as ranks,
        ExitStack() as holding,
    ):
        ranks.on_first(lambda: holding.enter_context(run.held(force=force)))
        yield run, ranks


def _differences(old: Any, new: Any, key: str = "") -> list[str]:
    """Settings that a later release adds are not in the stored plan, and are no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        return [name for inner in old for name in _differences(old[inner], new.get(inner), f"{key}.{inner}")]
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        pairs = enumerate(zip(old, new, strict=True))
        return [name for number, pair in pairs for name in _differences(*pair, f"{key}.{number}")]
    return [] if old == new else [f"'{key[1:]}'"]
