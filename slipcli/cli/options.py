"""Options that several commands share."""

from typing import Annotated, Any

from typer import Argument, Option

from slipcli.errors import SlipError


def location(typed: str) -> object:
    from slipcli import files  # `--help` does without it

    return files.location(typed)


_DATA = "A shard folder, its address, or a COCO JSON file."

# Each of these gives a Location. Typer takes no union, and its own Path would alter an address.
DataArgument = Annotated[Any, Argument(metavar="DATA", parser=location, help=_DATA)]
Data = Annotated[Any, Option("--data", metavar="DATA", parser=location, help=_DATA)]
OptionalData = Annotated[Any, Option("--data", metavar="DATA", parser=location, help=_DATA)]
OutputFolder = Annotated[Any, Option("--output", "-o", metavar="DIR", parser=location, help="The folder to write.")]
OutputFile = Annotated[Any, Option("--output", "-o", metavar="FILE", parser=location, help="The file to write.")]
Teacher = Annotated[Any, Option("--teacher", metavar="DIR", parser=location, help="A folder from `slip teacher tune`.")]
DictionaryName = Annotated[
    str | None, Option("--dictionary", metavar="FILE", help="A dictionary's YAML file. Default: the paper's.")
]
MapName = Annotated[str | None, Option("--map", metavar="MAP", help="A class map: a YAML file or a bundled name.")]
Overrides = Annotated[
    list[str] | None, Option("--set", metavar="K=V", help="Change a setting, as in schedule.steps=100. Repeatable.")
]
Bands = Annotated[str | None, Option(metavar="R,G,B", help="Band numbers from 1, such as 3,2,1; or one band.")]
Nodata = Annotated[float | None, Option(help="The value that marks empty pixels. Default: the file's own.")]
Device = Annotated[
    str, Option("--device", metavar="DEVICE", help="auto (CUDA, or else the CPU), cpu, cuda, cuda:N or mps.")
]
Seed = Annotated[int, Option("--seed", min=0, help="The same seed gives the same result.")]
Force = Annotated[bool, Option("--force", help="Replace finished output, or another job's unfinished output.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object instead of tables.")]


def parse_bands(text: str | None) -> list[int] | None:
    try:
        return None if text is None else [int(number) for number in text.split(",")]
    except ValueError:
        raise SlipError(f"--bands {text} is not a list of band numbers. Write them as 3,2,1.") from None
