"""The record of a run: JSON lines, TensorBoard events and a plot of the curves."""

import json
from pathlib import Path

from slipcli.files import atomic

LOG, EVENTS, CURVES = LOG_FILES = ("log.jsonl", "tensorboard", "curves.png")
VALIDATION = "validation/"


class TrainingLog:
    def __init__(self, folder: Path, steps_done: int) -> None:
        """Whatever was logged after the checkpoint that the run resumes from is dropped."""
        from torch.utils.tensorboard import SummaryWriter

        self._folder = folder
        lines = (folder / LOG).read_text("utf-8").split("\n")[:-1] if (folder / LOG).exists() else []
        self._rows = [row for row in map(json.loads, lines) if row["step"] <= steps_done]
        with atomic(folder / LOG) as scratch:
            scratch.write_text("".join(json.dumps(row) + "\n" for row in self._rows), "utf-8")
        self._events = SummaryWriter(str(folder / EVENTS), purge_step=steps_done + 1)

    def record(self, step: int, figures: dict[str, float]) -> None:
        self._rows.append({"step": step, **figures})
        with (self._folder / LOG).open("a", encoding="utf-8") as file:
            file.write(json.dumps(self._rows[-1]) + "\n")
        for name, figure in figures.items():
            self._events.add_scalar(name, figure, step)

    def close(self) -> None:
        self._events.close()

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
