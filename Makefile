# Each target installs what it needs beyond Rust, Python and Node.
VENV := build/venv
NODE_BIN := tests/node_modules/.bin
CARGO_FLAGS := --locked
NPM_FLAGS := --ignore-scripts --no-audit --no-fund --loglevel=error
# Apart from the others, whose waits they would stretch.
HEAVY_TESTS := tests/hosts tests/journal tests/paging/test_long_lists.py tests/uploads \
	tests/connections/test_closing.py
CRATE_ROOTS := $(wildcard $(addprefix */src/,lib.rs main.rs) core/*/src/lib.rs)
# `make test` packages a build without optimisation, in a folder of its own.
PROFILE := release
DIST := dist

.PHONY: demo check test lint format build dist bench experiments test-install fuzz generate php-headers test-packages

demo:
	cargo build $(CARGO_FLAGS) -p steadycall-cli
	demo/run.sh target/debug/steadycall

# A quick answer: the linters, the Rust tests but for the slow simulations, and the shared cases
# through the command.
check: lint build
	cargo test $(CARGO_FLAGS) -q --workspace --lib --bins --test api --test properties --test simulation
	$(VENV)/bin/pytest -q -n 4 tests/calls/test_cases.py -k command

test: lint build
	$(MAKE) dist PROFILE=unoptimised DIST=build/dist
	cargo test $(CARGO_FLAGS) --workspace
	STEADYCALL_STATE_DIR=$$(mktemp -d -p build) node --test tests/*/*.test.mjs
	$(VENV)/bin/pytest -q -n 4 $(HEAVY_TESTS:%=--ignore=%) --ignore=tests/packages/test_install.py
	$(VENV)/bin/pytest -q -n 3 $(HEAVY_TESTS)

lint: $(VENV)/ready $(NODE_BIN) test-packages
	cargo fmt --check
	cargo clippy $(CARGO_FLAGS) --workspace --all-targets -- -D warnings
	cargo run $(CARGO_FLAGS) -q -p generate -- --check
	cargo run $(CARGO_FLAGS) -q -p check-imports -- $(CRATE_ROOTS)
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	$(NODE_BIN)/biome ci --error-on-warnings
	$(NODE_BIN)/tsc -p bindings-node
	phpcs -q

format: $(VENV)/ready $(NODE_BIN)
	cargo fmt
	$(VENV)/bin/ruff format -q
	$(VENV)/bin/ruff check -q --fix-only
	$(NODE_BIN)/biome check --write

generate:
	cargo run $(CARGO_FLAGS) -q -p generate

# Debug builds, put where the tests import them from.
build: $(VENV)/ready $(NODE_BIN) test-packages
	cargo build $(CARGO_FLAGS) --workspace
	install target/debug/libsteadycall_python.so bindings-python/python/steadycall/_native.abi3.so
	install target/debug/libsteadycall_node.so bindings-node/steadycall.node

# zig links against an old glibc, so that the packages run on old systems too.
dist: TARGET = $(shell uname -m)-unknown-linux-gnu
dist: BUILT = target/$(TARGET)/$(PROFILE)
# zigbuild hides the system's C headers from bindgen, which needs them to read PHP's.
dist: HEADERS = $(shell ls -d /usr/lib/llvm-*/lib/clang/*/include) /usr/include/$(shell uname -m)-linux-gnu /usr/include
dist: export BINDGEN_EXTRA_CLANG_ARGS = $(HEADERS:%=-idirafter %)
dist: export PATH := $(abspath $(VENV))/bin:$(PATH)
dist: $(VENV)/ready php-headers
	rm -rf $(DIST) build/npm build/wheel
	mkdir -p $(DIST) build/npm/bindings-node build/wheel/scripts
	cargo zigbuild $(CARGO_FLAGS) --profile $(PROFILE) --target $(TARGET).2.28 \
		-p steadycall-cli -p steadycall-node -p steadycall-php
	cp $(BUILT)/steadycall $(DIST)/
	cp $(BUILT)/steadycall build/wheel/scripts/
	cp $(BUILT)/libsteadycall_php.so $(DIST)/steadycall.so
	cp -r bindings-node/lib build/npm/bindings-node/
	cp $(BUILT)/libsteadycall_node.so build/npm/bindings-node/steadycall.node
	cp package.json README.md LICENSE build/npm/
	cd build/npm && npm pkg delete scripts && npm pack --silent --pack-destination $(abspath $(DIST))
	maturin build $(CARGO_FLAGS) --profile $(PROFILE) --zig --compatibility manylinux_2_28 \
		--out $(DIST) --target-dir target/wheel

# From the last commit, with other versions of each runtime. It needs micromamba.
test-install: dist
	cargo build $(CARGO_FLAGS) -p steadycall-cli
	rm -rf build/sdist
	$(VENV)/bin/maturin sdist --out build/sdist
	$(VENV)/bin/pytest -q tests/packages/test_install.py $(PARTS)

fuzz:
	tests/fuzz/run $(or $(SECONDS),60)

# PARTS picks tables and hosts, as in `make bench PARTS="calls PHP"`.
bench: dist
	tools/install-debian nginx-light php-fpm php-curl php-guzzlehttp-guzzle wrk curl jq \
		strace postgresql mariadb-server
	cargo build $(CARGO_FLAGS) --release -p bench-floor
	python3 -m venv build/bench
	build/bench/bin/pip install -q --disable-pip-version-check -r tests/bench/requirements.txt
	build/bench/bin/pip install -q --disable-pip-version-check --force-reinstall dist/*.whl
	cd tests/bench && npm ci $(NPM_FLAGS) && npm install $(NPM_FLAGS) --no-save ../../dist/*.tgz
	PYTHONPATH=tests build/bench/bin/python tests/bench/run.py $(PARTS)

# Minutes of real time, so not among the tests. PARTS picks from herd, outage, limit_req,
# harm, fleet, crashes and fpm.
experiments: export PYTHONPATH = $(abspath tests):$(abspath bindings-python/python)
experiments: build
	cargo build $(CARGO_FLAGS) --release -p steadycall-cli
	$(VENV)/bin/python tests/experiments/run.py $(PARTS)

php-headers:
	tools/install-debian php-cli php-dev libclang-dev

test-packages: php-headers
	tools/install-debian nginx-light php-codesniffer php-curl php-psr-log redis-server \
		jq postgresql mariadb-server php-pgsql php-mysql php-sqlite3 php-fpm tinyproxy-bin brotli \
		zstd chromium fonts-dejavu-core ruby ruby-graphql ruby-webrick libfaketime

$(VENV)/ready: tests/requirements.txt
	python3 -c 'import ensurepip' 2>/dev/null || tools/install-debian python3-venv
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install -q --disable-pip-version-check -r $<
	touch $@

$(NODE_BIN): tests/package-lock.json
	cd tests && npm ci $(NPM_FLAGS)
	touch $@
