EMACS ?= emacs
CARGO ?= cargo
PYTHON ?= python3
# Graphical tests need an Emacs that was built for a window system.
GRAPHICAL_EMACS ?= $(EMACS)
export EMACS GRAPHICAL_EMACS

VENV := .tools/venv
NODE := .tools/node
export PATH := $(CURDIR)/$(NODE)/bin:$(PATH)

LIBRARY := target/release/libmcp_server_native.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
LISP := $(filter-out %-autoloads.el %-pkg.el,$(wildcard lisp/*.el))
# Recipes ask Emacs, since there may be none yet when this file is read.
ask_emacs = $$($(EMACS) -Q --batch --eval '(princ $(1))')
# What npm leaves in a directory once it has installed that directory's lock.
npm_installed = $(1:=/node_modules/.package-lock.json)
# A file's tests stay together, since they often share an Emacs. tests/conftest.py sets the order.
PYTEST_FLAGS ?= -n 3 --dist loadfile --no-loadscope-reorder

.PHONY: all native bytecode gateway run check check-rust check-lisp test test-e2e test-hosts lint \
	bench soak conformance fuzz docs dist dist-binary clean help set-up set-up-hosts node \
	packages-build packages-tools packages-display
# Prerequisites are listed in the order that they need: packages first.
.NOTPARALLEL:

all: native bytecode ## Build the module and the bridge, and byte-compile

# Copying over a loaded module would crash that Emacs, so install by rename.
native:
	$(CARGO) build --release --locked $(FEATURES)
	@suffix=$(call ask_emacs,module-file-suffix) && module=lisp/mcp-server-native$$suffix && \
	{ cmp -s $(LIBRARY) $$module || { cp $(LIBRARY) $$module.new && mv $$module.new $$module; }; }

# All is compiled again for another Emacs, and after any change, which may be to a macro.
bytecode:
	@stamp=.tools/compiled-by-$(call ask_emacs,emacs-version)-$$(cksum $(LISP) | cksum | cut -d ' ' -f 1); \
	ls $$stamp $(LISP:=c) >/dev/null 2>&1 && [ -z "$$(find $(LISP) -newer $$stamp)" ] || { \
		echo "Byte-compiling with $(EMACS)" && rm -f lisp/*.elc .tools/compiled-by-* && \
		$(EMACS) -Q --batch -L lisp -f batch-byte-compile $(LISP) && \
		mkdir -p .tools && touch $$stamp; }

# All tests use this one build, since cargo compiles the crate again when the features change.
gateway check test test-e2e test-hosts check-lisp conformance dist-binary: FEATURES := --features gateway
gateway: all ## Also build target/release/emacs-mcp-http

run: packages-build all ## Start an Emacs with the server, and print the client configuration
	@scripts/run.sh

check: check-lisp check-rust ## Run the quick tests, which need only Emacs and cargo

check-lisp: packages-build all
	tests/lisp/run.sh

# The two programs have no unit tests, and building them as tests takes long.
check-rust: packages-build
	$(CARGO) test --release --locked --features gateway --lib --quiet

test: set-up $(if $(ONLY),,check) test-e2e ## Run all tests but the hosts' (ONLY=tests/org runs some)

test-e2e: set-up all ## Run only the end-to-end tests
	$(VENV)/bin/pytest $(PYTEST_FLAGS) $(ONLY)

test-hosts: set-up-hosts all ## Run five agent hosts against the server, offline (Linux)
	tests/hosts/offline.sh $(VENV)/bin/pytest -n 2 --dist loadgroup tests/hosts

# The linter loads our files, which another Emacs may have compiled last.
lint: $(VENV)/installed bytecode ## Run every linter and type checker
	$(CARGO) fmt --check
	$(CARGO) clippy --release --locked --all-targets --features gateway -- -D warnings
	scripts/lint-lisp.sh $$(git ls-files '*.el')
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	shellcheck .ci/run $$(git ls-files '*.sh')

bench: $(VENV)/installed all ## Measure speed against its targets (ONLY=calls runs one set)
	PYTHONPATH=tests $(VENV)/bin/python benches/run.py $(ONLY)

soak: $(VENV)/installed all ## Make a million mixed calls from 64 clients (NATIVE=1 compiles natively)
	PYTHONPATH=tests $(VENV)/bin/python tests/soak/soak.py $(if $(NATIVE),--native)

conformance: set-up all ## Run the official MCP conformance suite
	$(VENV)/bin/pytest tests/conformance

fuzz: ## Fuzz the parsers and the matchers (needs cargo-fuzz)
	fuzz/run.sh

docs: $(VENV)/installed all ## Generate docs/tools.md and the bridge's built-in lists from the registry
	PYTHONPATH=tests $(VENV)/bin/python scripts/generate-lists.py
	$(EMACS) -Q --batch -L lisp -l scripts/generate-docs.el -f mcp-server-docs-write

dist: ## Make a tar for package-install-file, in dist/
	scripts/dist.sh

dist-binary: ## Make a tar with this platform's binaries, which installs with no Rust
	$(CARGO) build --release --locked $(FEATURES)
	scripts/dist.sh --binary

clean: ## Remove all that was built
	rm -rf target dist .tools tests/*/node_modules tests/code/servers/node_modules lisp/*.elc \
		lisp/mcp-server-native.so lisp/mcp-server-native.dylib

help: ## List these targets; EMACS= chooses the Emacs
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

set-up: packages-display $(VENV)/installed node $(call npm_installed,tests/node tests/code/servers) ## Install what `make test` needs

set-up-hosts: node $(call npm_installed,tests/hosts tests/code/servers)

packages-build packages-tools packages-display:
	@scripts/system-packages.sh $(@:packages-%=%)

node: $(VENV)/installed
	@scripts/install-node.sh $(VENV)/bin/pip $(NODE)

$(VENV)/installed: tests/requirements.txt | packages-tools
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	@touch $@

%/node_modules/.package-lock.json: %/package-lock.json | node
	cd $* && npm ci --no-audit --no-fund
