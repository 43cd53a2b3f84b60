import pytest
import torch

from slipcli.detector.model import Detector
from slipcli.detector.train.distillation import Mentor, Prediction


@torch.no_grad()
def test_a_mentor_with_a_share_teaches_on_the_first_images_alone(detector_folder):
    torch.manual_seed(0)
    mentor, student = (Detector.load(detector_folder, "cpu") for _ in range(2))
    student.head.second.weight.mul_(2)
    student.neck.layer_blocks[0][0].weight.mul_(2)
    first, *others = (torch.randint(256, (64, 64, 3), dtype=torch.uint8) for _ in range(3))

    def losses(images, share):
        pyramid, regions = student.pyramid(images), [torch.tensor([[4.0, 8, 40, 50]])] * len(images)
        found = Mentor(mentor, student, share).losses(
            images, Prediction(pyramid, regions, *student.head(pyramid, regions))
        )
        return [loss.item() for loss in found.values()]

    alone = pytest.approx(losses([first], 1), rel=1e-4)
    assert losses([first, *others], 0.25) == alone != losses([first, *others], 1)
