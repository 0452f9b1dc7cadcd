#!/usr/bin/env bash
# Records the epoch that "labctl serve --replay sample" shows. Build labctl again afterwards.
#
#   scripts/record-sample.sh bin/labctl -f range.yaml   # on a range that is up
#   scripts/record-sample.sh bin/labctl --quick         # in the quick mode
set -euo pipefail
labctl=$1
shift
sample=$(dirname "$0")/../internal/app/sample
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"$labctl" run --scenario supplier-smear --defender passive --reruns 0 --out "$scratch/run" "$@"
"$labctl" ledger key >"$scratch/run/controller.pub"
"$labctl" run --replay "$scratch/run" --defender passive --out "$scratch/check"
chmod -R u=rwX,go=rX "$scratch/run"
rm -rf "$sample"
mv "$scratch/run" "$sample"
