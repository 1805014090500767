EMACS ?= emacs
CARGO ?= cargo
PYTHON ?= python3
# Graphical tests need an Emacs that was built for a window system.
GRAPHICAL_EMACS ?= $(EMACS)
export EMACS GRAPHICAL_EMACS

VENV := .tools/venv
LIBRARY := target/release/libmcp_server_native.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
MODULE := lisp/mcp-server-native$(shell $(EMACS) -Q --batch --eval '(princ module-file-suffix)')
LISP := $(filter-out %-autoloads.el %-pkg.el,$(wildcard lisp/*.el))
# Byte code is compiled again for another Emacs, and whenever any macro may have changed.
COMPILED := .tools/compiled-by-$(shell $(EMACS) -Q --batch --eval '(princ emacs-version)')
# What npm leaves in a directory once it has installed that directory's lock.
npm_installed = $(patsubst %/package-lock.json,%/node_modules/.package-lock.json,$(wildcard $(1:=/package-lock.json)))
TEST_TOOLS := $(VENV)/installed $(call npm_installed,tests/node tests/code/servers)
# A file's tests stay together, since they often share an Emacs.
PYTEST_FLAGS ?= -n 2 --dist loadfile

.PHONY: all native gateway run test test-hosts lint bench soak conformance fuzz docs dist clean help

all: native $(COMPILED) ## Build the module and the bridge, and byte-compile

# Copying over a loaded module would crash that Emacs, so install by rename.
native:
	$(CARGO) build --release --locked $(FEATURES)
	@cmp -s $(LIBRARY) $(MODULE) || { cp $(LIBRARY) $(MODULE).new && mv $(MODULE).new $(MODULE); }

$(COMPILED): $(LISP)
	@rm -f lisp/*.elc .tools/compiled-by-*
	@echo "Byte-compiling with $(EMACS)"
	@$(EMACS) -Q --batch -L lisp -f batch-byte-compile $(LISP)
	@mkdir -p .tools && touch $@

gateway: FEATURES := --features gateway
gateway: all ## Also build target/release/emacs-mcp-http

run: all ## Start an Emacs with the server, and print the client configuration
	@scripts/run.sh

test: gateway $(TEST_TOOLS) ## Run all tests but the hosts' (ONLY=tests/org runs some)
	$(if $(ONLY),,@scripts/check-test-programs.sh)
	$(if $(ONLY),,$(CARGO) test --release --locked --features gateway)
	$(VENV)/bin/pytest $(PYTEST_FLAGS) $(ONLY)

test-hosts: all $(VENV)/installed $(call npm_installed,tests/hosts) ## Run five agent hosts against the server, offline (Linux)
	tests/hosts/offline.sh $(VENV)/bin/pytest $(PYTEST_FLAGS) --dist loadgroup tests/hosts

lint: $(VENV)/installed ## Run every linter and type checker
	$(CARGO) fmt --check
	$(CARGO) clippy --release --locked --all-targets --features gateway -- -D warnings
	scripts/lint-lisp.sh $$(git ls-files '*.el')
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	shellcheck .ci/run $$(git ls-files '*.sh')

bench: all $(VENV)/installed ## Measure speed against its targets (ONLY=calls runs one set)
	PYTHONPATH=tests $(VENV)/bin/python benches/run.py $(ONLY)

soak: all $(VENV)/installed ## Make a million mixed calls from 64 clients
	PYTHONPATH=tests $(VENV)/bin/python tests/soak/soak.py

conformance: gateway $(TEST_TOOLS) ## Run the official MCP conformance suite
	$(VENV)/bin/pytest tests/conformance

fuzz: ## Fuzz the parsers and the path matcher (needs cargo-fuzz)
	fuzz/run.sh

docs: all $(VENV)/installed ## Generate docs/tools.md and the bridge's built-in lists from the registry
	PYTHONPATH=tests $(VENV)/bin/python scripts/generate-lists.py
	$(EMACS) -Q --batch -L lisp -l scripts/generate-docs.el -f mcp-server-docs-write

dist: ## Make a tar for package-install-file, in dist/
	scripts/dist.sh

clean: ## Remove all that was built
	rm -rf target dist .tools tests/*/node_modules tests/code/servers/node_modules lisp/*.elc $(MODULE)

help: ## List these targets; EMACS= chooses the Emacs
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

$(VENV)/installed: tests/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

%/node_modules/.package-lock.json: %/package-lock.json
	cd $* && npm ci --no-audit --no-fund
