"""Data in object storage and at the paper's scale. Inputs are generated, models are tiny, and the server is local."""

import io
import os
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import s3fs
import torch
from PIL import Image

from slipcli.data.opening import open_data
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import Manifest
from slipcli.data.shards.saving import save_data
from slipcli.data.shards.writing import shard_name
from slipcli.detector.train.batches import SceneBatches
from slipcli.detector.train.recipe import DetectorRecipe
from slipcli.modeling.ranks import Ranks
from slipcli.structures.objects import Objects
from slipcli.structures.scene import Scene
from slipcli.synthetic.scenes import write_scenes
from slipcli.training.feed import Feed
from slipcli.training.sources import open_sources
from slipcli.vocabulary.dictionary_file import load_dictionary
from slipcli.workflows.calibrating import calibrate
from slipcli.workflows.splitting import merge
from slipcli.workflows.tuning import tune_teacher
from tests.benchmarks.bench_data import RANDOM, report
from tests.processes import Command
from tests.storage.servers import BUCKET, HOST, NO_SERVER, S3Server, environment, free_ports, relay
from tests.tiny import detector_recipe, teacher_recipe

OBJECTS = 19  # in each image, as in the paper's corpus
IMAGES, SHARD_IMAGES = 790_000, 125
DELAY = 0.05


def generated(folder, count, side=1024, is_hashed=True):
    """One JPEG of about 270 kB, with other planes and random attributes in each sample."""
    coarse, file = Image.fromarray(RANDOM.integers(0, 256, (side // 8, side // 8, 3), np.uint8)), io.BytesIO()
    coarse.resize((side, side)).save(file, "JPEG", quality=72)
    dimensions = load_dictionary().categories["Plane"]

    def plane():
        x, y = RANDOM.integers(0, side - 60, 2).tolist()
        attributes = {name: values[RANDOM.integers(len(values))] for name, values in list(dimensions.items())[1:]}
        return {"box": [x, y, x + 50, y + 50], "category": "Plane", "attributes": attributes}

    def sample(number):
        objects = Objects.from_records(plane() for _ in range(OBJECTS))
        looks = RANDOM.bytes(32).hex() if is_hashed else None
        scene = Scene(f"{number}.jpg", number, side, side, objects, RANDOM.bytes(8).hex(), looks)
        return Sample(scene, file.getvalue(), "jpg")

    save_data(folder, map(sample, range(count)), ["Plane"], [])
    return folder


def teacher_and_thresholds(root):
    for seed, name in enumerate(("seed", "calibration")):
        write_scenes(root / f"{name}.json", 6, seed=seed, size=192)
    teacher = tune_teacher(teacher_recipe(root / "teacher.yaml", root / "seed.json"), root / "teacher").folder
    options = {"data": root / "calibration.json", "alpha": 0.7, "confidence": 0.6}
    return teacher, calibrate(root / "thresholds.json", teacher=teacher, **options).output


def use(port):
    os.environ.update(environment(port))
    s3fs.S3FileSystem.clear_instance_cache()


def loader(root, count=400):
    """One epoch, so that no sample comes from memory. The first request's wait counts."""

    def rate(data):
        recipe = DetectorRecipe.from_recipe(detector_recipe(root / "d.yaml", data, root, images={"size": 1024}))
        batches = SceneBatches(recipe, open_sources(recipe.sources), load_dictionary())
        start = np.array([time.perf_counter(), time.process_time()])
        for passes in Feed(batches, Ranks(0, 1, torch.device("cpu")), 1, 4, 0).load(range(count // 4), workers=0):
            assert isinstance(passes, list), passes
        return count / ([time.perf_counter(), time.process_time()] - start)

    torch.set_num_threads(1)
    data = generated(root / "data", count)
    with S3Server(root) as server, relay(server.port, DELAY) as (port, _):
        use(server.port)
        merge([data], f"s3://{BUCKET}/data")
        use(port)
        local, remote = rate(data), rate(f"s3://{BUCKET}/data")
    share = remote / local
    verdict = "met" if share[0] >= 0.8 else "MISSED"
    print(f"loader with {DELAY * 1000:.0f} ms added: {share[0]:.0%} of its local rate (target 80%: {verdict})", end=" ")
    print(f"{remote[0]:.0f} / {local[0]:.0f} tiles a second; by CPU time {share[1]:.0%}")


def share(root, count=416):
    """Two ranks, each through a relay of its own. All that the server sends counts, start-up and headers too."""
    data, address = generated(root / "data", count, is_hashed=False), f"s3://{BUCKET}/data"
    teacher, thresholds = teacher_and_thresholds(root)
    size = sum(shard.offsets[-1] for shard in open_data(data).manifest.shards)
    schedule = {"steps": count // 16, "batch_size": 16, "learning_rate": 1e-3}
    recipe = detector_recipe(root / "detector.yaml", address, teacher, schedule=schedule, images={"size": 64})
    jobs = {
        "one epoch of training": ["train", recipe, "-o", f"s3://{BUCKET}/model"],
        "labelling": ["care", "label", address, "--teacher", teacher, "--thresholds", thresholds, "-o", f"{address}-2"],
    }
    with S3Server(root) as server:
        use(server.port)
        merge([data], address)
        for name, arguments in jobs.items():
            meeting = {"MASTER_ADDR": HOST, "MASTER_PORT": str(free_ports(1)[0]), "WORLD_SIZE": "2"}
            with ExitStack() as stack:
                relays, ranks = [stack.enter_context(relay(server.port)) for _ in range(2)], []
                for rank, (port, _) in enumerate(relays):
                    settings = meeting | environment(port) | {"RANK": str(rank)}
                    ranks.append(Command(root / f"node-{rank}", arguments, settings))
                    stack.callback(ranks[-1].kill)
                for command in ranks:
                    assert command.wait() == 0, command.output
                shares = [sent.value / (size / 2) for _, sent in relays]
            report(f"{name}, a rank's bytes / its share", max(shares), 1.1, "x", f"the other {min(shares):.2f}x")


def corpus(root):
    """One real shard, linked under every name, with other fingerprints and hashes for each in the manifest."""
    one = open_data(generated(root / "one", SHARD_IMAGES, side=256)).manifest
    (folder := root / "corpus").mkdir()
    shards = []
    for number in range(IMAGES // SHARD_IMAGES):
        (folder / shard_name(number)).hardlink_to(root / "one" / shard_name(0))
        keys = [f"{key[:8].hex()}:{key[8:].hex()}" for key in map(RANDOM.bytes, [40] * SHARD_IMAGES)]
        shards.append(replace(one.shards[0], name=shard_name(number), scene_keys=keys, descriptions=one.descriptions))
    Manifest(one.categories, shards, []).write(folder)
    return folder


def start(root):
    """From launching the command until its first step or shard is written. Memory is its peak until it ends."""
    data, (teacher, thresholds) = corpus(root), teacher_and_thresholds(root)
    print(f"{IMAGES:,} images, {IMAGES * OBJECTS:,} objects: {(data / 'manifest.json').stat().st_size / 1e6:.0f} MB")
    schedule = {"steps": 1, "batch_size": 2, "learning_rate": 1e-3}
    jobs = {
        "train": ["train", detector_recipe(root / "d.yaml", data, teacher, balance=0.5, schedule=schedule)],
        "teacher tune": ["teacher", "tune", teacher_recipe(root / "t.yaml", data, balance=0.5, schedule=schedule)],
        "care label": ["care", "label", data, "--teacher", teacher, "--thresholds", thresholds],
    }
    for name, arguments in jobs.items():
        out, began = root / name, time.perf_counter()
        sign = out / (".unfinished/000000.json" if name == "care label" else "log.jsonl")
        command = [sys.executable, "-m", "slipcli", *map(str, arguments), "-o", out]
        process, seconds, peak = subprocess.Popen(command, stdout=subprocess.DEVNULL), None, 0
        while process.poll() is None:
            peak = max(peak, peak_gigabytes(process.pid))
            if seconds is None and sign.exists() and sign.stat().st_size:
                seconds, cpu = time.perf_counter() - began, cpu_seconds(process.pid)
                if name == "care label":
                    process.kill()
            time.sleep(0.05)
        assert seconds and (name == "care label" or not process.returncode)
        report(f"{name}, start", seconds, 30, " s", f"{cpu:.1f} s of CPU time")
        report(f"{name}, peak memory", peak, 2, " GB")


def peak_gigabytes(pid):
    """Linux's own count, which unlike `ru_maxrss` does not start from the parent's."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return max((int(line.split()[1]) * 1024 / 1e9 for line in lines if line.startswith("VmHWM")), default=0)


def cpu_seconds(pid):
    return sum(map(int, Path(f"/proc/{pid}/stat").read_text().split()[13:15])) / os.sysconf("SC_CLK_TCK")


if __name__ == "__main__":
    for benchmark in (loader, share, start):
        if benchmark.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            if benchmark is not start and not shutil.which("weed"):
                print(f"{benchmark.__name__} is skipped: {NO_SERVER}")
                continue
            with TemporaryDirectory() as scratch:
                benchmark(Path(scratch))
