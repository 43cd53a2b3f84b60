"""A plain folder of images, or one image."""

from slipcli.data.formats.layout import Layout
from slipcli.data.formats.source import Entry, Source
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene


def read(layout: Layout) -> Source:
    nothing = Objects.from_records([])
    scenes = (Scene(layout.name(image), "", 0, 0, nothing, split=layout.split_of(image)) for image in layout.images)
    return Source([Entry(scene, image, image) for scene, image in zip(scenes, layout.images, strict=True)])
