# `make help` lists the targets. docs/development.md explains them.

GOLANGCI_LINT := v2.15.0
ACTIONLINT    := v1.7.12
APIDIFF       := v0.0.0-20261211212107-2c960c75c82f
# What `make bench` compares with.
RELEASE       := 6a5c416

BIN     ?= bin
OUT     ?= out
DIST    ?= dist
PREFIX  ?= /usr/local
ISO     ?= $(OUT)/routerd-live.iso
TARGETS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)

HOST_DISTRO := $(shell . /etc/os-release 2>/dev/null && echo "$$ID")
DISTRO      ?= $(if $(filter debian,$(HOST_DISTRO)),debian,ubuntu)

HOST_ARCH  := $(if $(filter aarch64 arm64,$(shell uname -m)),arm64,amd64)
OTHER_ARCH := $(filter-out $(HOST_ARCH),amd64 arm64)
ARCH       ?= $(HOST_ARCH)

PROGRAMS := routerd-iso routerd-init routerd-bootstrap
TOOLS    := out/tools
# Static, and for the oldest CPU: Proxmox's kvm64 has nothing newer.
GO_BUILD := CGO_ENABLED=0 GOOS=linux GOAMD64=v1 GOARM64=v8.0 go build -trimpath
STAMP    := -X github.com/routerd-iso/routerd-iso/builder/buildinfo.version=$(VERSION)

.PHONY: iso run programs cross-programs stand-in install dist test test-all lint api api-record unit fuzz bench clean help payload-exists
.DELETE_ON_ERROR:
.NOTPARALLEL:

iso: host-build programs $(if $(filter $(OTHER_ARCH),$(ARCH)),host-cross cross-programs) ## build the ISO: DISTRO= SUITE= ARCH= PAYLOAD= MIRROR= ISO= BUILD_FLAGS=
ifeq ($(origin DISTRO) $(DISTRO),file debian)
	@echo "This host runs Debian, so the image will too. For Ubuntu: make iso DISTRO=ubuntu"
endif
	@mkdir -p "$(dir $(ISO))"
	$(BIN)/routerd-iso build --distro "$(DISTRO)" --arch "$(ARCH)" $(if $(SUITE),--suite "$(SUITE)") $(if $(MIRROR),--mirror "$(MIRROR)") \
		$(if $(PAYLOAD),--payload "$(PAYLOAD)") $(BUILD_FLAGS) -o "$(ISO)"

run: host-run programs $(if $(wildcard $(ISO)),,iso) ## boot the ISO with a demo seed: RUN_FLAGS=
	@mkdir -p "$(OUT)"
	$(BIN)/routerd-iso seed cidata --hostname demo-router -o "$(OUT)/demo-seed.iso"
	$(BIN)/routerd-iso run "$(ISO)" --seed "$(OUT)/demo-seed.iso" $(RUN_FLAGS)

programs: ## build the three programs into bin/
	$(GO_BUILD) -ldflags '-s -w $(STAMP)' -o "$(BIN)/" $(addprefix ./cmd/,$(PROGRAMS))

cross-programs: ## build the node's two for the other architecture
	GOARCH=$(OTHER_ARCH) $(GO_BUILD) -ldflags '-s -w $(STAMP)' -o "$(BIN)/linux_$(OTHER_ARCH)/" ./cmd/routerd-init ./cmd/routerd-bootstrap

stand-in: ## pack the tests' stand-in for routerd as out/stand-in-routerd.tar.gz
	@mkdir -p "$(OUT)/stand-in-routerd"
	cp -R testdata/stand-in-routerd/files/. "$(OUT)/stand-in-routerd"
	GOARCH=$(ARCH) $(GO_BUILD) -buildvcs=false -ldflags '-s -w' -o "$(OUT)/stand-in-routerd/bin/routerd" ./testdata/stand-in-routerd
	echo linux-$(ARCH) >"$(OUT)/stand-in-routerd/share/doc/TARGET"
	ln -sf routerd "$(OUT)/stand-in-routerd/bin/routerctl"
	tar -C "$(OUT)/stand-in-routerd" --sort=name --mtime=@0 --owner=0 --group=0 --mode=go=rX -czf "$(OUT)/stand-in-routerd.tar.gz" .

# Under sudo, Go is seldom on the path: what the user has built is installed.
install: $(if $(shell command -v go),programs cross-programs) ## install the programs: PREFIX= DESTDIR=
	install -D -t "$(DESTDIR)$(PREFIX)/bin" $(addprefix $(BIN)/,$(PROGRAMS))
	$(if $(wildcard $(BIN)/linux_$(OTHER_ARCH)/*),install -D -t "$(DESTDIR)$(PREFIX)/bin/linux_$(OTHER_ARCH)" $(BIN)/linux_$(OTHER_ARCH)/*)

dist: $(if $(filter windows-%,$(TARGETS)),host-dist) ## write the release's archives and .debs into dist/: VERSION= TARGETS=
	.ci/dist "$(VERSION)" '-s -w $(STAMP)' "$(DIST)" $(TARGETS)

test test-all: export ROUTERD_ISO_TEST_STRICT := 1
test test-all: export ROUTERD_ISO_TEST_PAYLOAD := $(if $(PAYLOAD),$(shell realpath -m -- "$(PAYLOAD)"))

test: payload-exists host-build host-run host-test lint unit ## run the linters, unit tests and boot tests: PAYLOAD=
	.ci/system-tests system -timeout 150m $(TEST_FLAGS)

test-all: host-cross host-office test ## the same, and then every firmware, bus, format and release
	.ci/system-tests slow -timeout 600m $(TEST_FLAGS)

unit: ## run the unit tests with the race detector
	go run ./internal/gotest -race -timeout 30m ./...

FUZZTIME ?= 1m

fuzz: ## run every fuzz target in turn: FUZZTIME= FUZZ=pattern FUZZ_FLAGS=
	.ci/fuzz "$(FUZZTIME)" "$(FUZZ)" $(FUZZ_FLAGS)

lint: host-test api $(TOOLS)/$(GOLANGCI_LINT)/golangci-lint $(TOOLS)/$(ACTIONLINT)/actionlint ## run the linters
	go vet -tags system,slow ./... ./testdata/stand-in-routerd
	"$(TOOLS)/$(GOLANGCI_LINT)/golangci-lint" run
	"$(TOOLS)/$(ACTIONLINT)/actionlint" .github/workflows/*.yml docs/examples/github-actions.yml
	shellcheck .ci/api .ci/fuzz .ci/run .ci/portable-tests .ci/dist .ci/host-packages .ci/system-tests internal/bench/*.sh

api: $(TOOLS)/$(APIDIFF)/apidiff ## check that the exported Go API still fits the released one
	.ci/api "$<"

api-record: $(TOOLS)/$(APIDIFF)/apidiff
	.ci/api "$<" --record

bench: host-build host-run host-bench payload-exists programs stand-in $(OUT)/$(RELEASE)/bin ## compare with the first release and other ways to build: PAYLOAD= BENCH_FLAGS=
	go build -o "$(OUT)/bench" ./internal/bench
	$(if $(filter 0,$(shell id -u)),,sudo) "$(OUT)/bench" -bin "$(BIN)" -stand-in "$(OUT)/stand-in-routerd" \
		-filler "$$(go env GOTOOLDIR)" -release "$(OUT)/$(RELEASE)/bin" -routerd "$(PAYLOAD)" $(BENCH_FLAGS)

$(OUT)/$(RELEASE)/bin:
	mkdir -p "$(@D)"
	git archive -o "$(@D).tar" $(RELEASE)
	tar -xf "$(@D).tar" -C "$(@D)"
	cd "$(@D)" && $(GO_BUILD) -buildvcs=false -ldflags '-s -w' -o bin/ $(addprefix ./cmd/,$(PROGRAMS))

clean: ## remove what make has written
	rm -rf bin out dist

help:
	@sed -n 's/^\([a-z-]*\):.*## /\1\t/p' Makefile | expand -t 16

payload-exists:
	@test -z "$(PAYLOAD)" || test -f "$(PAYLOAD)" || \
		{ echo "cannot find PAYLOAD=$(PAYLOAD): the README says where to get routerd's archive" >&2; exit 1; }

host-%:
	@.ci/host-packages $*

$(TOOLS)/%/golangci-lint:
	GOBIN="$(CURDIR)/$(@D)" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$*

$(TOOLS)/%/actionlint:
	GOBIN="$(CURDIR)/$(@D)" go install github.com/rhysd/actionlint/cmd/actionlint@$*

$(TOOLS)/%/apidiff:
	GOBIN="$(CURDIR)/$(@D)" go install golang.org/x/exp/cmd/apidiff@$*
