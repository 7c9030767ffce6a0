# Shared by the check-* scripts: a scratch directory, and empty venvs outside the checkout.
set -euo pipefail
checkout=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
python=$checkout/.venv/bin/python
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PIP_DISABLE_PIP_VERSION_CHECK=1

# Sets $wheel. It is built as a release is, from the source archive.
build_wheel() {
    "$python" -m build --outdir "$scratch/dist" "$checkout" >/dev/null
    wheel=$(echo "$scratch"/dist/*.whl)
}

# side_venv NAME CONSTRAINTS REQUIREMENT...
side_venv() {
    echo "== Installing into an empty venv: ${*:3}"
    "$python" -m venv "$scratch/$1"
    "$scratch/$1/bin/pip" install -qq --no-compile --constraint "$checkout/$2" "${@:3}"
}
