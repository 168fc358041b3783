PREFIX ?= /usr/local
VERSION ?= $(shell git describe --tags --match 'v*' 2>/dev/null | sed 's/^v//' | grep . || echo 0.0.0-dev)

export PATH := $(CURDIR)/.tools/bin:$(PATH)
export CGO_ENABLED := 0
export GOFLAGS += -trimpath
# Property tests draw the same cases each time, unless another seed is given.
export RAPID_SEED ?= 1
export CHECKPOINT_DISABLE := 1
# The providers that scripts/setup has installed, and no registry.
OFFLINE := TF_CLI_CONFIG_FILE=$(CURDIR)/.tools/terraformrc

GO := .tools/bin/go
BUILD := $(GO) build -ldflags '-s -w -X hpcagent/cmd.version=$(VERSION)'
ARCHES := amd64 arm64
SUDO := $(if $(filter 0,$(shell id -u)),,sudo)

# Pinned tools. A stamp named after each version says that it has been built.
tool = .tools/$(subst /,_,$1)
BUF := github.com/bufbuild/buf/cmd/buf@v1.76.0
LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.16.0
NFPM := github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.49.1
GEN_GO := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
GEN_GRPC := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2

.PHONY: build linux macos manuals install uninstall packages generate check-generated lint unit race shipped e2e e2e-slow soak failovers fuzz modules e2e-aws e2e-openstack bench clean

build: $(GO)
	$(BUILD) -o bin/hpcagent .

linux: $(GO)
	for arch in $(ARCHES); do GOOS=linux GOARCH=$$arch $(BUILD) -o dist/lib/hpcagent/hpcagent-linux-$$arch . || exit; done

macos: $(GO)
	for arch in $(ARCHES); do GOOS=darwin GOARCH=$$arch $(BUILD) -o dist/bin/hpcagent-darwin-$$arch . || exit; done

manuals: $(GO)
	$(GO) run ./packaging/gendocs dist/share

install: build linux manuals
	mkdir -p "$(DESTDIR)$(PREFIX)/bin" "$(DESTDIR)$(PREFIX)/lib/hpcagent" "$(DESTDIR)$(PREFIX)/share"
	install -m 755 bin/hpcagent "$(DESTDIR)$(PREFIX)/bin/"
	install -m 755 dist/lib/hpcagent/* "$(DESTDIR)$(PREFIX)/lib/hpcagent/"
	cp -R dist/share/. "$(DESTDIR)$(PREFIX)/share/"

uninstall:
	cd "$(DESTDIR)$(PREFIX)" && rm -rf bin/hpcagent lib/hpcagent share/man/man1/hpcagent*.1.gz \
		share/bash-completion/completions/hpcagent share/zsh/site-functions/_hpcagent share/fish/vendor_completions.d/hpcagent.fish

packages: linux manuals $(call tool,$(NFPM))
	rm -f dist/*.deb dist/*.rpm
	for arch in $(ARCHES); do for format in deb rpm; do \
		ARCH=$$arch VERSION=$(VERSION) .tools/bin/nfpm package --packager $$format --target dist/ || exit; \
	done; done

generate: $(foreach each,$(BUF) $(GEN_GO) $(GEN_GRPC),$(call tool,$(each)))
	.tools/bin/buf generate
	$(GO) run ./proto/spec/schemagen >docs/cluster.schema.json
	$(GO) mod tidy

check-generated: generate
	git diff --exit-code -- proto/hpcv1 docs/cluster.schema.json go.mod go.sum
	test -z "$$(git ls-files --others --exclude-standard proto/hpcv1)"

lint: $(call tool,$(BUF)) $(call tool,$(LINT))
	.tools/bin/buf lint
	.tools/bin/buf format --diff --exit-code
	$(GO) vet -tags e2e,slow,clouds ./...
	.tools/bin/golangci-lint run
	.tools/bin/terraform fmt -check -diff -recursive provision e2e

unit: $(GO)
	$(GO) test ./...

race: $(GO)
	CGO_ENABLED=1 $(GO) test -race ./...

shipped: packages
	$(MAKE) install PREFIX=$(CURDIR)/dist/installed

# RUN picks tests by name. Those in containers mostly wait for Slurm's timers, so three share even two cores.
E2E = scripts/recap $(GO) test $(if $(SUDO),-exec 'sudo --preserve-env env "PATH=$(PATH)"') -count=1 -v
e2e: shipped
	$(OFFLINE) $(E2E) -tags e2e -parallel 3 -timeout 90m -run '$(RUN)' ./e2e

e2e-slow: shipped
	$(OFFLINE) $(E2E) -tags e2e,slow -timeout 90m -run '$(or $(RUN),Slow)' ./e2e

# FAULT_SEED draws other faults.
soak: shipped
	FAULTS=$(or $(FAULTS),500) $(E2E) -tags e2e -timeout 6h -run AfterFaults ./e2e

failovers: shipped
	FAILOVERS=$(or $(FAILOVERS),100) $(E2E) -tags e2e -timeout 6h -run Failovers ./e2e

# Each target runs for FUZZTIME.
fuzz: $(GO)
	grep -rl --include='*_test.go' '^func Fuzz' . | grep -v '^./.tools' | xargs -n1 dirname | xargs -n1 $(GO) test -run '^$$' -fuzz . -fuzzminimizetime 10x -fuzztime $(or $(FUZZTIME),1m)

# These three need the clouds' providers: from the registry, or from a mirror that TF_CLI_CONFIG_FILE names.
modules: $(GO)
	$(GO) test -tags clouds -count=1 ./provision/modules

# This has no way out, so only a mirror will do. 'scripts/setup ci' installs moto.
e2e-aws: $(GO)
	$(E2E) -tags e2e,clouds -timeout 20m -run '$(or $(RUN),AWS)' ./e2e

e2e-openstack:
	$(E2E) -tags e2e,clouds -timeout 40m -run '$(or $(RUN),OpenStack)' ./e2e

bench: $(GO)
	@scripts/setup test >&2
	@$(BUILD) -o bin/hpcagent . && $(GO) build -o bin/bench ./e2e/bench
	@$(SUDO) env "PATH=$(PATH)" bin/bench bin/hpcagent $(ONLY)

clean:
	rm -rf bin dist

$(GO):
	@scripts/setup go >&2

define tool_rule
$(call tool,$1): | $(GO)
	GOBIN=$(CURDIR)/.tools/bin $(GO) install $1
	touch $$@
endef
$(foreach each,$(BUF) $(LINT) $(NFPM) $(GEN_GO) $(GEN_GRPC),$(eval $(call tool_rule,$(each))))
