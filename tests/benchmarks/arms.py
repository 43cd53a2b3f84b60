"""Comparing the arms of a study over seeds. Each run has one core, and a finished run is not repeated."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean

from slipcli.files import read_json, write_json

STUDIES = Path("runs/studies")


def compare(study, arms, seeds):
    """An arm takes a folder and a seed, and returns named figures."""
    os.environ |= {"OMP_NUM_THREADS": "1", "SLIP_ENGINE": "pytorch"}  # each model is used once, too briefly to compile
    with ProcessPoolExecutor(len(os.sched_getaffinity(0)), mp_context=multiprocessing.get_context("spawn")) as pool:
        runs = {
            name: [pool.submit(_figures, arm, STUDIES / study / f"{name} {seed}", seed) for seed in range(seeds)]
            for name, arm in arms.items()
        }
        print(f"{study}: the mean of {seeds} runs (lowest to highest)")
        for name, own in runs.items():
            results = [run.result() for run in own]
            columns = {figure: [100 * result[figure] for result in results] for figure in results[0]}
            cells = [
                f"{figure} {fmean(all_):.1f} ({min(all_):.1f} to {max(all_):.1f})" for figure, all_ in columns.items()
            ]
            print(f"  {name}: {', '.join(cells)}", flush=True)


def _figures(arm, folder, seed):
    if not (folder / "figures.json").exists():
        write_json(folder / "figures.json", arm(folder, seed))
    return read_json(folder / "figures.json")
