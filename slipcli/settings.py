"""Settings that pydantic checks: recipes, and the configuration stored with a model."""

from collections.abc import Iterable, Mapping
from os import PathLike
from pathlib import Path
from types import NoneType
from typing import Annotated, Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator, ValidationError, model_validator

from slipcli.errors import SlipError, option, suggest
from slipcli.files import Address, Location, StrPath, bundled, location
from slipcli.yamlfile import parse_yaml, read_yaml


def _checked_location(typed: Any) -> Location:
    if not isinstance(typed, str | PathLike | Address):
        raise ValueError("should be a path or an address.")
    return location(typed)


# A path or an address. What is stored of it has no credentials.
Place = Annotated[Location, PlainValidator(_checked_location), PlainSerializer(str, when_used="json")]


class Settings(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _as_people_type_it(cls, content: Any) -> Any:
        """A section with nothing under it has its defaults, and a choice may be in any case."""
        if not isinstance(content, dict):
            return {} if content is None else content
        choices = {name for name, own in cls.model_fields.items() if get_origin(own.annotation) is Literal}
        return {key: own.lower() if key in choices and isinstance(own, str) else own for key, own in content.items()}

    @classmethod
    def checked(cls, content: Any, source: object) -> Self:
        try:
            return cls.model_validate(content)
        except ValidationError as error:
            problems = (_explain(cls, dict(problem)) for problem in error.errors())
            raise SlipError(f"{source}: {' '.join(problems)}") from None

    @classmethod
    def from_recipe(cls, recipe: StrPath | Mapping[str, Any] | Self, overrides: Iterable[str] = ()) -> Self:
        """Read a recipe, then apply each `a.b=c`.

        Args:
            recipe: A YAML file, a bundled name such as `simd/detector`, a mapping of the same keys, or an instance.
            overrides: Changes such as `schedule.steps=100`.
        """
        if isinstance(recipe, str | PathLike | Address):
            path = _locate(recipe)
            source, own = str(path), _read(path)
            content = _with_bases(cls, own, path.parent, (path.resolve(),))
            is_bundled = path.resolve().is_relative_to(bundled("recipes").resolve())
        else:
            source, is_bundled = "The recipe", False
            own = _lower_keys(recipe, source)
            content = _with_bases(cls, own, Path(), ())
        changes = [_parse_override(override) for override in overrides]
        written = {key for dotted, value in changes for key in _dotted_keys(value, dotted)}
        cls.give_way(content, written, set() if is_bundled else _dotted_keys(own))
        for dotted, value in changes:
            _apply(content, dotted, value)
        return cls.checked(content, source)

    @classmethod
    def give_way(cls, earlier: dict[str, Any], written: set[str], own: set[str]) -> None:
        """Take out of `earlier` what would defeat the `written` keys. The user wrote its `own` keys too."""


def _locate(recipe: StrPath) -> Path:
    if isinstance(recipe := location(recipe), Address):
        raise SlipError(f"{recipe} is an address, and a recipe is read from a file. Download it.")
    if recipe.is_file():
        return recipe
    folder = bundled("recipes")
    choices = {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.glob("*/*.yaml"))}
    name = recipe.as_posix().removeprefix("recipes/").removesuffix(".yaml")
    if name not in choices:
        raise SlipError(f"'{recipe}' is neither a file nor a bundled recipe. {suggest(name, choices)}")
    return choices[name]


def _read(path: Path) -> dict[str, Any]:
    file = read_yaml(path)
    file.raise_problems()
    if not isinstance(file.content, dict):
        raise SlipError(f"{path} is not a recipe: it should hold 'key: value' lines.")
    content: dict[str, Any] = _lower_keys(file.content, path)
    return content


def _with_bases(kind: type[Settings], own: dict[str, Any], folder: Path, chain: tuple[Path, ...]) -> dict[str, Any]:
    content = dict(own)
    if not (name := content.pop("extends", None)):
        return content
    path = folder / str(name) if (folder / str(name)).is_file() else _locate(str(name))
    if path.resolve() in chain:
        raise SlipError(f"{path} extends itself. Remove an 'extends' line.")
    base = _with_bases(kind, _read(path), path.parent, (*chain, path.resolve()))
    # A section with nothing under it changes nothing, unless null has a meaning there.
    nullable = {name for name, field in kind.model_fields.items() if NoneType in get_args(field.annotation)}
    changes = {key: value for key, value in content.items() if value is not None or key in nullable}
    kind.give_way(base, _dotted_keys(changes), set())
    return _merged(base, changes)


def _lower_keys(content: Any, source: object) -> Any:
    """As plain dicts and lists, which are copies."""
    if isinstance(content, BaseModel):
        content = {name: getattr(content, name) for name in content.model_fields_set}
    if isinstance(content, list | tuple):
        return [_lower_keys(item, source) for item in content]
    if not isinstance(content, Mapping):
        return content
    lowered = {str(key).lower(): _lower_keys(value, source) for key, value in content.items()}
    if len(lowered) < len(content):
        raise SlipError(f"{source}: two of the keys {', '.join(content)} differ only in case. Remove one.")
    return lowered


def _dotted_keys(content: Any, prefix: str = "") -> set[str]:
    """Of the settings that have a value."""
    if not isinstance(content, dict):
        return set() if content is None else {prefix}
    return {key for name, own in content.items() for key in _dotted_keys(own, f"{prefix}.{name}".lstrip("."))}


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = (key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict))
    return base | changes | {key: _merged(base[key], changes[key]) for key in nested}


def _parse_override(override: str) -> tuple[str, Any]:
    dotted, equals, typed = override.partition("=")
    if not equals:
        raise SlipError(f"{option('overrides')}: '{override}' has no '='. Write it like schedule.steps=100.")
    value: Any = typed.strip()
    if value in ("", "null") or value[0] in "[{\"'":  # anything else, a path for one, is text
        value = _lower_keys(parse_yaml(typed, f"{option('overrides')} {dotted}").content, dotted)
    return dotted.strip().lower(), value


def _apply(content: dict[str, Any], dotted: str, value: Any) -> None:
    *parents, last = dotted.split(".")
    node: Any = content
    try:
        for key in parents:
            if isinstance(node, dict) and node.get(key) is None:
                node[key] = {}
            node = node[int(key) if isinstance(node, list) else key]
        node[int(last) if isinstance(node, list) else last] = value
    except (ValueError, IndexError, TypeError, AttributeError):
        mend = "Lists are numbered from 0, as in sources.0.data."
        raise SlipError(f"{option('overrides')}: the recipe has no place called '{dotted}'. {mend}") from None


def _explain(root: type[BaseModel], problem: dict[str, Any]) -> str:
    key = ".".join(map(str, problem["loc"]))
    if problem["type"] == "extra_forbidden":
        *parents, last = problem["loc"]
        return f"'{key}' is not a setting. {suggest(last, _section(root, parents).model_fields)}"
    if problem["type"] == "missing":
        return f"'{key}' is missing. Add it."
    if problem["type"] == "value_error":
        return f"{key or 'the recipe'} {problem['ctx']['error']}"
    line = f" (line {problem['input'].line})" if hasattr(problem["input"], "line") else ""
    return f"'{key}' is '{str(problem['input'])[:80]}'{line}: {problem['msg'].replace('Input', 'it', 1)}."


def _section(section: type[BaseModel], keys: list[str | int]) -> type[BaseModel]:
    for key in keys:
        if key in section.model_fields:
            annotation = section.model_fields[str(key)].annotation
            kinds = (annotation, *get_args(annotation))
            section = next((k for k in kinds if isinstance(k, type) and issubclass(k, BaseModel)), section)
    return section
