VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
BUILD := go build -ldflags '-X github.com/threadkeep/threadkeep/internal/version.release=$(VERSION)'
# Many tests wait for a lease or a server, so more of them than cores run at once. `make lint` does the vetting.
# Collecting garbage is slow under the race detector.
TEST := GOGC=300 go test -race -vet=off -count 1 -parallel 4 -timeout 30m
# Prints the path of a program, installing it from conda-forge if need be.
TOOL := go run ./test/tool

# Property tests repeat themselves; RAPID_SEED=0 draws a new seed.
export RAPID_SEED ?= 1

.PHONY: help run build test test-split test-pooled test-citus lint lint-scripts lint-alerts sdk-types eval bench faults fuzz-api dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

run: build ## Start everything on this machine; ARGS='--dir D --addr HOST:PORT'
	@exec bin/threadkeep dev $(ARGS)

build: ## Build bin/threadkeep
	@echo Building bin/threadkeep.
	@$(BUILD) -o bin/threadkeep ./cmd/threadkeep

test test-split: export THREADKEEP_BINARY := $(CURDIR)/bin/threadkeep-test
test: ## Run every test with the race detector
	$(BUILD) $(SERVER_FLAGS) -o '$(THREADKEEP_BINARY)' ./cmd/threadkeep
	$(TEST) ./...
	$(TEST) -tags eval -run Cached ./services/memory/data/embedding

test-split: ## Run the end-to-end tests on four roles behind nginx
	$(BUILD) $(SERVER_FLAGS) -o '$(THREADKEEP_BINARY)' ./cmd/threadkeep
	TEST_SHAPE=split $(TEST) ./test/e2e

test-pooled: ## Run the end-to-end tests through PgBouncer in both modes
	TEST_POOLER=transaction $(TEST) ./test/e2e
	TEST_POOLER=session $(TEST) ./test/e2e

test-citus: ## Run the index's tests and the end-to-end tests on Citus; see docs/development.md
	$(TEST) -p 1 -tags citus ./services/memory/data/pgvector ./test/e2e

# The linter caches findings by path, and would report those of another checkout.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/golangci-lint-cache
lint: lint-scripts ## Run gofmt, go vet, golangci-lint and lint-scripts
	@unformatted=$$(gofmt -l .) && test -z "$$unformatted" || { echo "Run gofmt -w on:" $$unformatted; exit 1; }
	go vet ./...
	linter=$$($(TOOL) golangci-lint) && "$$linter" run ./...

lint-scripts: ## Run ruff and mypy on the Python, and eslint and tsc on the TypeScript and JavaScript
	python=$$($(TOOL) python) && "$$python" -m ruff check --no-cache test/clients sdk && "$$python" -m ruff format --no-cache --check test/clients sdk \
		&& "$$python" -m mypy --strict --cache-dir bin/mypy sdk/python/src sdk/generate.py
	node=$$($(TOOL) node) && "$$node" node_modules/.bin/eslint test/clients sdk services/console/static \
		&& for project in test/clients sdk/typescript sdk/typescript/test services/console; do "$$node" node_modules/.bin/tsc --noEmit --project $$project || exit; done

sdk-types: ## Regenerate the SDKs' types and methods from the OpenAPI document
	go run ./cmd/threadkeep openapi | "$$($(TOOL) python)" sdk/generate.py "$$($(TOOL) node)" sdk

lint-alerts: ## Check and test the alert rules; needs promtool
	promtool check rules deploy/monitoring/alerts.yml
	promtool test rules deploy/monitoring/alerts_test.yml

eval: ## Measure recall: DATA=<folder>; see docs/search.md for ARGS
	go run ./test/eval $(if $(DATA),-data "$(DATA)") $(ARGS)

bench: ## Measure speed; see docs/performance.md for ARGS
	go run ./test/bench $(ARGS)

faults: build ## Run every fault under 100,000 writes; ARGS='-seed 7 -only worker'
	cd test/faults && THREADKEEP_BINARY='$(CURDIR)/bin/threadkeep' go test -v -count 1 -timeout 1h -run TestFaults -full $(ARGS)

fuzz-api: build ## Run Schemathesis against /openapi.json; needs Python 3
	test/schemathesis/run $(ARGS)

DIST := threadkeep-$(VERSION)-$(shell go env GOOS)-$(shell go env GOARCH)

# The source goes in too: the docs name its files, and compose builds from it.
dist: ## Build a release archive and its checksum in dist/
	rm -rf dist/$(DIST)
	$(BUILD) -trimpath -o dist/$(DIST)/threadkeep ./cmd/threadkeep
	git archive HEAD | tar -x -C dist/$(DIST)
	tar -C dist -czf dist/$(DIST).tar.gz $(DIST)
	rm -r dist/$(DIST)
	cd dist && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(DIST).tar.gz | tee $(DIST).tar.gz.sha256
