"""Class maps: from a data set's class names to categories and attributes."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from slipcli.files import StrPath, bundled
from slipcli.vocabulary.dictionary import Dictionary, own_dictionary_advice
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.prompts import Prompt, read_prompt
from slipcli.vocabulary.sources import entries, locate, sections
from slipcli.yamlfile import read_yaml

LEAVE_OUT, OTHERS = "drop", "*"
ADD_CLASSES = f'Add each to the map with its category or as {LEAVE_OUT}; "{OTHERS}": {LEAVE_OUT} covers them all.'


@dataclass(frozen=True)
class ClassMap:
    path: Path
    dictionary: Dictionary
    classes: dict[str, Prompt | None]  # by folded class name; None for a class that is left out
    has_default_dictionary: bool = False  # since neither it nor the user named one
    aliases: dict[str, str] = field(default_factory=dict)  # folded: another name -> a class

    def __contains__(self, name: str) -> bool:
        return self._key(name) in self.classes or OTHERS in self.classes

    def __getitem__(self, name: str) -> Prompt | None:
        return self.classes[self._key(name) if self._key(name) in self.classes else OTHERS]

    def _key(self, name: str) -> str:
        return self.aliases.get(fold(name), fold(name))


def load_class_map(
    name: StrPath, dictionary: Dictionary | None = None, remembered: Dictionary | None = None
) -> ClassMap:
    """Read a YAML file or a bundled map.

    It uses `dictionary`, or else the one that it names, or else the one that the data `remembered`, or the paper's.
    """
    path = locate(name, bundled("attributes") / "maps", "class map")
    file = read_yaml(path)
    found = sections(file, "classes", "dictionary", "aliases")
    if not found.get("dictionary"):
        dictionary = dictionary or remembered
    is_default = dictionary is None and not found.get("dictionary")
    if dictionary is None:
        named = str(found.get("dictionary") or "")
        dictionary = load_dictionary(path.parent / named if (path.parent / named).is_file() else named)
    classes: dict[str, Prompt | None] = {}
    for source_class, target in entries(file, found.get("classes"), "classes", "'class: Category + Value' entries"):
        if not isinstance(target, str):
            file.report(source_class, f"'{source_class}' needs a prompt such as 'Plane + Jet', or '{LEAVE_OUT}'.")
        elif fold(target) == LEAVE_OUT:
            classes[fold(source_class)] = None
        else:
            prompt, problems = read_prompt(target, dictionary)
            mend = f" {own_dictionary_advice()}" if is_default and not prompt.category else ""
            for problem in problems:
                file.report(source_class, f"in the class '{source_class}', {problem}{mend}")
            if not problems:
                classes[fold(source_class)] = prompt.in_dictionary_order(dictionary)
    aliases = {}
    for alias, source_class in entries(file, found.get("aliases"), "aliases", "'other name: class' entries"):
        aliases[fold(alias)] = fold(str(source_class))
        if fold(alias) in classes or aliases[fold(alias)] not in classes:
            file.report(alias, f"the alias '{alias}' must be a new name for one of the entries under 'classes'.")
    file.raise_problems()
    return ClassMap(path, dictionary, classes, is_default, aliases)


class Vocabulary(NamedTuple):
    dictionary: Dictionary
    class_map: ClassMap | None
    is_default: bool  # nobody chose the dictionary


def load_vocabulary(
    dictionary: StrPath | None, class_map: StrPath | None, remembered: Dictionary | None = None
) -> Vocabulary:
    """What a job's dictionary and class map come to. Either may be left out, and the data may remember the first."""
    given = load_dictionary(dictionary) if dictionary else None
    if class_map:
        mapping = load_class_map(class_map, given, remembered)
        return Vocabulary(mapping.dictionary, mapping, mapping.has_default_dictionary)
    return Vocabulary(given or remembered or load_dictionary(), None, not (given or remembered))
