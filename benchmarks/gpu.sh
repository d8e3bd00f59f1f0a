#!/bin/sh
# Everything that needs a CUDA GPU, the most wanted first. Finished cases are kept, so it can be run again.
# Usage: benchmarks/gpu.sh LEVIN_FOLDER [RESULTS_FOLDER]
set -eu
results=${2:-gpu_results}
python -m unblur bench "$1" --quick --device cuda -m debid-paper,selfdeblur -o "$results"
python -m unblur bench "$1" --device cuda -m debid-paper,selfdeblur -o "$results"
python -m pytest -k cuda
python -m unblur bench "$1" --quick --device cuda -m ensemble,debid -o "$results"
python "$(dirname "$0")/speed.py" --device cuda --routes api --json "$results/speed.json"
