"""Cutting a labelling job into pieces, and writing one piece's shard."""

import hashlib
import json
import math
from collections.abc import Callable, Container, Iterator, Sequence
from itertools import pairwise

from slipcli.data.dataset import Dataset
from slipcli.data.perceptual_hash import with_hashes
from slipcli.data.reviewed import Reviewed
from slipcli.data.sample import Sample
from slipcli.data.shards.folder import Shards
from slipcli.data.shards.writing import SHARD_SAMPLES, write_shard
from slipcli.errors import SlipError
from slipcli.files import Location, StorageError
from slipcli.labelling.counts import LabelCounts
from slipcli.labelling.receipts import Receipt

Rewrite = Callable[[Sequence[int], LabelCounts], Iterator[Sample]]  # these samples, changed, counting what was done

WANTED_PIECES = 16  # so that ranks can share even a single shard, and an interruption costs little
SMALLEST_PIECE = 4
COCO_RUN = 250  # a COCO file does not say how large its images are


def plan_pieces(data: Dataset) -> list[range]:
    """The samples of each output shard. The number of ranks has no say, so it cannot change the output."""
    size = min(max(math.ceil(len(data) / WANTED_PIECES), SMALLEST_PIECE), SHARD_SAMPLES)
    stored = data.source if isinstance(data, Reviewed) else data
    if isinstance(stored, Shards):
        runs = [stored.indices(number) for number in range(len(stored.manifest.shards))]
    else:
        runs, size = [range(len(data))], min(size, COCO_RUN)
    pieces = []
    for run in filter(None, runs):
        count = math.ceil(len(run) / size)
        pieces += [run[start:end] for start, end in pairwise(len(run) * part // count for part in range(count + 1))]
    return pieces


def piece_digest(data: Dataset, piece: range) -> str:
    return hashlib.sha256(json.dumps([piece.start, *map(data.sample_digest, piece)]).encode()).hexdigest()


def write_piece(
    data: Dataset, piece: range, rewrite: Rewrite, folder: Location, number: int, in_use: Container[str]
) -> Receipt:
    """Images that cannot be read are left out. They are searched for only after an error, to decode the rest once."""
    source = piece_digest(data, piece)

    def write_without(bad_images: dict[int, str]) -> Receipt:
        counts = LabelCounts(bad_images=bad_images)
        indices = [index for index in piece if index not in bad_images]
        shard = write_shard(folder, number, with_hashes(rewrite(indices, counts)), in_use) if indices else None
        return Receipt(number, source, shard, counts)

    try:
        return write_without({})
    except StorageError:
        raise
    except SlipError:
        if not (bad_images := data.bad_images(piece)):
            raise
    return write_without(bad_images)
