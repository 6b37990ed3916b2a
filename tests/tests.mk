# Tests, linters, fuzzers and benchmarks. The Makefile includes this.
.PHONY: test test-unit test-cli test-guest test-slow sweep guest-payload lint-packages lint format fuzz bench

SANITIZE ?= -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all
UNIT_TESTS := $(patsubst tests/unit/%.c,%,$(wildcard tests/unit/test_*.c))
FUZZERS := $(patsubst tests/fuzz/%.c,%,$(wildcard tests/fuzz/*.c))
FUZZ_SECONDS ?= 30
SWEEP_STRIDE ?= 19
C_FILES := $(call below,include cpuset src tests docs,*.[ch])
# clang-tidy gives the BPF filter flags of its own.
HOST_SOURCES := $(filter-out $(FILTER_SOURCE),$(filter %.c,$(C_FILES)))
SCRIPTS := .ci/run $(call below,scripts tests,*.sh) scripts/install/prerm scripts/install/completion.bash

test:
	@scripts/packages.sh build manual deb test guest
	+@tests/all.sh $(BUILD)

$(BUILD)/unit/%: $(BUILD)/obj/tests/unit/%.o $(LIBRARY) $(BUILD)/core.a
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -lcmocka -o $@
.SECONDARY:

# A test that RUN_TESTS does not name would never run.
$(BUILD)/obj/tests/unit/%.o: COMPILE += -Werror=unused-function

test-unit:
	@$(MAKE) -s $(JOBS) BUILD=$(BUILD)/sanitized CFLAGS='-O1 -g $(SANITIZE)' HARDENING= \
		$(addprefix $(BUILD)/sanitized/unit/,$(UNIT_TESTS))
	@status=0; for test in $(UNIT_TESTS); do $(EMULATOR) $(BUILD)/sanitized/unit/$$test || status=1; done; exit $$status

$(BUILD)/patient $(BUILD)/quoter $(BUILD)/engine: $(BUILD)/%: $(BUILD)/obj/tests/programs/%.o
	$(LINK) $^ -o $@

test-cli:
	@$(MAKE) -s $(JOBS) all manuals $(BUILD)/patient $(BUILD)/quoter
	@BUILD=$(BUILD) python3 -B tests/run.py $(patsubst tests/cli/%.py,cli.%,$(wildcard tests/cli/test_*.py))

GUEST_LINK = $(LINK) -Wl,--dynamic-linker=/opt/quietcore/lib/ld-linux-x86-64.so.2,-rpath,/opt/quietcore/lib,--disable-new-dtags
$(BUILD)/guest/program: $(CLI) $(BUILD)/core.a
$(BUILD)/guest/sleepers: $(BUILD)/obj/tests/bench/sleepers.o
$(BUILD)/guest/bystander: $(BUILD)/obj/tests/bench/bystander.o
$(BUILD)/guest/patient: $(BUILD)/obj/tests/programs/patient.o
$(BUILD)/guest/quoter: $(BUILD)/obj/tests/programs/quoter.o
$(BUILD)/guest/engine: $(BUILD)/obj/tests/programs/engine.o
$(BUILD)/guest/control_loop: $(BUILD)/obj/docs/examples/control_loop.o $(BUILD)/libquietcore.a
$(addprefix $(BUILD)/guest/,program sleepers bystander patient quoter engine control_loop):
	@mkdir -p $(@D)
	$(GUEST_LINK) $^ $(LIBS) -o $@

guest-payload:
	@$(MAKE) -s $(JOBS) all $(addprefix $(BUILD)/guest/,program sleepers patient quoter engine control_loop)
	@if grep -qs '^VERSION_CODENAME=bookworm' /etc/os-release; then $(MAKE) -s deb >/dev/null; fi
	@tests/guest/payload.sh $(BUILD) $(GUEST_TOOLS)

test-guest: guest-payload
	@SWEEP_STRIDE=$(SWEEP_STRIDE) tests/guest/guests.sh $(BUILD) quick '$(GUESTS)'

test-slow: GUEST_TOOLS = perf
test-slow: guest-payload
	@SWEEP_STRIDE=1 GUEST_TIMEOUT=3600 tests/guest/guests.sh $(BUILD) slow '$(GUESTS)'

sweep: guest-payload
	@SWEEP_STRIDE=1 GUEST_TIMEOUT=3600 tests/guest/guests.sh $(BUILD) slow sweep

lint-packages:
	@scripts/packages.sh build test lint

lint: lint-packages $(CALL_NAMES)
	clang-format --dry-run --Werror $(C_FILES)
	shellcheck $(SCRIPTS)
	flake8 docs tests
	mypy --strict --cache-dir=$(BUILD)/mypy docs/examples
	$(MAKE) -s $(JOBS) WERROR=-Werror BUILD=$(BUILD)/gcc CC=gcc all
	$(MAKE) -s $(JOBS) WERROR=-Werror BUILD=$(BUILD)/clang CC=clang all
	@echo clang-tidy
	@# The kernel hands a BPF program its pointers as integers.
	@clang-tidy --quiet --checks=-performance-no-int-to-ptr $(FILTER_SOURCE) -- $(BPF_FLAGS) -fno-caret-diagnostics
	@printf '%s\n' $(HOST_SOURCES) | xargs -P $$(nproc) -I {} clang-tidy --quiet {} -- $(SOURCE_FLAGS) -fno-caret-diagnostics \
		-Xclang -analyzer-config -Xclang max-nodes=30000

format:
	clang-format -i $(C_FILES)

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/core.a
	@mkdir -p $(@D)
	$(LINK) -fsanitize=fuzzer $^ $(LIBS) -o $@

fuzz:
	@scripts/packages.sh build fuzz
	@$(MAKE) -s $(JOBS) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g -fsanitize=fuzzer-no-link $(SANITIZE)' \
		HARDENING= $(addprefix $(BUILD)/fuzz/fuzzers/,$(FUZZERS))
	for name in $(FUZZERS); do mkdir -p $(BUILD)/fuzz/corpus/$$name && \
		$(BUILD)/fuzz/fuzzers/$$name -max_total_time=$(FUZZ_SECONDS) -max_len=8192 -timeout=10 -verbosity=0 \
		-print_final_stats=1 -artifact_prefix=$(BUILD)/fuzz/ $(BUILD)/fuzz/corpus/$$name tests/data || exit 1; done

$(BUILD)/bench/costs: $(BUILD)/obj/tests/bench/costs.o $(BUILD)/$(SONAME)
	@mkdir -p $(@D)
	$(LINK) $^ -Wl,-rpath,'$$ORIGIN/..' -o $@

$(BUILD)/bench/verdicts: $(BUILD)/obj/tests/bench/verdicts.o $(BUILD)/core.a
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

$(addprefix $(BUILD)/bench/,bystander drifting sleepers): $(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o
	@mkdir -p $(@D)
	$(LINK) $^ -o $@

# What the hardware benchmark takes from the product's own code, for this machine and for guests.
HARDWARE_TOOLS := roaming paired
$(addprefix $(BUILD)/bench/,$(HARDWARE_TOOLS)): $(BUILD)/bench/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/core.a
	@mkdir -p $(@D)
	$(LINK) $^ $(LIBS) -o $@

$(addprefix $(BUILD)/guest/,$(HARDWARE_TOOLS)): $(BUILD)/guest/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/core.a
	@mkdir -p $(@D)
	$(GUEST_LINK) $^ $(LIBS) -o $@

# hardware changes the machine, so it runs only when named. It goes first, as it asks a question.
bench:
ifneq ($(filter hardware,$(ONLY)),)
	@scripts/packages.sh build hardware
	@tests/bench/as_owner.sh $(BUILD) $(MAKE) -s $(JOBS) $(BUILD)/quietcore $(addprefix $(BUILD)/bench/,$(HARDWARE_TOOLS))
	@BUILD=$(BUILD) PYTHONPATH=tests exec python3 -B -m bench.hardware
endif
ifneq ($(sort $(ONLY)),hardware)
	@scripts/packages.sh build manual deb bench guest
	@$(MAKE) -s $(JOBS) all $(addprefix $(BUILD)/bench/,bystander costs drifting sleepers verdicts) \
		$(BUILD)/patient $(BUILD)/quoter $(BUILD)/engine
	@$(MAKE) -s guest-payload GUEST_TOOLS=perf
	@BUILD=$(BUILD) PYTHONPATH=tests python3 -B -m bench.here $(ONLY)
endif
