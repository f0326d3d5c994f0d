export CGO_ENABLED := 0
# This cache finds results by a file's contents but keeps its path, so two checkouts cannot share one.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.cache/golangci-lint

SERVICES := $(wildcard scripts/services/*.sh)
CONFIG   ?= configs/demo.yaml
SEED     ?= 1

.PHONY: build run test test-all services race lint soak fuzz bench referee generate dist clean

build: ## the balancer and every provider, into bin/
	go build -o bin/ ./cmd/...

run: ## the service on a new evening of the demo farm; compiles no cloud SDK
	go build -o bin/ ./cmd/balancer ./cmd/balancer-provider-local
	$(if $(filter configs/demo.yaml,$(CONFIG)),rm -rf .run/demo .run/demo.db* .run/instances)
	bin/balancer run -c $(CONFIG)

test: ## needs only Go, and names what it skips
	scripts/test.sh ./...

test-all: services ## with the real services; skips nothing
	BALANCER_TEST_ALL=1 scripts/test.sh ./...

services:
	set -e; for script in $(SERVICES); do $$script; done

race: ## the race detector, over the packages that run goroutines of their own; needs a C compiler
	CGO_ENABLED=1 go test -race -timeout 30m ./balancer/engine ./internal/service ./internal/web/... ./plugins/host ./store/sqlite -skip Budget

lint: ## needs golangci-lint, ruff and mypy
	go vet ./...
	golangci-lint run --timeout 30m ./...
	ruff check
	ruff format --check
	mypy

soak: ## 20,000 worlds of the fault simulation; SEED picks the first
	GOGC=800 go test ./balancer/engine -run UnderFaults -timeout 0 -worlds 20000 -seed $(or $(SEED),$(shell date +%s))

fuzz: ## each fuzz test in turn
	scripts/fuzz.sh

bench: ## the speed targets
	go test ./bench ./balancer/plan -p 1 -run '^$$' -bench . -benchtime 10x -timeout 30m

referee: ## a studio's whole bill against models of other autoscalers; SEED picks the week
	go build -o bin/ ./bench/lockstep
	go run ./bench/hybrid -driver bin/lockstep -seed $(SEED)

generate: ## the JSON Schema and the OpenAPI file
	go generate ./internal/packagingtest
	go test ./internal/web -run OpenAPI -update

dist: ## archives and packages, into dist/
	scripts/dist.sh

clean:
	rm -rf bin dist .run .cache
