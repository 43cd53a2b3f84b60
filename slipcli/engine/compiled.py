"""What the compiled twins of both models share."""

from abc import abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

from slipcli.engine.cache import Writer, cached
from slipcli.engine.runtime import best_precision
from slipcli.errors import SlipError
from slipcli.files import Location, StrPath
from slipcli.modeling.described import Config, DescribedModel
from slipcli.progress import note

REFUSAL = "refusal.txt"


class NotCompilableError(SlipError):
    """The model has a layer that the exporter or OpenVINO cannot take."""


class CompiledModel(DescribedModel[Config]):
    """Computes what the PyTorch model in its folder does, on a CPU. Once its graphs are cached, it needs no torch."""

    image_weights: ClassVar[str]  # how the names of its image tower's weights begin

    def __init__(
        self, config: Config, folder: Location, identity: str, precision: str | None, loaded: Any = None
    ) -> None:
        """It runs in this `precision` if it can, and otherwise in its fastest."""
        super().__init__(config)
        self.folder, self.identity, self._loaded = folder, identity, loaded
        self._entry = self._converted([best_precision()], self._write_graphs)
        usable = self._precisions()
        self._precision = precision if precision and precision in usable else usable[0]

    @property
    def device_type(self) -> str:
        return "cpu"

    @property
    def precision(self) -> str:
        return self._precision

    def _precisions(self) -> list[str]:
        """The fastest first."""
        return [best_precision(), "fp32"]

    @abstractmethod
    def _write_graphs(self, folder: Path) -> None: ...

    @staticmethod
    @abstractmethod
    def load_original(folder: StrPath, device: str) -> Any:
        """The PyTorch model."""

    def _original(self) -> Any:
        original = self._loaded or self.load_original(self.folder, "cpu")
        if original.identity != self.identity:
            raise SlipError(f"{self.folder} changed while it was in use. Run the command again.")
        return original

    @cached_property
    def _kept_original(self) -> Any:
        return self._original()

    def _converted(self, variant: list[Any], write: Writer) -> Path:
        def write_or_refuse(folder: Path) -> None:
            note(f"Compiling the {self.kind} for this CPU. That happens once.")
            try:
                write(folder)
            except NotCompilableError as error:  # remembered, since trying takes long
                (folder / REFUSAL).write_text(str(error), "utf-8")

        folder = cached([self.identity, *variant], write_or_refuse)
        if (folder / REFUSAL).exists():
            raise NotCompilableError((folder / REFUSAL).read_text("utf-8"))
        return folder
