#!/usr/bin/env bash
# The whole pipeline on SIMD, written to runs/simd.
# Usage: run.sh SIMD_FOLDER [NWPU_FOLDER]
# Run it again after an interruption: finished stages are skipped, and the unfinished one resumes.
set -euo pipefail
simd=${1:?usage: run.sh SIMD_FOLDER [NWPU_FOLDER]}
nwpu=${2:-}
recipes=$(dirname "$0")
out=runs/simd
command -v slip >/dev/null || PATH=$recipes/../../.venv/bin:$PATH
finished() { grep -qs '"finished": true' "$1/run.json"; }
train() { finished "$2" || torchrun --standalone --nproc-per-node "${RANKS:-2}" -m slipcli train "$recipes/$1" -o "$2"; }

for split in train calibration val; do
    [ -e $out/data/$split ] || slip data pack "$simd" --split $split --map simd -o $out/data/$split
done

finished $out/teacher || slip teacher tune "$recipes/teacher.yaml" -o $out/teacher
slip teacher eval --teacher $out/teacher --data $out/data/val

[ -e $out/thresholds.json ] ||
    slip care calibrate --teacher $out/teacher --data $out/data/calibration -o $out/thresholds.json

if [ -n "$nwpu" ] && [ ! -e $out/data/nwpu-labelled/manifest.json ]; then
    [ -e $out/data/nwpu ] || slip data pack "$nwpu/train.json" --map nwpu -o $out/data/nwpu
    slip care label $out/data/nwpu --teacher $out/teacher --thresholds $out/thresholds.json -o $out/data/nwpu-labelled
fi

train detector.yaml $out/large
train small.yaml $out/detector
slip eval atomic --model $out/detector --data $out/data/val
