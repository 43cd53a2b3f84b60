import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from slipcli.structures.nms import nms


@given(st.integers(0, 2**32), st.integers(0, 300), st.sampled_from([30, 150, 600]), st.sampled_from([3, 3000]))
def test_equals_torchvision_for_every_prompt(seed, count, spread, limit):
    random = np.random.default_rng(seed)
    corners = random.uniform(0, spread, (count, 2))
    boxes = np.hstack([corners, corners + random.uniform(20, 50, (count, 2))])
    logits = random.normal(0, 2, (count, 5)).astype(np.float32)
    regions, prompts = nms(boxes, logits, -1.0, limit)
    for prompt, column in enumerate(logits.T):
        passing = np.flatnonzero(column >= -1)
        kept = ops.nms(torch.tensor(boxes[passing]), torch.tensor(column[passing]).double(), 0.5).numpy()
        assert regions[prompts == prompt].tolist() == passing[kept][:limit].tolist()


@pytest.mark.parametrize(("height", "kept"), [(20, [0, 1]), (19, [0])])
def test_an_iou_of_exactly_a_half_survives_and_ties_go_to_the_first(height, kept):
    boxes = np.array([[0, 0, 10, 10], [0, 0, 10, height]], float)
    assert nms(boxes, np.ones((2, 1), np.float32), 0, 10)[0].tolist() == kept
