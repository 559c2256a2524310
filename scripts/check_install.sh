#!/bin/sh
# Installs the project in a new environment outside the checkout, then trains and films a policy there.
# It builds and installs a wheel, unless it is given something else to install, such as git+file://$PWD.
# pip chooses the versions, as it does for a user, unless CONSTRAINTS names a file of pins.
set -eu

checkout=$(cd "$(dirname "$0")/.." && pwd)
python=$(cd "$checkout" && cd "${VENV:-.venv}" && pwd)/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
unset PYTHONPATH PYTHONDONTWRITEBYTECODE

if [ $# -eq 0 ]; then
    # Through a source distribution, so that nothing left in the checkout's build/ gets into the wheel.
    "$python" -m build --outdir dist "$checkout" >build.log 2>&1 || { cat build.log; exit 1; }
    set -- dist/*.whl
fi
"$python" -m venv venv
venv/bin/python -m pip install --quiet --no-compile --constraint "${CONSTRAINTS:-/dev/null}" "$@"
venv/bin/python -m pip check
venv/bin/python --version
venv/bin/python -m pip freeze --all | xargs

venv/bin/python -m launchers.impala --flagfile=atari.flags --batch_size=4 --total_frames=1000 --run_dir=run
venv/bin/python -m launchers.evaluate --run_dir=run --episodes=2 --max_episode_frames=200 --video
test -s run/evaluation.mp4
grep -q human_normalised run/evaluation.json
venv/bin/python -m launchers.report --runs=run
test -s run/report/report.html
venv/bin/tensorboard --inspect --logdir=run >tags.log 2>&1 || { cat tags.log; exit 1; }
grep -q frames_per_second tags.log

for algorithm in acer rnd; do
    venv/bin/python -m "launchers.$algorithm" --flagfile=cartpole.flags --total_frames=2000 --run_dir="$algorithm"
    test -s "$algorithm/export/saved_model.pb"
done

if venv/bin/python -m launchers.acer --flagfile=mujoco.flags 2>error.log; then
    echo "error: mujoco.flags ran without the mujoco extra." >&2
    exit 1
fi
grep "pip install .*mujoco" error.log
