"""What every format reader returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, Self

from slipcli.data.formats.provenance import Provenance
from slipcli.errors import SlipError, option, suggest
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene

ExifFrame = Literal["stored", "upright"]

NO_AREA = "not a polygon"  # the reason to drop a point or a line


@dataclass(frozen=True)
class Entry:
    """A scene as annotated, before its image is opened. Its size is the stated one, or 0 by 0."""

    scene: Scene
    image: Path | None  # None if it was not found
    annotation: Path  # the file to name in messages
    in_fractions: bool = False  # boxes are shares of the image's width and height
    other_splits: Sequence[str] = ()  # such as trainval
    states_angles: bool = False  # its corners come from angles or oriented boxes, rather than from outlines alone
    restates_boxes: bool = False  # its upright corners are worth keeping only where they pass the image's edge
    is_as_exported: bool = False  # by slip, and no object was added since
    has_unread: bool = False  # it has shapes that give no box

    def with_image(self, image: Path | None) -> Self:
        return replace(self, image=image)

    def with_objects(self, objects: Objects) -> Self:
        return replace(self, scene=replace(self.scene, objects=objects))


@dataclass
class ReadCounts:
    """All that did not go in as it came, by reason."""

    dropped: Counter[str] = field(default_factory=Counter)  # objects
    skipped: Counter[str] = field(default_factory=Counter)  # images
    passed_over: Counter[str] = field(default_factory=Counter)  # values, by the name of their field
    notes: Counter[str] = field(default_factory=Counter)

    def forget_zeros(self) -> None:
        for counts in vars(self).values():
            counts += Counter()  # in place, and addition keeps only what is positive


@dataclass
class Source:
    entries: list[Entry]
    categories: list[str] = field(default_factory=list)  # those that the source declares, used or not
    tally: ReadCounts = field(default_factory=ReadCounts)
    provenance: Provenance = field(default_factory=Provenance)  # of the data that it was exported from
    unannotated: Counter[str] = field(default_factory=Counter)  # images that no annotation describes, by split
    exact_sizes: bool = False  # a stated size that is not the image's means that the boxes are off
    may_lack_images: bool = False
    exif: ExifFrame | None = None  # how its tool shows a picture with an EXIF rotation, if that is known
    scores_overhang: bool = False  # its benchmark scores the part of an object that lies outside the image
    variant: str | None = None  # a more exact name of its format
    score_field: str = "score"
    class_ids: dict[str, str] = field(default_factory=dict)  # by which COCO results name the classes

    def class_counts(self) -> Counter[str]:
        return Counter(name for entry in self.entries for name in entry.scene.objects.categories)

    def leave_out_misread(self) -> None:
        """An image whose shapes are all points or lines has objects, and so must not pass for background."""
        kept = [entry for entry in self.entries if len(entry.scene.objects) or not entry.has_unread]
        if self.entries and not kept:
            path = self.entries[0].annotation
            raise SlipError(f"{path} has only points or lines, which give no box. Draw boxes or polygons.")
        self.entries = kept

    def keep_splits(self, names: str) -> None:
        """`names` are separated by commas."""
        memberships = [{entry.scene.split or "", *entry.other_splits} - {""} for entry in self.entries]
        known = sorted(set().union(*memberships))
        wanted = set()
        for name in map(str.strip, names.split(",")):
            matches = {split for split in known if _split_key(split) == _split_key(name)}
            if not matches:
                mend = suggest(name, known) if known else f"Leave out {option('split')}."
                raise SlipError(f"there is no split '{name}'. {mend}")
            wanted |= matches
        self.categories += sorted(self.class_counts())  # so that every split gets the same classes and spellings
        self.entries = [entry for entry, splits in zip(self.entries, memberships, strict=True) if splits & wanted]
        self.unannotated = Counter({split: self.unannotated[split] for split in wanted})

    def keep_found_images(self, *, skip_missing: bool) -> None:
        missing = [entry for entry in self.entries if entry.image is None]
        self.entries = [entry for entry in self.entries if entry.image]
        if missing and not (self.entries and (skip_missing or self.may_lack_images)):
            first = f"the image '{missing[0].scene.name}' of {missing[0].annotation} was not found"
            mend = f"Give the images' folder with {option('images')}"
            mend += f", or pass {option('skip_missing', True)}" if self.entries else ""
            raise SlipError(f"{first} ({len(missing):,} of {len(missing) + len(self.entries):,} missing). {mend}.")
        if not self.entries:
            mend = f"Check the path, or give the images' folder with {option('images')}."
            raise SlipError(f"there is no image to pack. {mend}")
        self.tally.skipped["not annotated"] += self.unannotated.total()
        self.tally.skipped["not found"] += len(missing)
        self.tally.dropped["their image was not found"] += sum(len(entry.scene.objects) for entry in missing)


def _split_key(name: str) -> str:
    return "val" if name.lower() in ("valid", "validation") else name.lower()
