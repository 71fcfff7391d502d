# One set of flags everywhere, so that builds, tests and releases share Go's build cache.
# The programs are linked without debugging information, so none is compiled.
export GOFLAGS := -buildvcs=false -trimpath -gcflags=all=-dwarf=false
export CGO_ENABLED := 0

VERSION ?= $(shell sed -n 's/^appVersion: //p' artifacts/chart/Chart.yaml)
LDFLAGS := -s -w -X github.com/remuda-io/remuda/internal/version.release=$(VERSION)
# go vet is part of lint, so the tests need not run it again.
GOTEST := go test -vet=off -count=1
SANDBOX_DIR ?= .sandbox
# A module of its own, which ./... leaves out.
EXAMPLE := artifacts/examples/external-provider

# PROVIDERS='vsphere libvirt' links only those providers into the controller-manager. The default is all.
ALL_PROVIDERS := $(shell sed -n 's/^..go:build .* provider_//p' cmd/controller-manager/provider_*.go)
ifneq ($(filter-out $(ALL_PROVIDERS),$(PROVIDERS)),)
$(error PROVIDERS: there is no provider $(filter-out $(ALL_PROVIDERS),$(PROVIDERS)); choose from $(ALL_PROVIDERS))
endif
ifneq ($(strip $(PROVIDERS)),)
TAGS := $(shell echo selected_providers $(addprefix provider_,$(PROVIDERS)) | tr ' ' ,)
bin/remuda-controller-manager dist image: GOFLAGS += -tags=$(TAGS)
endif

.PHONY: help build run run-vm test-vm test-cluster test test-unit test-unit-race test-e2e test-upgrade test-store test-scheduler test-race test-versions test-host test-corpus test-oracles test-clouds test-openstack test-verify test-dist bench chaos generate lint dist image clean FORCE

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-14s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

build: bin/remuda-apiserver bin/remuda-controller-manager bin/kubectl-remuda bin/remuda-sandbox ## Build the four programs into bin/; PROVIDERS='a b' links only those providers

bin/remuda-apiserver bin/remuda-controller-manager: bin/remuda-%: FORCE
	go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$*

bin/kubectl-remuda bin/remuda-sandbox: bin/%: FORCE
	go build -ldflags '$(LDFLAGS)' -o $@ ./cmd/$*

run: bin/remuda-sandbox bin/kubectl-remuda ## Start a local cluster with three machines
	@bin/remuda-sandbox --dir $(SANDBOX_DIR) $(ARGS)

run-vm: bin/remuda-sandbox bin/kubectl-remuda ## Start it with a real VM on this machine's libvirt, from the cloud image IMAGE
	@test -n "$$IMAGE" || { echo "name a cloud image, as in: make run-vm IMAGE=debian-13-genericcloud-amd64.qcow2" >&2; exit 1; }
	@bin/remuda-sandbox --dir $(SANDBOX_DIR)-vm --image "$$IMAGE" $(if $(PROFILE),--profile $(PROFILE)) $(ARGS)

# go test does not show what a passing package skipped.
OPTIONAL := bsdtar cloud-init curl moto_server prometheus promtool shellcheck systemd-analyze unshare
test: test-unit test-e2e ## Run the unit and end-to-end tests
	@for program in $(OPTIONAL); do command -v $$program >/dev/null || echo "SKIPPED: the tests that need $$program, which is not on PATH"; done

# Fakes and generated clients have no tests of their own, and are left out of the total.
TESTED = $$(go list -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v '/remuda/test/') ./test/harness
test-unit: ## Run the tests that need no cluster, and print their coverage; bin/coverage.out has the details
	@mkdir -p bin
	$(GOTEST) -timeout 30m -coverprofile=bin/coverage.out $(TESTED)
	@awk 'NR > 1 && $$1 !~ /zz_generated|remuda\/test\// { all += $$2; if ($$3) run += $$2 } END { printf "total coverage: %.1f%% of statements\n", 100 * run / all }' bin/coverage.out
	cd $(EXAMPLE) && $(GOTEST) ./...

# None imports a cloud's SDK or the API server's library, which would take many minutes to compile again.
CONCURRENT := ./internal/account/... ./internal/cli/backup ./internal/controller/... ./internal/framework/... ./internal/pool/... \
	./internal/node/hosts ./internal/node/ipam ./internal/node/join ./internal/node/kubeadm \
	./internal/provider/internal/bearer ./internal/provider/internal/hostclaim ./internal/provider/internal/lifecycle ./internal/sandbox/process ./pkg/manager
test-unit-race: ## Run the unit tests of the concurrent packages under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GOTEST) -race $(CONCURRENT) $(ARGS)

# One package at a time: each starts a cluster.
test-e2e: ## Run the end-to-end tests and short runs of faults; ARGS='-run TestName -v' picks some
	$(GOTEST) -p 1 -timeout 40m $(wildcard ./test/e2e ./test/chaos ./test/store) $(ARGS)

test-upgrade: ## Make a fleet with the last release, built from git's history, and upgrade it to this build
	$(GOTEST) -v -timeout 30m ./test/upgrade $(ARGS)

test-store: ## Inject 200 faults, or FAULTS, into three members of Remuda's etcd, and check the history; SEED picks the run
	$(GOTEST) -timeout 0 -v -run RandomFaults ./test/store -faults=$(or $(FAULTS),200) $(if $(SEED),-seed=$(SEED)) $(ARGS)

# The test binary is also both servers, and the harness fails a run if their logs report a race.
test-race: ## Run the end-to-end tests under the race detector (needs a C compiler)
	CGO_ENABLED=1 $(GOTEST) -race -timeout 60m ./test/e2e $(ARGS)

test-versions: ## Run the smoke test on every supported Kubernetes release
	for version in 1.31 1.32 1.33 1.34; do \
		REMUDA_KUBERNETES_VERSION=$$version $(GOTEST) -run '^TestSmoke' ./test/e2e || exit 1; \
	done

test-host: ## Boot real hosts from rendered user data (needs root)
	$(GOTEST) -timeout 40m ./test/host $(ARGS)

test-vm: ## Run real pods on real VMs, under libvirt and QEMU (needs root)
	$(GOTEST) -v -timeout 50m ./test/vm $(ARGS)

test-cluster: ## Install Remuda in real kubeadm clusters of VMs, and have it add a worker and a control-plane machine (needs root)
	go mod download
	$(GOTEST) -v -timeout 120m ./test/cluster $(ARGS)

CLUSTER_API ?= $(wildcard $(CORPUS)/../cluster-api)
test-corpus: ## Convert every manifest under CORPUS, and every template under CLUSTER_API, and dry-run the result
	@test -d "$(CORPUS)" || { echo "set CORPUS to a folder of OpenShift and Kubermatic manifests" >&2; exit 1; }
	REMUDA_CORPUS="$(abspath $(CORPUS))" REMUDA_CLUSTER_API="$(abspath $(CLUSTER_API))" $(GOTEST) -timeout 20m -run '^TestCorpus' -v ./test/e2e

test-oracles: ## Judge providers and their fakes by the vendors' descriptions and recordings under ORACLES
	@test -d "$(ORACLES)" || { echo "set ORACLES to a folder like the one in docs/contributing/testing.md" >&2; exit 1; }
	REMUDA_ORACLES="$(abspath $(ORACLES))" $(GOTEST) $(addprefix ./internal/provider/,baremetal digitalocean hetzner linode opennebula)

test-clouds: ## Run the clouds' fakes behind the real controllers
	$(GOTEST) -v -timeout 30m -parallel 12 ./test/clouds $(ARGS)

test-openstack: ## Run the conformance suite on a real OpenStack, made of Debian's packages (needs root)
	go test -vet=off -c -o bin/openstack.test ./test/openstack
	test/openstack/run.sh bin/openstack.test -test.v -test.timeout 50m $(ARGS)

test-verify: ## Run kubectl remuda verify on a real VM (needs root)
	$(GOTEST) -v -timeout 50m ./test/verify $(ARGS)

HERE = $(shell go env GOOS)/$(shell go env GOARCH)
test-dist: ## Build this platform's archive and image, and run the programs outside the checkout
	$(MAKE) dist PLATFORMS=$(HERE)
	$(MAKE) image PLATFORMS=linux/$(notdir $(HERE))
	hack/test-dist.sh dist/remuda-$(VERSION)-$(subst /,-,$(HERE)).tar.gz

bench: ## Measure speed and scale; ARGS=-list names the rows
	go run ./test/bench $(ARGS)

test-scheduler: ## Have the real scheduler judge scale-up, scale-down and consolidation, on 50 seeds
	AUTOSCALER_SEEDS=$$(seq 50 | paste -sd, -) $(GOTEST) -timeout 0 -v -parallel 6 -run '^TestAutoscaler$$/^agrees' ./test/e2e $(ARGS)

chaos: test-scheduler ## Run test-scheduler, and inject 1000 faults, or FAULTS, into a random workload; SEED repeats a run
	$(GOTEST) -timeout 0 -v -run RandomFaults ./test/chaos -faults=$(or $(FAULTS),1000) $(if $(SEED),-seed=$(SEED)) $(ARGS)

generate: ## Regenerate clients, OpenAPI, schemas, the plain manifest and the reference pages
	hack/update-codegen.sh
	go run ./hack/schemas
	hack/update-manifest.sh
	go run ./hack/apidoc

# The cache names files by their paths, so one that is shared reports another checkout's files, which no exclusion matches.
lint: export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
lint: ## Run gofmt, go vet and golangci-lint
	@unformatted=$$(gofmt -l $$(go list -f '{{.Dir}}' ./...) $(EXAMPLE)); test -z "$$unformatted" || { echo "gofmt would change: $$unformatted" >&2; exit 1; }
	go vet ./...
	cd $(EXAMPLE) && go vet ./...
	golangci-lint run

PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
dist: ## Build archives and checksums for PLATFORMS into dist/
	hack/dist.sh '$(VERSION)' '$(LDFLAGS)' $(PLATFORMS)

image: ## Build an OCI image of the servers for the Linux PLATFORMS into dist/
	go run ./hack/image -version '$(VERSION)' -ldflags '$(LDFLAGS)' -out dist $(filter linux/%,$(PLATFORMS))

clean: ## Remove what was built
	rm -rf bin dist
