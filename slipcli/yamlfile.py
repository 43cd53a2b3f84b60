"""YAML as people write it: scalars stay text and know their line, and a repeated key is a problem."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from slipcli.errors import ProblemsError, SlipError

MAX_BYTES = 1_000_000
MAX_NODES = 100_000  # counted with aliases expanded


class Text(str):
    """A scalar as typed, so that `no` is not false and `1e-5` is left for its reader to convert."""

    line: int


@dataclass
class YamlFile:
    source: str
    content: Any = None  # dicts, lists, Text and None
    problems: list[tuple[int, str]] = field(default_factory=list)

    def report(self, at: object, problem: str) -> None:
        self.problems.append((getattr(at, "line", 1), problem))

    def raise_problems(self) -> None:
        if self.problems:
            raise ProblemsError(self.source, self.problems)


def read_yaml(path: Path) -> YamlFile:
    if path.stat().st_size > MAX_BYTES:
        raise SlipError(f"{path} is larger than {MAX_BYTES:,} bytes, the limit for a YAML file. Check the path.")
    return parse_yaml(path.read_bytes(), str(path))


def parse_yaml(text: bytes | str, source: str) -> YamlFile:
    file = YamlFile(source)
    nodes_left = MAX_NODES

    def convert(node: yaml.Node) -> Any:
        nonlocal nodes_left
        if (nodes_left := nodes_left - 1) < 0:
            raise SlipError(f"{source} expands to more than {MAX_NODES:,} YAML nodes. Remove the nested aliases.")
        if isinstance(node, yaml.ScalarNode):
            return None if node.tag.endswith(":null") else _text(node)
        if isinstance(node, yaml.SequenceNode):
            return [convert(item) for item in node.value]
        merged: dict[Text, Any] = {}
        mapping: dict[Text, Any] = {}
        for key_node, value_node in node.value:
            key, value = _text(key_node), convert(value_node)
            if key_node.tag.endswith(":merge") and isinstance(value, dict):
                merged |= value
            elif not isinstance(key_node, yaml.ScalarNode):
                file.report(key, "a key must be plain text. Put it in quotes.")
            elif key in mapping:
                file.report(key, f"duplicate key '{key}'. Merge the two entries, or rename one.")
            else:
                mapping[key] = value
        return merged | mapping

    try:
        root = yaml.compose(text, Loader=yaml.SafeLoader)
        file.content = root and convert(root)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        mend = "Indent with spaces, and put text that contains ':' or '#' in quotes."
        raise ProblemsError(source, [(line, f"not valid YAML: {error.problem}. {mend}")]) from None
    except yaml.YAMLError:
        raise SlipError(f"{source} is not UTF-8 text. Save it with that encoding.") from None
    except RecursionError:
        raise SlipError(f"{source} nests too deeply, or has an alias that contains itself. Flatten it.") from None
    return file


def _text(node: yaml.Node) -> Text:
    text = Text(node.value.strip() if isinstance(node, yaml.ScalarNode) else "")
    text.line = node.start_mark.line + 1
    return text
