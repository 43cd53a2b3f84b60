"""The promise in words, for the terminal and the report alike."""

from slipcli.care.tally import Interval
from slipcli.care.thresholds import Threshold, Thresholds


def promise(thresholds: Thresholds) -> str:
    alpha, confidence = (f"{100 * share:g}%" for share in (thresholds.alpha, thresholds.confidence))
    each, label = ("category", "boxes") if thresholds.made_for == "detector" else ("value", "labels")
    if thresholds.guarantee == "precision":
        bound = f"Precision: for each certified {each}, with {confidence} confidence, at most {alpha} of its {label}"
        if thresholds.unit == "object":
            return f"{bound} are wrong, if objects are independent. Errors that go together in scenes void this."
        return (
            f"{bound} are wrong, counted over many new scenes like the calibration scenes. It allows for errors that "
            "go together within a scene, but not for crowded scenes of a kind that calibration never met."
        )
    return (
        f"Coverage: for each certified {each}, on average at most {alpha} of its true objects miss the threshold, "
        f"if objects are independent. This does not bound how many {label} are wrong."
    )


def status(entry: Threshold) -> str:
    if entry.guaranteed:
        return "certified"
    if not entry.taught:
        return "not taught"
    if entry.more_scenes is not None:
        reason = f"needs about {entry.more_scenes:,} more scene{'s' if entry.more_scenes > 1 else ''}"
    else:
        reason = "too many errors" if entry.more_examples is None else f"needs about {entry.more_examples:,} more"
    return reason if entry.threshold is None else f"no guarantee: {reason}"


def share(value: float | None, bounds: Interval | None = None) -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" + (f" ({100 * bounds[0]:.0f} to {100 * bounds[1]:.0f})" if bounds else "")


def score(value: float | None) -> str:
    """With enough digits to tell a very sure score from 1."""
    if value is None:
        return "none"
    return f"{value:.7g}" if 0.999 < value < 1 else f"{value:.4g}"
