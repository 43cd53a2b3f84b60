"""How soon `slip review` shows a grid of 100,000 objects whose embeddings are stored, in real Chromium.

The objects are synthetic: 1,000 images of 100 boxes, with random embeddings of CLIP's width.
"""

import io
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from safetensors.numpy import save_file

from slipcli.data.answers import review_folder
from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.saving import save_data
from slipcli.reviewing import parts
from slipcli.reviewing.cache import Cache, logits_name
from slipcli.reviewing.pictures import thumbnail
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.vocabulary.dictionary_file import load_dictionary
from tests.data.builders import noise
from tests.review.browser import CHROMIUM, LAPTOP, chromium, served, settle

IMAGES, OBJECTS, WIDTH = 1000, 100, 512
# In the page's own clock: from now, or from the navigation, until 32 crops other than the present ones are decoded.
WHEN_SHOWN = """async (pressesEnter) => {
  const old = document.querySelector(".tile"), started = pressesEnter ? performance.now() : 0;
  if (pressesEnter) document.body.dispatchEvent(new KeyboardEvent("keydown", {key: "Enter", bubbles: true}));
  const isWaiting = () => !document.querySelector(".tile") || (pressesEnter && old.isConnected);
  while (isWaiting()) await new Promise((done) => setTimeout(done, 2));
  await Promise.all([...document.querySelectorAll(".tile img")].map((crop) => crop.decode()));
  return (performance.now() - started) / 1000;
}"""


def write_data(folder):
    random, image, file = np.random.default_rng(0), Image.fromarray(noise(256, 256)), io.BytesIO()
    image.save(file, "JPEG")
    corners = random.uniform(0, 200, (OBJECTS, 2))
    objects = Objects.from_records({"box": [*corner, *corner + 40], "category": "Ship"} for corner in corners)
    scenes = (Scene(f"{number}.jpg", number, 256, 256, objects, f"{number:016x}", "") for number in range(IMAGES))
    save_data(folder, (Sample(scene, file.getvalue(), "jpg") for scene in scenes), ["Ship"], [])
    cache = Cache(review_folder(folder), open_data(folder), load_dictionary(), "clip", "clip")
    picture = thumbnail(image, objects.outlines[0])
    parts.thumbnail = lambda *_: picture  # cutting 100,000 is not what is measured
    for path, samples in cache.parts.items():
        embeddings = random.standard_normal((len(samples), OBJECTS, WIDTH), np.float32)
        pairs = zip(samples, embeddings, strict=True)
        read = (parts.ReadSample(index, cache.data[index], np.arange(OBJECTS), own, False) for index, own in pairs)
        parts.write_part(path, read, WIDTH)
    sizes = {logits_name("Ship", name): len(own) + 1 for name, own in cache.dictionary.categories["Ship"].items()}
    logits = {name: random.standard_normal((IMAGES * OBJECTS, size), np.float32) for name, size in sizes.items()}
    save_file(logits, cache.logits_path)


if __name__ == "__main__":
    assert CHROMIUM, "There is no chromium on the PATH"
    with tempfile.TemporaryDirectory() as scratch, chromium() as browser:
        write_data(data := Path(scratch) / "ships")
        page, started = browser.new_page(viewport=LAPTOP), time.perf_counter()
        with served(data) as (_, address):
            start_up = time.perf_counter() - started
            page.goto(address, wait_until="commit")
            first, later = page.evaluate(WHEN_SHOWN, False), []
            for _ in range(20):
                for key in ("a", "Enter"):
                    page.keyboard.press(key)
                settle(page)
                later.append(page.evaluate(WHEN_SHOWN, True))
    print(
        f"First grid: {start_up:.2f} s to the address + {first:.2f} s in the page = {start_up + first:.2f} s (target 2)"
    )
    print(
        f"Next grid: median {1000 * statistics.median(later):.0f} ms, slowest {1000 * max(later):.0f} ms (target 200)"
    )
