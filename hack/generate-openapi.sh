#!/usr/bin/env bash
# Regenerates the OpenAPI description of the ledger API from its Go types.
set -euo pipefail
cd "$(dirname "$0")/.."

# The report lists breaches of conventions for merging lists, and these kinds are never merged.
go tool openapi-gen \
  --output-dir internal/apiserver \
  --output-pkg github.com/writ-dev/writ/internal/apiserver \
  --output-file zz_generated.openapi.go \
  --output-model-name-file zz_generated.model_name.go \
  --report-filename /dev/null \
  ./api/ledger/v1alpha1
