#!/usr/bin/env bash
# Oriented ships on HRSC2016, written to runs/hrsc.
# Usage: run.sh HRSC_FOLDER
# Run it again after an interruption: finished stages are skipped, and the unfinished one resumes.
set -euo pipefail
hrsc=${1:?usage: run.sh HRSC_FOLDER}
recipes=$(dirname "$0")
out=runs/hrsc
command -v slip >/dev/null || PATH=$recipes/../../.venv/bin:$PATH

for split in train val; do
    [ -e $out/data/$split ] || slip data pack "$hrsc" --split $split -o $out/data/$split
done

grep -qs '"finished": true' $out/detector/run.json ||
    torchrun --standalone --nproc-per-node "${RANKS:-2}" -m slipcli train "$recipes/detector.yaml" -o $out/detector
slip eval detection --model $out/detector --data $out/data/val
