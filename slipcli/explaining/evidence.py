"""From one object and a prompt to the evidence for each value."""

import numpy as np

from slipcli.errors import SlipError
from slipcli.explaining.attribution import embedding_of, heat_maps
from slipcli.explaining.readers import Numbers, Reader, View
from slipcli.explaining.results import Evidence, ExplainedObject
from slipcli.modeling.config import ModelConfig
from slipcli.outputs.results import ScoredValue
from slipcli.raster.base import Raster
from slipcli.structures.objects import Objects
from slipcli.vocabulary.dictionary import NONE, Dimensions
from slipcli.vocabulary.prompts import Prompt


def contests(prompt: Prompt, config: ModelConfig, *, with_none: bool = False) -> Dimensions:
    """The taught values of each dimension that the prompt names, or of every dimension if it names none."""
    category, taught = prompt.category, config.taught_values() or config.dictionary.categories
    if category not in taught:
        raise SlipError(f"This model never trained on {category}. It knows {', '.join(taught)}.")
    known = {name: [own for own in values if with_none or own != NONE] for name, values in taught[category].items()}
    known = {name: values for name, values in known.items() if values}
    if not known:
        raise SlipError(f"This model was taught no value of {category}, so there is none to explain.")
    for dimension, value in prompt.attributes:
        if value not in known.get(dimension, ()):
            choices = known.get(dimension) or [own for values in known.values() for own in values]
            raise SlipError(f"This model was never taught {value}. Choose from: {'; '.join(choices)}.")
    return {dimension: known[dimension] for dimension, _ in prompt.attributes} or known


def explain_object(
    reader: Reader, raster: Raster, target: Objects, prompt: Prompt, dimensions: Dimensions
) -> ExplainedObject:
    view, (record,) = reader.view(raster, target), target.records()
    evidence = weigh_evidence(reader, view, prompt, dimensions)
    return ExplainedObject(record["box"], record.get("score"), view.pixels, view.outline, evidence)


def weigh_evidence(reader: Reader, view: View, prompt: Prompt, dimensions: Dimensions) -> dict[str, Evidence]:
    """By dimension: for the prompt's value, or else for the model's best."""
    embedding, asked = embedding_of(reader, view), dict(prompt.attributes)
    # Logits are affine in the embedding, so those of zero and of each unit vector give their weights.
    probes = np.vstack([embedding, np.zeros_like(embedding), np.eye(len(embedding), dtype=np.float32)])
    rankings, directions = [], []
    for dimension, values in dimensions.items():
        logits = reader.logits(probes, prompt.category, dimension, values)
        scores, order = reader.scores(logits[0]).tolist(), np.argsort(-logits[0], kind="stable").tolist()
        chosen = values.index(asked[dimension]) if asked else order[0]
        order.remove(chosen)
        rankings.append([ScoredValue(values[own], scores[own]) for own in (chosen, *order)])
        directions.append(_lead(logits[2:] - logits[1], chosen, order))
    maps = heat_maps(reader, view, np.stack(directions))
    return {
        dimension: Evidence(*own, rivals, heat)
        for dimension, (own, *rivals), heat in zip(dimensions, rankings, maps, strict=True)
    }


def _lead(weights: Numbers, chosen: int, rivals: list[int]) -> Numbers:
    """The weights of a value's logit less its rivals' mean. What all share, such as being a plane, cancels."""
    return np.asarray(weights[:, chosen] - weights[:, rivals].sum(axis=1) / max(len(rivals), 1), np.float32)
