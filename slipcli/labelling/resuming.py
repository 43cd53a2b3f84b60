"""Turning one data set into new shards, piece by piece, over any number of ranks and interruptions."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from slipcli.data.dataset import Dataset
from slipcli.data.sample import Sample
from slipcli.data.shards.manifest import MANIFEST, Manifest
from slipcli.data.shards.saving import JOB, UNFINISHED, check_output, refuse_reviewed, remove_unlisted, shards_in_use
from slipcli.data.shards.writing import shard_name
from slipcli.errors import SlipError, option
from slipcli.files import Location, claim, file_sizes, read_artefact, remove, write_artefact
from slipcli.labelling.counts import LabelCounts
from slipcli.labelling.pieces import Rewrite, piece_digest, plan_pieces, write_piece
from slipcli.labelling.receipts import Receipt, read_receipts, receipt_path
from slipcli.modeling.ranks import Ranks
from slipcli.progress import Meter, meter, note

Job = dict[str, Any]  # all that the output depends on; it becomes an entry of the manifest's history


def rewrite_shards(
    data: Dataset, folder: Location, job: Job, rewrite: Rewrite, manifest: Manifest, ranks: Ranks, *, force: bool
) -> LabelCounts:
    """Fill `manifest` with shards. Returns the counts of the whole job, whichever run or rank did the work."""
    pieces = plan_pieces(data)
    with ExitStack() as held:
        ranks.on_first(lambda: held.enter_context(claim(folder)))
        pending = ranks.on_first(lambda: _start(data, folder, job, pieces, force=force))
        in_use = ranks.on_first(lambda: shards_in_use(folder))
        own = pending[ranks.rank :: ranks.size]
        with meter("Labelling", sum(len(pieces[number]) for number in own)) as progress:
            for number in own:
                write_piece(data, pieces[number], _metered(rewrite, progress), folder, number, in_use).write(folder)
        ranks.gather(None)  # wait for every rank's receipts
        return ranks.on_first(lambda: _finish(folder, len(pieces), manifest))


def _metered(rewrite: Rewrite, progress: Meter) -> Rewrite:
    def counting(indices: Sequence[int], counts: LabelCounts) -> Iterator[Sample]:
        for sample in rewrite(indices, counts):
            yield sample
            progress.advance()

    return counting


def _start(data: Dataset, folder: Location, job: Job, pieces: list[range], *, force: bool) -> list[int]:
    """The pieces that are still to write. Finished data in the folder stays as it is."""
    refuse_reviewed(folder)
    marker = folder / UNFINISHED / JOB
    earlier = read_artefact(marker, "job") if marker.is_file() else {}
    has_same_size = earlier.pop("images", len(data)) == len(data)
    done: list[int] = []
    is_resumed = False
    if earlier | {"data": job["data"]} == job:
        clean = [receipt for receipt in read_receipts(folder, len(pieces)) if not receipt.counts.bad_images]
        done = [own.number for own in clean if earlier == job or own.source == piece_digest(data, pieces[own.number])]
        # Mending some images leaves most pieces as they were, and other data does not.
        is_resumed = 2 * len(done) >= len(clean) if clean else has_same_size
    if is_resumed:
        note(f"Resuming {folder}: {len(done)} of {len(pieces)} shards are done.")
    elif earlier and not force:
        mend = f"Run that job again, choose another {option('output')}, or pass {option('force', True)} to drop it."
        raise SlipError(f"{folder} holds an unfinished job with other data, thresholds or model. {mend}")
    elif not earlier:
        check_output(folder, [], force=force)
    # Stale receipts go first, so that they never vouch for this job.
    kept = {JOB, *(receipt_path(folder, number).name for number in done)}
    for name in file_sizes(folder / UNFINISHED).keys() - kept:
        (folder / UNFINISHED / name).unlink(missing_ok=True)
    write_artefact(marker, "job", job | {"images": len(data)})
    return sorted(set(range(len(pieces))) - set(done))


def _finish(folder: Location, pieces: int, manifest: Manifest) -> LabelCounts:
    """While images are left out, the receipts stay, so that the same command can add those once they are mended."""
    receipts, counts = read_receipts(folder, pieces), LabelCounts()
    if len(receipts) < pieces:
        mend = f"Give {option('output')} a folder that all ranks share, or an address in object storage."
        raise SlipError(f"{folder} lacks {pieces - len(receipts)} of the shards that were written. {mend}")
    for receipt in receipts:
        counts.update(receipt.counts)
    manifest.shards = [receipt.shard for receipt in receipts if receipt.shard]
    if counts.bad_images and not manifest.shards:
        raise SlipError(f"None of the images can be read. {next(iter(counts.bad_images.values()))}")
    if isinstance(folder, Path):
        _take_first_names(folder, receipts)
    manifest.write(folder)
    remove_unlisted(folder, manifest.shards)
    if not counts.bad_images:
        remove(folder / UNFINISHED)
    return counts


def _take_first_names(folder: Path, receipts: list[Receipt]) -> None:
    """Now that all new shards exist, they replace the old ones. A store cannot rename, so there they keep theirs."""
    for receipt in receipts:
        if receipt.shard and receipt.shard.name != (name := shard_name(receipt.number)):
            remove(folder / MANIFEST)
            (folder / receipt.shard.name).replace(folder / name)
            receipt.shard.name = name
            receipt.write(folder)
