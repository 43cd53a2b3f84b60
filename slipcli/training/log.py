"""The record of a run: JSON lines, TensorBoard events and a plot of the curves."""

import json
import shutil
from pathlib import Path
from tempfile import mkdtemp

from slipcli.files import Location, atomic

LOG, EVENTS, CURVES = LOG_FILES = ("log.jsonl", "tensorboard", "curves.png")
VALIDATION = "validation/"


class TrainingLog:
    """Written as the run goes. For a folder in a store, that is to scratch, which `publish` uploads."""

    def __init__(self, folder: Location, steps_done: int) -> None:
        """Whatever was logged after the checkpoint that the run resumes from is dropped."""
        from torch.utils.tensorboard import SummaryWriter

        lines = (folder / LOG).read_bytes().split(b"\n")[:-1] if (folder / LOG).exists() else []
        self._rows = [row for row in map(_row, lines) if row and row["step"] <= steps_done]
        self._output = folder
        self._folder = folder if isinstance(folder, Path) else Path(mkdtemp(prefix="slip-log-"))
        with atomic(self._folder / LOG) as scratch:
            scratch.write_text("".join(json.dumps(row) + "\n" for row in self._rows), "utf-8")
        self._events = SummaryWriter(str(self._folder / EVENTS), purge_step=steps_done + 1)

    def record(self, step: int, figures: dict[str, float]) -> None:
        self._rows.append({"step": step, **figures})
        with (self._folder / LOG).open("a", encoding="utf-8") as file:
            file.write(json.dumps(self._rows[-1]) + "\n")
        for name, figure in figures.items():
            self._events.add_scalar(name, figure, step)

    def publish(self) -> None:
        if self._folder == self._output:
            return
        self._events.flush()
        for file in filter(Path.is_file, self._folder.rglob("*")):
            with atomic(self._output / file.relative_to(self._folder).as_posix()) as scratch:
                shutil.copyfile(file, scratch)

    def close(self) -> None:
        self._events.close()
        if self._folder != self._output:
            shutil.rmtree(self._folder)

    def plot(self) -> None:
        from matplotlib.figure import Figure

        names = list(dict.fromkeys(name for row in self._rows for name in row))
        panels = {
            "Loss": [name for name in names if name.startswith("loss")],
            "Learning rate": ["learning_rate"],
            "Validation": [name for name in names if name.startswith(VALIDATION)],
        }
        panels = {title: curves for title, curves in panels.items() if curves}
        figure = Figure(figsize=(4.5 * len(panels), 3.5), layout="constrained")
        for axes, (title, curves) in zip(
            figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True
        ):
            for name in curves:
                rows = [row for row in self._rows if name in row]
                style = "o-" if title == "Validation" or len(rows) == 1 else "-"
                axes.plot([row["step"] for row in rows], [row[name] for row in rows], style, label=name.split("/")[-1])
            axes.set(title=title, xlabel="step", ylim=(0, None))
            axes.legend(frameon=False)
        with atomic(self._folder / CURVES) as scratch:
            figure.savefig(scratch, dpi=110)


def _row(line: bytes) -> dict[str, float] | None:
    """None for a line that a power cut has garbled, which is no reason to lose the run."""
    try:
        return dict(json.loads(line))
    except ValueError:
        return None
