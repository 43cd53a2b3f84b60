"""Reading a dictionary's YAML, with every problem reported at once."""

from typing import Any

from slipcli.errors import suggest
from slipcli.files import StrPath, bundled
from slipcli.vocabulary.dictionary import NONE, Dictionary, Dimensions, plain_tree
from slipcli.vocabulary.names import fold
from slipcli.vocabulary.sources import entries, locate, sections
from slipcli.yamlfile import YamlFile, read_yaml

DEFAULT_DICTIONARY = "slip-rs"


def load_dictionary(name: StrPath | None = None) -> Dictionary:
    """Read a YAML file or a bundled dictionary; by default, the paper's."""
    file = read_yaml(locate(name or DEFAULT_DICTIONARY, bundled("attributes"), "dictionary"))
    found = sections(file, "categories", "aliases", "unknown")
    categories = _read_tree(file, found.get("categories"), "categories")
    unknown = _read_tree(file, found.get("unknown"), "unknown")
    for category, dimensions in categories.items():
        _check_category(file, category, dimensions)
    for category, dimensions in unknown.items():
        for dimension in dimensions.keys() - categories.get(category, {}).keys():
            file.report(dimension, f"'{category}' has no dimension '{dimension}'. Spell both as under 'categories'.")
    aliases = _read_aliases(file, found.get("aliases"), categories)
    file.raise_problems()
    return Dictionary(plain_tree(categories), aliases, plain_tree(unknown))


def _read_tree(file: YamlFile, content: Any, section: str) -> dict[str, Dimensions]:
    tree: dict[str, Dimensions] = {}
    for category, dimensions in entries(file, content, section, "'Category:' entries"):
        tree[category] = {}
        for dimension, values in entries(file, dimensions, category, "'Dimension: [Value, Value]' entries"):
            if isinstance(values, list) and all(isinstance(value, str) for value in values):
                tree[category][dimension] = values
            else:
                file.report(dimension, f"'{dimension}' needs a list of two or more names, such as [Jet, Propeller].")
    return tree


def _check_category(file: YamlFile, category: str, dimensions: Dimensions) -> None:
    _check_name(file, category)
    homes: dict[str, str] = {}
    for dimension, values in dimensions.items():
        _check_name(file, dimension)
        if len(values) < 2:
            count = "only one value" if values else "no values"
            file.report(dimension, f"'{dimension}' has {count}, so it has no negatives. Add values, or remove it.")
        for value in values:
            _check_name(file, value)
            home = homes.get(fold(value))
            if home == dimension:
                file.report(value, f"duplicate value '{value}' in '{dimension}'. Remove one.")
            elif home is not None:
                both = f"'{value}' is in two dimensions of {category}, '{home}' and '{dimension}'"
                file.report(value, f"{both}, so a prompt with it is ambiguous. Rename one.")
            homes[fold(value)] = dimension


def _check_name(file: YamlFile, name: str) -> None:
    if "+" in fold(name):
        file.report(name, f"'{name}' contains '+', which separates the parts of a prompt. Write 'and' or 'plus'.")
    elif fold(name) == fold(NONE):
        file.report(name, f"'{name}' needs no entry: annotations and class maps may say it of any dimension.")
    elif not fold(name) or not "".join(name.split(" ")).isprintable():
        file.report(name, f"the name {str(name)!r} is empty or has a control character. Type it again.")


def _read_aliases(file: YamlFile, content: Any, categories: dict[str, Dimensions]) -> dict[str, str]:
    # Each scope is a set of names that one look-up has to tell apart.
    scopes = [list(categories)]
    for dimensions in categories.values():
        scopes += [list(dimensions), [value for values in dimensions.values() for value in values]]
    folded_scopes = [set(map(fold, scope)) for scope in scopes]
    aliases = {}
    for alias, name in entries(file, content, "aliases", "'Other spelling: Name' entries"):
        _check_name(file, alias)
        homes = [scope for scope in folded_scopes if isinstance(name, str) and fold(name) in scope]
        if not homes:
            hint = suggest(str(name), [known for scope in scopes for known in scope])
            file.report(alias, f"the alias '{alias}' stands for '{name}', which is not in the dictionary. {hint}")
        elif fold(alias) != fold(name) and any(fold(alias) in scope for scope in homes):
            file.report(alias, f"the alias '{alias}' is already a name of its own. Remove the alias.")
        aliases[str(alias)] = str(name)
    return aliases
