"""What every format reader returns."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from slipcli.errors import SlipError, suggest
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene


@dataclass(frozen=True)
class Entry:
    """A scene as annotated, before its image is opened. Its size is the stated one, or 0 by 0."""

    scene: Scene
    image: Path | None  # None if it was not found
    annotation: Path  # the file to name in messages
    in_fractions: bool = False  # boxes are shares of the image's width and height
    other_splits: Sequence[str] = ()  # such as trainval

    def with_objects(self, objects: Objects) -> Self:
        return replace(self, scene=replace(self.scene, objects=objects))


@dataclass
class ReadCounts:
    """All that did not go in as it came, by reason."""

    dropped: Counter[str] = field(default_factory=Counter)  # objects
    skipped: Counter[str] = field(default_factory=Counter)  # images
    notes: Counter[str] = field(default_factory=Counter)

    def forget_zeros(self) -> None:
        for counts in (self.dropped, self.skipped, self.notes):
            counts += Counter()  # in place, and addition keeps only what is positive


@dataclass
class Source:
    entries: list[Entry]
    categories: list[str] = field(default_factory=list)  # those that the source declares, used or not
    tally: ReadCounts = field(default_factory=ReadCounts)
    history: list[dict[str, Any]] = field(default_factory=list)  # of the shards that it was exported from
    unannotated: Counter[str] = field(default_factory=Counter)  # images that no annotation describes, by split
    exact_sizes: bool = False  # a stated size that is not the image's means that the boxes are off
    may_lack_images: bool = False

    def class_counts(self) -> Counter[str]:
        return Counter(name for entry in self.entries for name in entry.scene.objects.categories)

    def keep_splits(self, names: str) -> None:
        """`names` are separated by commas."""
        memberships = [{entry.scene.split or "", *entry.other_splits} - {""} for entry in self.entries]
        known = sorted(set().union(*memberships))
        wanted = set()
        for name in map(str.strip, names.split(",")):
            matches = {split for split in known if _split_key(split) == _split_key(name)}
            if not matches:
                raise SlipError(
                    f"there is no split '{name}'. {suggest(name, known) if known else 'Leave out --split.'}"
                )
            wanted |= matches
        self.categories += sorted(self.class_counts())  # so that every split gets the same classes and spellings
        self.entries = [entry for entry, splits in zip(self.entries, memberships, strict=True) if splits & wanted]
        self.unannotated = Counter({split: self.unannotated[split] for split in wanted})

    def keep_found_images(self, *, skip_missing: bool) -> None:
        missing = [entry for entry in self.entries if entry.image is None]
        self.entries = [entry for entry in self.entries if entry.image]
        if missing and not (self.entries and (skip_missing or self.may_lack_images)):
            first = f"the image '{missing[0].scene.name}' of {missing[0].annotation} was not found"
            mend = "Give the images' folder with --images" + (", or pass --skip-missing" if self.entries else "")
            raise SlipError(f"{first} ({len(missing):,} of {len(missing) + len(self.entries):,} missing). {mend}.")
        if not self.entries:
            raise SlipError("there is no image to pack. Check the path, or give the images' folder with --images.")
        self.tally.skipped["not annotated"] += self.unannotated.total()
        self.tally.skipped["not found"] += len(missing)
        self.tally.dropped["their image was not found"] += sum(len(entry.scene.objects) for entry in missing)


def _split_key(name: str) -> str:
    return "val" if name.lower() in ("valid", "validation") else name.lower()
