#!/usr/bin/env bash
# Lints and type-checks the browser files that begin with "// @ts-check". Every new one must.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=.tools/web
packages=(oxlint@1.100.0 typescript@5.9.3)

if [[ $(cat "$tools/made-from" 2>/dev/null) != "${packages[*]}" ]]; then
	echo "Installing ${packages[*]} into $tools" >&2
	mkdir -p "$tools"
	npm install --silent --no-audit --no-fund --prefix "$tools" "${packages[@]}"
	echo "${packages[*]}" >"$tools/made-from"
fi
mapfile -t files < <(grep -rlx --include '*.js' '// @ts-check' internal scorer)
"$tools/node_modules/.bin/oxlint" --deny-warnings "${files[@]}"
"$tools/node_modules/.bin/tsc" --noEmit --allowJs --strict --target es2024 --module es2022 "${files[@]}"
