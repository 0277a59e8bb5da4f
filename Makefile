VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
# ./... stops at a module's edge, so both modules are named.
PACKAGES := ./... ./test/...
# GOWORK=off builds the product as `go install` does.
BUILD := GOWORK=off go build -ldflags '-X github.com/threadkeep/threadkeep/pkg/version.release=$(VERSION)'
# Prints the path of a program, installing it from conda-forge if need be.
TOOL := go run ./test/tool

# Property tests repeat themselves; RAPID_SEED=0 draws a new seed.
export RAPID_SEED ?= 1

.PHONY: help run build test lint eval bench faults

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-8s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Start everything on this machine; ARGS='--dir D --addr HOST:PORT'
	@exec bin/threadkeep dev $(ARGS)

build: ## Build bin/threadkeep
	$(BUILD) -o bin/threadkeep ./cmd/threadkeep

test: export THREADKEEP_BINARY := $(CURDIR)/bin/threadkeep-race
test: ## Run every test with the race detector
	$(BUILD) -race -o '$(THREADKEEP_BINARY)' ./cmd/threadkeep
	go test -race -timeout 20m $(PACKAGES)

lint: ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "Run gofmt -w on:" $$unformatted; exit 1; }
	go vet $(PACKAGES)
	linter=$$($(TOOL) golangci-lint) && "$$linter" run $(PACKAGES)

eval: ## Measure recall; see docs/search.md for ARGS
	go run ./test/eval $(ARGS)

bench: ## Measure speed; see docs/performance.md for ARGS
	go run ./test/bench $(ARGS)
