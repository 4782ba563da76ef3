#!/usr/bin/env bash
# Fails if `make generate` or `go mod tidy` would change anything. It compares
# files and not commits, so it also works on a tree with uncommitted changes.
set -euo pipefail
cd "$(dirname "$0")/.."

checksums() { find . -type f ! -path './.*' ! -path './bin/*' ! -path './dist/*' -exec cksum {} + | sort -k 3; }

before=$(checksums)
make --no-print-directory generate
if ! diff <(echo "$before") <(checksums); then
  echo "The generated files above were out of date. They are current now; commit them." >&2
  exit 1
fi

if ! go mod tidy -diff; then
  echo "go.mod or go.sum is out of date. Run: go mod tidy" >&2
  exit 1
fi
