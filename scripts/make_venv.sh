#!/bin/sh
# Builds a virtual environment from setup.cfg and constraints/. VENV names its folder, and PYTHON its
# interpreter, which decides the stack. One of another version is put aside, and comes back when it is chosen.
set -eu

venv=${VENV:-.venv}

fail() {
    echo "error: $*" >&2
    exit 2
}

version() {
    "$1" -c 'import sys; print("%d.%d" % sys.version_info[:2])' 2>/dev/null || true
}

# Python 3.10 can have only the older stack, since the Keras 3 that we need does not run on it.
oldest=11
[ "$(uname -sm)" != "Linux x86_64" ] || oldest=10
range="Python 3.$oldest to 3.13"

supported() {
    version "$1" | grep -qx "3\.1[${oldest#1}-3]"
}

python=
if [ -n "${PYTHON:-}" ]; then
    supported "$PYTHON" || fail "PYTHON=$PYTHON is not $range. Give the name or path of one."
    python=$PYTHON
    held=$(version "$venv/bin/python") wanted=$(version "$python")
    if [ -n "$held" ] && [ "$held" != "$wanted" ]; then
        [ ! -e "$venv-$held" ] || fail "$venv holds Python $held, and $venv-$held is in the way. Remove one."
        # PYTHON may be a name that the environment which is about to move has put on PATH.
        python=$("$python" -c 'import os, sys; print(os.path.realpath(sys.executable))')
        echo "$venv held Python $held. It is kept as $venv-$held, until PYTHON chooses it again."
        mv "$venv" "$venv-$held"
    fi
    [ -e "$venv" ] || [ ! -e "$venv-$wanted" ] || mv "$venv-$wanted" "$venv"
else
    # Those with Reverb and TF-Agents come first.
    for candidate in python3.11 python3.10 python3.13 python3.12 python3 python; do
        if supported "$candidate"; then
            python=$(command -v "$candidate")
            break
        fi
    done
fi

if [ -e "$venv/bin/python" ] && ! supported "$venv/bin/python"; then
    fail "$venv does not hold $range. Remove or rename it, then try again."
fi
if [ -e "$venv/.installed" ] && [ -z "$(find setup.cfg constraints -newer "$venv/.installed")" ]; then
    exit 0
fi

if command -v uv >/dev/null; then
    # With no suitable interpreter at hand, uv fetches one.
    [ -e "$venv/bin/python" ] || uv venv --seed --python "${python:-3.11}" "$venv"
    set -- uv pip install --python "$venv/bin/python"
else
    if ! "$venv/bin/python" -m pip --version >/dev/null 2>&1; then
        [ -n "$python" ] ||
            fail "$range is needed and none is on PATH. Install one, or install uv, which fetches it, or set PYTHON=/path/to/python."
        "$python" -m venv "$venv" ||
            fail "$python cannot make a virtual environment. On Debian and Ubuntu, install its python3-venv package."
    fi
    set -- "$venv/bin/python" -m pip install
fi

case "$(version "$venv/bin/python") $(uname -sm)" in
3.1[01]\ Linux\ x86_64) cat constraints/keras2.txt ;;
3.1[23]\ *) cat constraints/keras3.txt ;;
esac >"$venv/constraints.txt"
"$@" --constraint "$venv/constraints.txt" --editable '.[dev,envpool,mujoco,onnx,ray,tflite]'
# MiniGrid's pygame-ce and TF-Agents' pygame have the same files, which uv would mix if it wrote both at once.
"$@" --constraint "$venv/constraints.txt" --editable '.[minigrid]'
touch "$venv/.installed"
