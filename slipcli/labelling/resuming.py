"""Turning one data set into new shards, piece by piece, over any number of ranks and interruptions."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.data.shards.folder import SHARD_SAMPLES, Shards, write_shard
from slipcli.data.shards.manifest import MANIFEST, Manifest, ShardRecord
from slipcli.data.shards.saving import check_output
from slipcli.errors import SlipError
from slipcli.files import read_artefact, remove, write_artefact
from slipcli.modeling.ranks import Ranks
from slipcli.progress import Meter, meter, note

Job = dict[str, Any]  # all that the output depends on; it becomes an entry of the manifest's history
Rewrite = Callable[[range, Counter[str]], Iterator[Sample]]  # these samples, changed, while counting what was done

UNFINISHED = ".unfinished"  # holds the job, and a receipt for each shard that is done
JOB = "job.json"
WANTED_PIECES = 16  # so that ranks can share even a single shard, and an interruption costs little
SMALLEST_PIECE = 4
COCO_RUN = 250  # a COCO file does not say how large its images are


def plan_pieces(data: Dataset) -> list[range]:
    """The samples of each output shard. The number of ranks has no say, so it cannot change the output."""
    size = min(max(math.ceil(len(data) / WANTED_PIECES), SMALLEST_PIECE), SHARD_SAMPLES)
    if isinstance(data, Shards):
        runs = [data.indices(number) for number in range(len(data.manifest.shards))]
    else:
        runs, size = [range(len(data))], min(size, COCO_RUN)
    pieces = []
    for run in filter(None, runs):
        count = math.ceil(len(run) / size)
        pieces += [run[start:end] for start, end in pairwise(len(run) * part // count for part in range(count + 1))]
    return pieces


def rewrite_shards(
    data: Dataset, folder: Path, job: Job, rewrite: Rewrite, categories: list[str], ranks: Ranks, *, force: bool
) -> Counter[str]:
    """Returns the counts of the whole job, whichever run or rank did the work."""
    pieces = plan_pieces(data)
    pending = ranks.on_first(lambda: _start(folder, job, len(pieces), force=force))
    own = pending[ranks.rank :: ranks.size]
    with meter("Labelling", sum(len(pieces[number]) for number in own)) as progress:
        for number in own:
            counts: Counter[str] = Counter()
            record = write_shard(folder, number, _metered(rewrite(pieces[number], counts), progress))
            write_artefact(_receipt(folder, number), "receipt", {"shard": vars(record), "counts": counts}, indent=None)
    ranks.gather(None)  # wait for every rank's receipts
    return ranks.on_first(lambda: _finish(folder, len(pieces), Manifest(categories, [], [*data.history, job])))


def _metered(samples: Iterator[Sample], progress: Meter) -> Iterator[Sample]:
    for sample in samples:
        yield sample
        progress.advance()


def _receipt(folder: Path, number: int) -> Path:
    return folder / UNFINISHED / f"{number:06d}.json"


def _start(folder: Path, job: Job, count: int, *, force: bool) -> list[int]:
    """The shards that are still to write."""
    marker = folder / UNFINISHED / JOB
    if marker.is_file() and read_artefact(marker, "job") == job:
        pending = [number for number in range(count) if not _is_done(folder, number)]
        note(f"Resuming {folder}: {count - len(pending)} of {count} shards are done.")
        return pending
    if not marker.parent.is_dir():
        check_output(folder, [], force=force)
    elif marker.exists() and not force:
        mend = "Run that job again, choose another -o, or pass --force to drop it."
        raise SlipError(f"{folder} holds an unfinished job with other data, thresholds or model. {mend}")
    marker.parent.mkdir(parents=True, exist_ok=True)
    # Only what slip wrote goes, and first the two files that vouch for the rest.
    for path in (marker, folder / MANIFEST, *marker.parent.iterdir(), *folder.glob(f"*shard-{'[0-9]' * 6}*.tar")):
        remove(path)
    write_artefact(marker, "job", job)
    return list(range(count))


def _is_done(folder: Path, number: int) -> bool:
    if not _receipt(folder, number).is_file():
        return False
    record = ShardRecord(**read_artefact(_receipt(folder, number), "receipt")["shard"])
    return (folder / record.name).is_file() and (folder / record.name).stat().st_size == record.offsets[-1]


def _finish(folder: Path, count: int, manifest: Manifest) -> Counter[str]:
    counts: Counter[str] = Counter()
    for number in range(count):
        receipt = read_artefact(_receipt(folder, number), "receipt")
        manifest.shards.append(ShardRecord(**receipt["shard"]))
        counts.update(receipt["counts"])
    manifest.write(folder)
    remove(folder / UNFINISHED)
    return counts
