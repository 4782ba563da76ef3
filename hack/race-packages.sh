#!/usr/bin/env bash
# Prints the packages that make test-race covers: the gateway, the store and the manager's services.
# It leaves out those whose tests import k8s.io/apiserver or controller-runtime, which take many minutes to compile with -race.
set -euo pipefail
cd "$(dirname "$0")/.."

go list -test -f '{{.ImportPath}} {{join .Deps " "}}' ./internal/... | awk '
  $1 !~ /\/internal\/(gateway|uplink|inflight|store|manager)[.\/]/ { next }
  / (k8s\.io\/apiserver|sigs\.k8s\.io\/controller-runtime)/ { next }
  sub(/\.test$/, "", $1) { print $1 }'
