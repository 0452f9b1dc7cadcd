#!/usr/bin/env bash
# Lints and type-checks the browser files that begin with "// @ts-check". Every new one must.
set -euo pipefail
cd "$(dirname "$0")/.."
tools=.tools/web
packages=(oxlint@1.100.0 typescript@5.9.3)
# The declarations of the libraries in internal/console/libraries.go. noVNC ships none, and the newest of others are for 1.6.
packages+=(@xterm/xterm@6.0.0 @xterm/addon-fit@0.11.0 @types/novnc__novnc@1.6.0)

if [[ $(cat "$tools/made-from" 2>/dev/null) != "${packages[*]}" ]]; then
	echo "Installing ${packages[*]} into $tools" >&2
	mkdir -p "$tools"
	npm install --silent --no-audit --no-fund --prefix "$tools" "${packages[@]}"
	echo "${packages[*]}" >"$tools/made-from"
fi
mapfile -t files < <(grep -rlx --include '*.js' '// @ts-check' internal scorer)
"$tools/node_modules/.bin/oxlint" --deny-warnings "${files[@]}"
cat >"$tools/tsconfig.json" <<END
{
  "compilerOptions": {
    "noEmit": true, "allowJs": true, "strict": true, "target": "es2024", "module": "es2022",
    "moduleResolution": "bundler", "paths": {"@xterm/*": ["./node_modules/@xterm/*"]}
  },
  "files": [$(printf '"../../%s",' "${files[@]}")]
}
END
"$tools/node_modules/.bin/tsc" --project "$tools"
