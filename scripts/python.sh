#!/usr/bin/env bash
# Makes .tools/python: a virtual environment with the Python client, editable,
# and the versions in its requirements.lock. It does nothing if that is current.
set -euo pipefail
cd "$(dirname "$0")/.."
client=clients/python
venv=$PWD/.tools/python

wanted=$(cat "$client/requirements.lock" "$client/pyproject.toml" - <<<"$venv" | sha256sum)
if [[ -x $venv/bin/python && $(cat "$venv/made-from" 2>/dev/null) == "$wanted" ]]; then
	exit 0
fi

usable() { python3 -c 'import ensurepip, sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; }
if ! usable && command -v apt-get >/dev/null; then
	as_root=()
	((EUID == 0)) || as_root=(sudo)
	echo "Installing python3-venv" >&2
	"${as_root[@]}" apt-get update -qq
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends python3-venv >/dev/null
fi
if ! usable; then
	echo "Install Python 3.11 or later with its venv module, and run make again." >&2
	exit 1
fi

echo "Installing the Python client and its tools into .tools/python" >&2
python3 -m venv --clear "$venv"
install=("$venv/bin/python" -m pip install --quiet --disable-pip-version-check --no-deps --no-compile)
"${install[@]}" --requirement "$client/requirements.lock"
"${install[@]}" --no-build-isolation --editable "$client"
echo "$wanted" >"$venv/made-from"
