import pytest
import torch

from slipcli.detector.model import Detector
from slipcli.engine.opening import compile_ahead


def variant(folder, output, *, oriented=False, **changes):
    """The tiny detector with other settings, scores that are spread out, and boxes that move and turn."""
    trained = Detector.load(folder, "cpu")
    network = trained.config.network.model_copy(update={"oriented": oriented})
    torch.manual_seed(0)
    detector = Detector(trained.config.model_copy(update={"network": network, **changes}))
    detector.load_weights(detector.state_dict() | trained.state_dict())
    with torch.no_grad():
        detector.logit_scale.fill_(1)
        for layer in filter(None, [detector.proposer.objectness, detector.proposer.skew, detector.head.turn]):
            layer.weight.normal_(std=0.3)
    detector.save(output)
    return output


@pytest.fixture(scope="module", autouse=True)
def engine(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SLIP_ENGINE", "openvino")
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module")
def compiled_folder(engine, detector_folder, tmp_path_factory):
    folder = variant(detector_folder, tmp_path_factory.mktemp("compiled"), box_voting=True)
    compile_ahead(folder, "detector", "cpu")
    return folder


@pytest.fixture(scope="session")
def scene(rendered):
    return next(path for path in sorted(rendered.rglob("*")) if path.suffix in (".png", ".jpg"))
