"""A report as a chart."""

from textwrap import fill

from slipcli.errors import SlipError
from slipcli.files import Location, atomic
from slipcli.scoring.report import Figures, Report

PLOT_FORMATS = (".png", ".svg", ".pdf")


def check_plot_name(path: Location) -> None:
    if path.suffix.lower() not in PLOT_FORMATS:
        raise SlipError(f"{path} has no extension that a plot can have. Use one of {', '.join(PLOT_FORMATS)}.")


def write_plot(path: Location, report: Report) -> None:
    """Bars for each line of the report's table, and a dot for each figure that the line averages."""
    from matplotlib.figure import Figure

    labels, means, parts = zip(*_lines(report), strict=True)
    figure = Figure(figsize=(9, 1.8 + 0.36 * len(labels)), layout="constrained")
    axes, places = figure.subplots(), range(len(labels))
    axes.barh(places, [100 * mean.ap50 for mean in means], color="#b5d0ea", label="AP50")
    if report.rule == "coco":
        axes.barh(places, [100 * mean.ap for mean in means], color="#3274b5", label="AP")
    if dots := [(100 * part.ap, place) for place in places for part in parts[place]]:
        each = "subset" if report.protocol == "compositional" else "prompt"
        x, y = zip(*dots, strict=True)
        axes.scatter(
            x, y, s=18, c="#e8871e", edgecolors="white", linewidths=0.5, clip_on=False, label=f"AP of a {each}"
        )
    axes.set_yticks(places, labels, parse_math=False)
    axes.set(xlim=(0, 100), ylim=(len(labels) - 0.4, -0.6), xlabel="%")
    axes.spines[["top", "right"]].set_visible(False)
    figure.suptitle(fill(f"{report.protocol.capitalize()} protocol. {report.statement}", 120), fontsize=9)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=150)


def _lines(report: Report) -> list[tuple[str, Figures, list[Figures]]]:
    if report.protocol == "detection":
        return [(row.category, row, []) for row in report.rows]
    if report.protocol == "atomic":
        return [(f"{row.category}: {row.dimensions[0]}", row, list(row.prompts)) for row in report.rows]
    return [
        (
            f"{size.category}: {size.size} at once",
            size,
            [row for row in report.rows if (row.category, len(row.dimensions)) == (size.category, size.size)],
        )
        for size in report.sizes
    ]
