#!/usr/bin/env bash
# A detector and a teacher that read aircraft by their parts, written to runs/aircraft.
# Usage: run.sh AIRCRAFT_FOLDER
# Run it again after an interruption: finished stages are skipped, and the unfinished one resumes.
set -euo pipefail
aircraft=${1:?usage: run.sh AIRCRAFT_FOLDER}
recipes=$(dirname "$0")
out=runs/aircraft
command -v slip >/dev/null || PATH=$recipes/../../.venv/bin:$PATH
finished() { grep -qs '"finished": true' "$1/run.json"; }
train() { finished $out/$1 || torchrun --standalone --nproc-per-node "${RANKS:-2}" -m slipcli train "$recipes/$1.yaml" -o $out/$1; }

[ -e $out/data/real ] || slip data pack "$aircraft/aircraft.json" -o $out/data/real
[ -e $out/data/rendered ] || slip data render --count 8000 -o $out/data/rendered

train parts
train detector

[ -e $out/backbone.safetensors ] || slip model export-backbone $out/parts -o $out/backbone.safetensors
finished $out/teacher || slip teacher tune "$recipes/teacher.yaml" -o $out/teacher
