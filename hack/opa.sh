#!/usr/bin/env bash
# Prints where the OPA server is, and first fetches it into the user's cache if need be.
# Only the benchmark needs it.
set -euo pipefail
cd "$(dirname "$0")/.."

prefix=${XDG_CACHE_HOME:-$HOME/.cache}/writ/opa
if [[ ! -x $prefix/bin/opa ]]; then
  echo "Fetching OPA into $prefix" >&2
  rm -rf "$prefix"
  if ! command -v micromamba >/dev/null ||
    ! micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge opa >&2; then
    module=github.com/open-policy-agent/opa
    CGO_ENABLED=0 GOBIN=$prefix/bin go install "$module@$(go list -m -f '{{.Version}}' "$module")" >&2
  fi
fi
echo "$prefix/bin/opa"
