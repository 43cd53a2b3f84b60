"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

_DATA = "A shard folder or a COCO JSON file."

DataArgument = Annotated[Path, Argument(metavar="DATA", help=_DATA)]
Data = Annotated[Path, Option("--data", metavar="DATA", help=_DATA)]
OptionalData = Annotated[Path | None, Option("--data", metavar="DATA", help=_DATA)]
OutputFolder = Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")]
OutputFile = Annotated[Path, Option("--output", "-o", metavar="FILE", help="The file to write.")]
Teacher = Annotated[Path, Option("--teacher", metavar="DIR", help="A folder from `slip teacher tune`.")]
DictionaryName = Annotated[
    str | None, Option("--dictionary", metavar="FILE", help="A dictionary's YAML file. Default: the paper's.")
]
MapName = Annotated[str | None, Option("--map", metavar="MAP", help="A class map: a YAML file or a bundled name.")]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Replace finished output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]
