#!/bin/sh
# Everything that needs a CUDA GPU, in one go. Finished cases are kept, so it can be run again.
# Usage: benchmarks/gpu.sh LEVIN_FOLDER [RESULTS_FOLDER]
set -eu
results=${2:-gpu_results}
python -m pytest -k cuda
python -m unblur bench "$1" --quick --device cuda -m debid,debid-paper -o "$results"
python "$(dirname "$0")/speed.py" --device cuda --routes api --json "$results/speed.json"
