SHELL := bash
.DEFAULT_GOAL := help

# Go compiles everything again for each set of flags, so all targets share one.
export CGO_ENABLED := 0

.PHONY: help demo dev drill gitops build test test-unit test-integration test-race generate lint verify

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-18s%s\n", $$1, $$2 }' $(MAKEFILE_LIST)

demo: bin/demo ## Govern a refund on a local control plane, step by step (no Docker, root or cluster)
	@bin/demo

dev: bin/demo ## Start the same set-up and leave it running, with an approval to try
	@bin/demo -dev

drill: ## Refund under seeded faults, then compare the books: make drill SEED=7 EFFECTS=10000 FAULTS=200 DATABASE=postgresql
	@hack/build.sh ./test/drill
	@bin/drill -seed $(or $(SEED),1) -effects $(or $(EFFECTS),300) -faults $(or $(FAULTS),24) -database $(or $(DATABASE),sqlite)

gitops: ## Promote and roll back through real Argo CD and git, step by step (Linux)
	@hack/build.sh ./test/gitops
	@bin/gitops

build: ## Build the manager, the gateway and the kubectl plugin into bin/
	@hack/build.sh

# Go knows when a program is out of date; make does not.
.PHONY: bin/demo
bin/demo:
	@hack/build.sh ./test/demo

test: test-unit test-integration ## Run the unit and integration tests

test-unit: build ## Run the tests of each package
	assets=$$(hack/tools.sh control-plane) && postgresql=$$(hack/tools.sh postgresql) && \
		KUBEBUILDER_ASSETS=$$assets WRIT_POSTGRES_BIN=$$postgresql go test -timeout 30m $$(go list ./... | grep -v '/writ/test/')

# These run other programs, whose changes Go's test cache cannot see.
test-integration: build ## Run the real programs together against a real API server
	go test -timeout 30m -count 1 ./test/...

test-race: ## Run the gateway's concurrent packages under the race detector (needs a C compiler)
	CGO_ENABLED=1 go test -race -timeout 30m ./internal/gateway/... ./internal/upstream/... ./internal/uplink/...

generate: ## Regenerate deep copies, CRDs, RBAC, webhook configurations and OpenAPI
	generator=$$(hack/tools.sh controller-gen) && \
		for script in hack/generate*.sh; do PATH="$$(dirname "$$generator"):$$PATH" "$$script" || exit; done

lint: ## Run go vet and golangci-lint
	go vet ./...
	linter=$$(hack/tools.sh golangci-lint) && "$$linter" run ./...

verify: ## Check that generated files, go.mod and go.sum are current
	hack/verify.sh
