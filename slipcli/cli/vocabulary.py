"""`slip dict` and `slip prompt`."""

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from slipcli.cli import options
from slipcli.cli.output import percent, print_json, show, show_table
from slipcli.errors import SlipError

if TYPE_CHECKING:
    from slipcli.vocabulary.constraints import Agreement, Finding

dict_app = Typer(help="Check and view attribute dictionaries.", no_args_is_help=True)
prompt_app = Typer(help="See what training makes of a prompt.", no_args_is_help=True)

DictionaryArgument = Annotated[
    str | None, Argument(metavar="[DICTIONARY]", help="A dictionary's YAML file. Default: the paper's.")
]


@dict_app.command()
def validate(
    dictionary: DictionaryArgument = None,
    class_map: options.MapName = None,
    data: options.OptionalData = None,
    as_json: options.Json = False,
) -> None:
    """Report every problem of a dictionary or class map, with its line. With --data, check annotations against it."""
    from slipcli.workflows.vocabulary import validate_dictionary

    report = validate_dictionary(dictionary, class_map=class_map, data=data)
    if as_json:
        print_json(report)
    else:
        counts = f"{report.categories} categories, {report.dimensions} dimensions, {report.values} values"
        show(f"The dictionary is valid: {counts}.")
        if report.classes is not None:
            show(f"The class map is valid: {report.classes} classes.")
        if report.data:
            _show_agreement(report.data)
    if report.data and report.data.problems:
        raise SlipError("\n".join(f"{data}, {_where(problem)}: {problem.text}" for problem in report.data.problems))


def _where(finding: "Finding") -> str:
    return f"{finding.objects:,} object(s), first in '{finding.first_image}'"


def _show_agreement(agreement: "Agreement") -> None:
    show(f"Checked {agreement.objects:,} objects; {len(agreement.problems)} name(s) are unknown.")
    if others := ", ".join(f"{name} ({count:,})" for name, count in agreement.other_categories.items()):
        show(f"Categories without attributes that the dictionary lacks: {others}.")
    show(f"\nMutual exclusivity: {agreement.objects_with_two_values:,} object(s) have two values of one dimension.")
    for clash in agreement.two_values:
        show(f"  {clash.text}: {_where(clash)}")
    tied = [pair for pair in agreement.dependence if pair.determine_each_other]
    show(f"\nOrthogonality: {len(tied)} of {len(agreement.dependence)} pair(s) of dimensions determine each other.")
    for pair in tied:
        show(f"  {pair.category}: {pair.first} and {pair.second}")
    rows = [
        (d.category, d.first, d.second, f"{d.objects:,}", percent(d.first_tells_second), percent(d.second_tells_first))
        for d in agreement.dependence
    ]
    if rows:
        title = "\nHow much of one dimension the other tells, in % (Theil's U: 0 is independent, 100 is determined)"
        show_table(title, ["Category", "A", "B", "Objects", "A tells B", "B tells A"], rows, labels=3)


@dict_app.command("show")
def show_dictionary(dictionary: DictionaryArgument = None, as_json: options.Json = False) -> None:
    """Draw a dictionary as a tree."""
    from rich.text import Text
    from rich.tree import Tree

    from slipcli.vocabulary.dictionary_file import DEFAULT_DICTIONARY, load_dictionary

    loaded = load_dictionary(dictionary)
    if as_json:
        return print_json(loaded)

    def label(name: str, style: str) -> Text:
        aliases = [alias for alias, target in loaded.aliases.items() if target == name]
        return Text.assemble((name, style), (f"  also {'; '.join(aliases)}" if aliases else "", "dim"))

    tree = Tree(Text(dictionary or DEFAULT_DICTIONARY))
    for category, dimensions in loaded.categories.items():
        category_node = tree.add(label(category, "bold"))
        for dimension, values in dimensions.items():
            dimension_node = category_node.add(label(dimension, "cyan"))
            for value in values:
                dimension_node.add(label(value, ""))
    return show(tree)


@prompt_app.command()
def preview(
    prompt: Annotated[str, Argument(help="Such as 'Plane + Four-engine + Propeller'.")],
    views: Annotated[int, Option(min=1, max=10_000, help="How many views to draw.")] = 4,
    negatives: Annotated[int, Option(min=0, max=10_000, help="The most negatives for each view.")] = 3,
    seed: options.Seed = 0,
    dictionary: options.DictionaryName = None,
    as_json: options.Json = False,
) -> None:
    """Show random views of a prompt, each with its negatives. The swapped part is starred."""
    from rich.text import Text

    from slipcli.workflows.vocabulary import preview_prompt

    contrasts = preview_prompt(prompt, views=views, negatives=negatives, seed=seed, dictionary=dictionary)
    if as_json:
        drawn = [{"positive": str(view), "negatives": list(map(str, false))} for view, false in contrasts]
        return print_json({"prompt": prompt, "views": drawn})
    lines = [Text(prompt, "bold")]
    for view, false_prompts in contrasts:
        true_parts = str(view).split(" + ")
        lines += [Text(), Text.assemble(("true   ", "green"), str(view))]
        for negative in false_prompts:
            parts = (Text(p) if p in true_parts else Text(f"*{p}*", "bold red") for p in str(negative).split(" + "))
            lines.append(Text.assemble(("false  ", "red"), Text(" + ").join(parts)))
    return show(Text("\n").join(lines))
