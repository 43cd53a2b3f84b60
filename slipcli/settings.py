"""Settings that pydantic checks: recipes, and the configuration stored with a model."""

from collections.abc import Iterable
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Self, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from slipcli.errors import SlipError, suggest
from slipcli.files import StrPath, bundled
from slipcli.yamlfile import parse_yaml, read_yaml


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
    def from_recipe(cls, recipe: StrPath, overrides: Iterable[str] = ()) -> Self:
        """Read a YAML file or a bundled recipe such as `simd/detector`, then apply each `a.b=c`."""
        path = _locate(recipe)
        content = _read_with_bases(cls, path, ())
        for override in overrides:
            _apply(content, override)
        return cls.checked(content, path)


def _locate(recipe: StrPath) -> Path:
    if Path(recipe).is_file():
        return Path(recipe)
    folder = bundled("recipes")
    choices = {path.relative_to(folder).with_suffix("").as_posix(): path for path in sorted(folder.glob("*/*.yaml"))}
    name = Path(recipe).as_posix().removeprefix("recipes/").removesuffix(".yaml")
    if name not in choices:
        raise SlipError(f"'{recipe}' is neither a file nor a bundled recipe. {suggest(name, choices)}")
    return choices[name]


def _read_with_bases(kind: type[Settings], path: Path, extended_by: tuple[Path, ...]) -> dict[str, Any]:
    if path.resolve() in extended_by:
        raise SlipError(f"{path} extends itself. Remove an 'extends' line.")
    file = read_yaml(path)
    file.raise_problems()
    if not isinstance(file.content, dict):
        raise SlipError(f"{path} is not a recipe: it should hold 'key: value' lines.")
    content: dict[str, Any] = _lower_keys(file.content, path)
    if base := content.pop("extends", None):
        beside = path.parent / str(base)
        base_path = beside if beside.is_file() else _locate(str(base))
        # A section with nothing under it changes nothing, unless null has a meaning there.
        nullable = {name for name, field in kind.model_fields.items() if NoneType in get_args(field.annotation)}
        changes = {key: value for key, value in content.items() if value is not None or key in nullable}
        return _merged(_read_with_bases(kind, base_path, (*extended_by, path.resolve())), changes)
    return content


def _lower_keys(content: Any, source: object) -> Any:
    if isinstance(content, list):
        return [_lower_keys(item, source) for item in content]
    if not isinstance(content, dict):
        return content
    lowered = {key.lower(): _lower_keys(value, source) for key, value in content.items()}
    if len(lowered) < len(content):
        raise SlipError(f"{source}: two of the keys {', '.join(content)} differ only in case. Remove one.")
    return lowered


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    nested = (key for key, value in changes.items() if isinstance(value, dict) and isinstance(base.get(key), dict))
    return base | changes | {key: _merged(base[key], changes[key]) for key in nested}


def _apply(content: dict[str, Any], override: str) -> None:
    dotted, equals, typed = override.partition("=")
    if not equals:
        raise SlipError(f"--set {override} has no '='. Write it like --set schedule.steps=100.")
    value: Any = typed.strip()
    if value in ("", "null") or value[0] in "[{\"'":  # anything else, a path for one, is text
        value = _lower_keys(parse_yaml(typed, f"--set {dotted}").content, dotted)
    *parents, last = dotted.strip().lower().split(".")
    node: Any = content
    try:
        for key in parents:
            if isinstance(node, dict) and node.get(key) is None:
                node[key] = {}
            node = node[int(key) if isinstance(node, list) else key]
        node[int(last) if isinstance(node, list) else last] = value
    except (ValueError, IndexError, TypeError, AttributeError):
        mend = "Lists are numbered from 0, as in sources.0.data."
        raise SlipError(f"--set {override}: the recipe has no place called '{dotted}'. {mend}") from None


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
