"""The checkpoint that a run resumes from. Its description is written last, so one without is unfinished."""

from collections.abc import Iterable
from dataclasses import dataclass
from pickle import UnpicklingError
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from slipcli.errors import SlipError, option
from slipcli.files import (
    Location,
    StorageError,
    atomic,
    flush_to_disk,
    local_copy,
    read_artefact,
    remove,
    sha256,
    write_artefact,
)
from slipcli.modeling.model_folder import WEIGHTS
from slipcli.modeling.stored import read_weights, write_weights

DESCRIPTION, OPTIMISER = "checkpoint.json", "optimiser.pt"


class Checkpoint(NamedTuple):
    step: int
    seconds: float  # spent on training
    weights: dict[str, Tensor]
    optimiser: dict[str, Any]
    scene_keys: list[str]  # that the loader has worked out


def learned_state(model: nn.Module) -> dict[str, Tensor]:
    """Frozen weights are left out: the recipe gives them again."""
    frozen = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
    return {name: tensor for name, tensor in model.state_dict().items() if name not in frozen}


@dataclass(frozen=True)
class Checkpoints:
    path: Location

    def latest(self) -> Location | None:
        folders: Iterable[Location] = self.path.glob("step-*")
        return max((own for own in folders if (own / DESCRIPTION).exists()), key=str, default=None)

    def save(self, checkpoint: Checkpoint) -> None:
        folder = self.path / f"step-{checkpoint.step:09d}"
        if (folder / DESCRIPTION).exists():
            return
        digests = {WEIGHTS: write_weights(folder / WEIGHTS, checkpoint.weights)}
        with atomic(folder / OPTIMISER) as scratch:
            try:
                torch.save(checkpoint.optimiser, scratch)
            except RuntimeError:
                raise SlipError(f"{folder} could not be written. Check the disk's free space.") from None
            flush_to_disk(scratch)
            digests[OPTIMISER] = sha256(scratch)
        description = {"step": checkpoint.step, "seconds": checkpoint.seconds, "sha256": digests}
        description["scene_keys"] = checkpoint.scene_keys
        with atomic(folder / DESCRIPTION) as scratch:
            write_artefact(scratch, "checkpoint", description)
            flush_to_disk(scratch)
        others: list[Location] = list(self.path.iterdir())
        for other in others:
            if other.name != folder.name:
                remove(other)

    def load(self) -> Checkpoint | None:
        if (folder := self.latest()) is None:
            return None
        try:
            description = read_artefact(folder / DESCRIPTION, "checkpoint")
            with local_copy(folder / WEIGHTS) as weights, local_copy(folder / OPTIMISER) as optimiser:
                for file in (weights, optimiser):
                    if "sha256" in description and sha256(file) != description["sha256"][file.name]:  # from version 2
                        raise ValueError(f"{file.name} does not match its SHA-256")
                state = torch.load(optimiser, map_location="cpu", weights_only=True)
                keys = description.get("scene_keys", [])
                return Checkpoint(description["step"], description["seconds"], read_weights(weights), state, keys)
        except StorageError:
            raise  # the store may come back
        except (SlipError, ValueError, KeyError, RuntimeError, EOFError, UnpicklingError, FileNotFoundError) as error:
            cause = str(error).partition("\n")[0][:120]
            mend = f"Restore it, or pass {option('force', True)} to start again."
            raise DamagedCheckpointError(f"{folder} is damaged ({cause}). {mend}") from None


class DamagedCheckpointError(SlipError):
    """Unlike a disk or a server that fails for a while, this is a reason to give a run up."""
