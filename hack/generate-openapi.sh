#!/usr/bin/env bash
# Regenerates the OpenAPI description of the ledger API from its Go types.
set -euo pipefail
cd "$(dirname "$0")/.."

# The library's own types, which ours and the server's routes refer to.
upstream=(k8s.io/apimachinery/pkg/{apis/meta/v1,runtime,version})

# The report lists breaches of conventions for merging lists, and these kinds are never merged.
go tool openapi-gen \
  --output-dir internal/manager/apiserver \
  --output-pkg github.com/writ-dev/writ/internal/manager/apiserver \
  --output-file zz_generated.openapi.go \
  --output-model-name-file zz_generated.model_name.go \
  --report-filename /dev/null \
  "${upstream[@]/#/--readonly-pkg=}" \
  ./api/ledger/v1alpha1 "${upstream[@]}"
