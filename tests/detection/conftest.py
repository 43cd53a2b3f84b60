import numpy as np
import pytest
import rasterio
import torch
from scipy import ndimage

from slipcli.detector.model import Detector, Regions


@pytest.fixture(scope="session")
def detector(detector_folder):
    """Barely trained. A gentle temperature spreads its scores, so that they do not all round to 1."""
    loaded = Detector.load(detector_folder, "cpu")
    with torch.no_grad():
        loaded.logit_scale.fill_(1)
    return loaded


@pytest.fixture(scope="session")
def scene(rendered):
    return next(path for path in sorted(rendered.rglob("*")) if path.suffix in (".png", ".jpg"))


@pytest.fixture
def spotter(detector_folder):
    """A detector whose image model calls every bright patch a plane, so that the right boxes are known."""
    loaded = Detector.load(detector_folder, "cpu")
    plane = loaded.embed_prompts(["Plane"])

    def regions(images, _poses=1):
        loaded.batches.append([image.shape[:2] for image in images])
        patches = [ndimage.find_objects(ndimage.label(image[..., 0] > 127)[0]) for image in images]
        boxes = [np.array([[x.start, y.start, x.stop, y.stop] for y, x in own], np.float32) for own in patches]
        return [Regions(torch.tensor(own).view(-1, 4), torch.tensor(plane).repeat(len(own), 1)) for own in boxes]

    loaded.regions, loaded.batches = regions, []
    return loaded


@pytest.fixture
def geotiff(tmp_path):
    def write(pixels, name="scene.tif", gsd=0.5, **profile):
        bands = np.atleast_3d(pixels).transpose(2, 0, 1)
        profile = {"crs": "EPSG:32631", "transform": rasterio.Affine(gsd, 0, 500_000, 0, -gsd, 5_000_000)} | profile
        count, height, width = bands.shape
        with rasterio.open(tmp_path / name, "w", "GTiff", width, height, count, dtype=bands.dtype, **profile) as file:
            file.write(bands)
        return tmp_path / name

    return write
