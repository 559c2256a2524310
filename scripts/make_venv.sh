#!/bin/sh
# Builds .venv from setup.cfg and constraints.txt. Set PYTHON to choose the interpreter.
set -eu

fail() {
    echo "error: $*" >&2
    exit 2
}

supported() {
    "$1" -c 'import sys; sys.exit(sys.version_info[:2] not in [(3, 10), (3, 11)])' 2>/dev/null
}

[ "$(uname -sm)" = "Linux x86_64" ] ||
    fail "Reverb is built for Linux x86-64 only, and this is $(uname -sm). Use such a machine, container or WSL 2."

python=
if [ -n "${PYTHON:-}" ]; then
    supported "$PYTHON" || fail "PYTHON=$PYTHON is not Python 3.11 or 3.10, the versions that Reverb and ALE share."
    python=$PYTHON
else
    for candidate in python3.11 python3.10 python3 python; do
        if supported "$candidate"; then
            python=$(command -v "$candidate")
            break
        fi
    done
fi

if [ -e .venv/bin/python ] && ! supported .venv/bin/python; then
    fail ".venv holds a Python other than 3.11 or 3.10. Remove or rename it, then try again."
fi

if command -v uv >/dev/null; then
    # With no suitable interpreter at hand, uv fetches one.
    [ -e .venv/bin/python ] || uv venv --seed --python "${python:-3.11}" .venv
    uv pip install --python .venv/bin/python --constraint constraints.txt --editable '.[dev,mujoco,ray]'
else
    if ! .venv/bin/python -m pip --version >/dev/null 2>&1; then
        [ -n "$python" ] ||
            fail "Python 3.11 or 3.10 is needed and neither is on PATH. Install one, or install uv, which fetches it, or set PYTHON=/path/to/python3.11."
        "$python" -m venv .venv ||
            fail "$python cannot make a virtual environment. On Debian and Ubuntu, install its python3-venv package."
    fi
    .venv/bin/python -m pip install --constraint constraints.txt --editable '.[dev,mujoco,ray]'
fi
