#!/bin/sh
# Runs the install check, and then the quick tests, with the lowest versions that setup.cfg allows.
# Of each requirement it takes the oldest release that has a wheel for the Python of VENV.
set -eu

cd "$(dirname "$0")/.."
python=$(cd "${VENV:-.venv}" && pwd)/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# pip cannot choose the lowest versions.
"$python" -m pip install --quiet --target "$scratch/uv" uv
PATH="$scratch/uv/bin:$PATH"

lowest() {
    # The old Gym, which TF-Agents needs, has no wheel at all.
    echo "impala-acer-rnd[$1] @ ." |
        uv pip compile --quiet - --python "$python" --resolution lowest-direct --no-annotate --no-header \
            --only-binary :all: --no-binary gym --no-binary impala-acer-rnd --no-emit-package impala-acer-rnd
}

lowest "" >"$scratch/lowest.txt"
CONSTRAINTS="$scratch/lowest.txt" sh scripts/check_install.sh

# An old release may also train, and give a wrong number or message. Only the tests show that.
lowest envpool,minigrid,mujoco,onnx,ray,tflite >"$scratch/lowest.txt"
uv venv --quiet --python "$python" "$scratch/venv"
# In two steps, as in make_venv.sh.
for extras in dev,envpool,mujoco,onnx,ray,tflite minigrid; do
    uv pip install --quiet --python "$scratch/venv/bin/python" --constraint "$scratch/lowest.txt" --editable ".[$extras]"
done
"$scratch/venv/bin/python" -m pytest --numprocesses=2 --dist=loadgroup -m 'not slow'
