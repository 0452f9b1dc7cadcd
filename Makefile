export PATH := $(CURDIR)/.tools/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
BUILD = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X main.version=$(VERSION)'
ARCHIVE = labctl-$(VERSION)-linux-$(shell go env GOARCH)
SLOW_PACKAGES = ./internal/telemetry/detect ./images ./internal/local/node ./detections/sigma
DRILLS = '^Test(KilledAtEveryCall|RandomFaults|TimeAndCallsScale)$$'
PYTHON = $(CURDIR)/.tools/python/bin/python

.PHONY: build demo docs lint lint-python test test-python sweep test-live bench soak faults dist

# bin/labctl
build:
	$(BUILD) -o bin/ ./cmd/...

# The whole loop on real VMs. DEMO_FLAGS=--keep leaves the range running.
demo:
	@scripts/setup.sh demo
	@$(MAKE) --no-print-directory build
	bin/labctl demo $(DEMO_FLAGS)

# The pages that are written from the code: docs/commands.md and docs/catalog.md.
docs:
	go test ./cmd/labctl -run CommandReference -update
	go test ./internal/catalog -update

# The linter's cache holds absolute paths, so each checkout has its own.
lint: lint-python
	@scripts/setup.sh lint
	scripts/lint-web.sh
	go build ./...
	GOLANGCI_LINT_CACHE=$(CURDIR)/.tools/lint-cache golangci-lint run ./...

lint-python:
	@scripts/python.sh
	$(PYTHON) -m ruff check .
	$(PYTHON) -m ruff format --check clients/python
	cd clients/python && $(PYTHON) -m mypy

# The slowest packages go first, so that no core idles at the end. make lint runs vet.
# The provisioner's fault drills take minutes under the race detector, so it gets
# a sample of them and all run without it. The range goes last, with the machine to itself.
test: test-python
	@scripts/setup.sh test
	go run ./internal/testutil/withsearch go test -vet=off -race -timeout 30m -skip $(DRILLS) \
		$(SLOW_PACKAGES) $(filter-out %/e2e,$(shell go list ./...))
	go test -vet=off -race -short -run $(DRILLS) ./provision
	go test -vet=off -run $(DRILLS) ./provision
	go test -vet=off -race -timeout 60m ./e2e

# The Python client against labctl, on the simulated range. A plain build reuses what make lint compiled.
test-python:
	@scripts/python.sh
	go build -o .tools/labctl ./cmd/labctl
	cd clients/python && LABCTL_PROGRAM=$(CURDIR)/.tools/labctl $(PYTHON) -m pytest -q

# The end-to-end tests, with those that are too long for make test.
sweep:
	@scripts/setup.sh test
	LABCTL_E2E_SWEEP=1 go test -count=1 -timeout 240m ./e2e

# Against a Proxmox of yours; docs/hardware.md says how to name it.
test-live:
	go test -count=1 -timeout 60m -run Conformance ./provision -live

# Each figure in docs/performance.md beside its baseline. BENCH=Revert picks one.
BENCH ?= Revert|Fleet|EventToIsolation|DetectionPass|Corpus|Backtest|Cohort|VerifyMillion
bench:
	@scripts/setup.sh demo
	go test -p 1 -timeout 120m -run '^$$' -bench '^Benchmark($(BENCH))$$' -benchtime 1x \
		./provision ./internal/telemetry/detect ./detections/sigma ./scorer/... ./internal/ledger ./e2e

# Epochs on real VMs, watching for anything that grows.
EPOCHS ?= 100
soak:
	@scripts/setup.sh demo
	go test -count=1 -timeout 240m -v -run Soak ./e2e -soak $(EPOCHS)

# Long runs in which processes are killed and a disk fills. They need root.
faults:
	@scripts/setup.sh demo
	go test -count=1 -timeout 240m -v -run TestFaults ./e2e -faults-epochs 1000 -faults-for 1h

dist:
	rm -rf dist/$(ARCHIVE)
	$(BUILD) -o dist/$(ARCHIVE)/ ./cmd/...
	cp -R LICENSE README.md docs dist/$(ARCHIVE)/
	cd dist && tar -czf $(ARCHIVE).tar.gz $(ARCHIVE) && sha256sum $(ARCHIVE).tar.gz >$(ARCHIVE).tar.gz.sha256
