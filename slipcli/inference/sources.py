"""One scale for each source of a detection job: the files of one folder and resolution, or the images in memory."""

from collections.abc import Sequence
from dataclasses import dataclass

from slipcli.data.sampling import spread
from slipcli.inference.index import Index
from slipcli.inference.journal import Journal
from slipcli.inference.scale import PROBED_IMAGES, Probe, ScaleChoice, ScaleChooser, resolution_band, source_name
from slipcli.inference.tasks import SceneTask


@dataclass(frozen=True)
class SourceScales:
    chooser: ScaleChooser
    journal: Journal
    index: Index | None
    reading: object  # all that a choice depends on, but the images

    def assign(self, tasks: Sequence[SceneTask], *, may_probe: bool) -> list[ScaleChoice]:
        """Give each task its scale. Returns those that were worked out from the imagery."""
        sources: dict[tuple[str, int | None], list[SceneTask]] = {}
        for task in tasks:
            known = self.chooser.known(task.scene.gsd)
            task.scale = known or self.chooser.window.detector.scale
            if may_probe and known is None and not task.is_outside_the_areas:
                folder = str(task.scene.paths[0].parent) if task.scene.paths else "the images in memory"
                sources.setdefault((folder, resolution_band(task.scene.gsd)), []).append(task)

        choices = []
        for (folder, band), members in sources.items():
            name = members[0].scene.name if len(members) == 1 else source_name(folder, band)
            choices.append(self._choose(source_name(folder, band), name, spread(members, PROBED_IMAGES)))
            for task in members:
                task.scale = choices[-1].scale
        return choices

    def _choose(self, source: str, name: str, probed: list[SceneTask]) -> ScaleChoice:
        """A job that resumes keeps its scale, even if a mended image is now among those that are probed."""
        in_journal = ["scale", source, self.reading]
        in_index = [self.reading, [task.content for task in probed]] if self.index else None
        recalled = self.journal.read(in_journal)
        if scale := recalled["scale"] if recalled else self.index and self.index.read_scale(in_index):
            choice = self.chooser.announce(ScaleChoice(name, scale))
        else:
            choice = self.chooser.from_imagery(name, [Probe(task.scene.open, task.area) for task in probed])
            if self.index:
                self.index.write_scale(in_index, choice.scale)
        self.journal.write(in_journal, {"scale": choice.scale})
        return choice
