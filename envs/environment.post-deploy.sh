#!/usr/bin/env bash
# Snakemake runs this after it has made the environment for --sdm conda. The workflow sets EMUPOST_CHECKOUT.
set -euo pipefail
cd "$EMUPOST_CHECKOUT"
uv pip install --quiet --compile-bytecode --python "$CONDA_PREFIX/bin/python" \
    --constraint envs/constraints.txt --editable ".[21cm]"
