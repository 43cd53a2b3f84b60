"""A training run's folder: whether it is finished, and the checkpoint that it resumes from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from slipcli.errors import SlipError
from slipcli.files import StrPath, atomic, flush_to_disk, read_artefact, remove, write_artefact
from slipcli.modeling.model_folder import DESCRIPTION, RUN, WEIGHTS, is_finished
from slipcli.modeling.stored import read_weights, write_weights
from slipcli.training.log import LOG_FILES

CHECKPOINTS = "checkpoints"
OPTIMISER = "optimiser.pt"


class Position(NamedTuple):
    step: int
    seconds: float  # spent on training


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def _own_files(self) -> list[Path]:
        return [self.path / name for name in (CHECKPOINTS, DESCRIPTION, WEIGHTS, *LOG_FILES)]

    def refuse_inputs(self, *models: StrPath | None) -> None:
        """Model folders or weights files that the run reads, and would replace."""
        own = (self.path.resolve(), (self.path / WEIGHTS).resolve())
        if any(Path(model).resolve() in own for model in models if model):
            raise SlipError(f"{self.path} holds a model that this run reads. Choose another -o.")

    def refuse_overwrite(self, *, force: bool) -> None:
        if self.path.is_file():
            raise SlipError(f"{self.path} is a file. Give -o a folder.")
        if is_finished(self.path) and not force:
            raise SlipError(f"{self.path} holds a finished model. Choose another -o, or pass --force to train anew.")
        if not (self.path / RUN).exists() and not is_finished(self.path) and any(map(Path.exists, self._own_files)):
            raise SlipError(f"{self.path} holds files that slip did not write and would replace. Choose another -o.")

    def begin(self, plan: dict[str, Any], *, force: bool) -> None:
        """Start afresh, or make sure that the unfinished run here has the same `plan`."""
        self.refuse_overwrite(force=force)
        if self.latest_checkpoint() and not force:
            if changed := _differences(read_artefact(self.path / RUN, "run")["plan"], plan):
                raise SlipError(
                    f"{self.path} holds an unfinished run that differs in {', '.join(changed)}. "
                    "Repeat its command to resume it, choose another -o, or pass --force to start again."
                )
            return
        remove(self.path / CHECKPOINTS)  # first, so that they can never be resumed under the new plan
        write_artefact(self.path / RUN, "run", {"finished": False, "plan": plan})
        for path in self._own_files:
            remove(path)

    def finish(self) -> None:
        write_artefact(self.path / RUN, "run", read_artefact(self.path / RUN, "run") | {"finished": True})
        remove(self.path / CHECKPOINTS)

    def latest_checkpoint(self) -> Path | None:
        return max((self.path / CHECKPOINTS).glob("step-*"), default=None)

    def save_checkpoint(self, position: Position, model: nn.Module, optimiser_state: dict[str, Any]) -> None:
        checkpoint = self.path / CHECKPOINTS / f"step-{position.step:09d}"
        if checkpoint.exists():
            return
        with atomic(checkpoint) as scratch:
            write_weights(scratch / WEIGHTS, _learned_state(model))
            try:
                torch.save(optimiser_state, scratch / OPTIMISER)
            except RuntimeError:
                raise SlipError(f"{checkpoint} could not be written. Check the disk's free space.") from None
            write_artefact(scratch / "checkpoint.json", "checkpoint", position._asdict())
            for path in scratch.iterdir():
                flush_to_disk(path)
        for older in set(checkpoint.parent.iterdir()) - {checkpoint}:
            remove(older)

    def load_checkpoint(self, model: nn.Module) -> tuple[Position, dict[str, Any] | None]:
        """Restore the model. Returns how far the run has come, and the optimiser's state if it has begun."""
        checkpoint = self.latest_checkpoint()
        if checkpoint is None:
            return Position(0, 0), None
        position = Position(**read_artefact(checkpoint / "checkpoint.json", "checkpoint"))
        weights = read_weights(checkpoint / WEIGHTS)
        if weights.keys() != _learned_state(model).keys():
            raise SlipError(f"{checkpoint} is of another model. Restore it, or pass --force to start again.")
        model.load_state_dict(weights, strict=False)
        try:
            return position, torch.load(checkpoint / OPTIMISER, map_location="cpu", weights_only=True)
        except Exception:  # torch has no one error for a damaged file
            raise SlipError(f"{checkpoint / OPTIMISER} is damaged. Restore it, or pass --force.") from None


def _learned_state(model: nn.Module) -> dict[str, Tensor]:
    """Frozen weights are left out: the recipe gives them again."""
    frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
    return {name: tensor for name, tensor in model.state_dict().items() if name not in frozen}


def _differences(old: Any, new: Any, key: str = "") -> list[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        # Settings that a later release adds are not in the stored plan, and are no difference.
        return [name for inner in old for name in _differences(old[inner], new.get(inner), f"{key}.{inner}")]
    return [] if old == new else [f"'{key[1:]}'"]
