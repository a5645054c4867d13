# `make fuzz/NAME` runs the libFuzzer target NAME.c on a fixed number of inputs from a fixed seed.
# `make fuzz-soak/NAME` runs it for FUZZ_SECONDS on new ones. A failing input is left in build/fuzz.
FUZZ_BUILD := build/fuzz
FUZZ_TARGETS := $(notdir $(wildcard tests/fuzz/seeds/*))
FUZZ_SECONDS ?= 60
FUZZ_RUNS := 20000
fuzz/znodes: FUZZ_RUNS := 1500

TEST_PACKAGES += clang-22 libclang-rt-22-dev
TEST_PROGRAMS += fuzzers
PLAIN_TEST_TARGETS += $(FUZZ_TARGETS:%=fuzz/%)
SOAK_TARGETS += $(FUZZ_TARGETS:%=fuzz-soak/%)

.PHONY: fuzzers

# libFuzzer comes with clang, and needs a build of its own.
fuzzers:
	+@$(QUIET_MAKE) BUILD=$(FUZZ_BUILD) CC=clang-22 CFLAGS='-O1 -g' \
		SANITIZERS='-fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all' \
		$(FUZZ_TARGETS:%=$(FUZZ_BUILD)/tests/fuzz/%)

$(BUILD)/tests/fuzz/names $(BUILD)/tests/fuzz/options: \
	$(addprefix $(BUILD)/obj/tests/sim/model/,rejections.o simulation.o tree.o)
$(BUILD)/tests/fuzz/arguments: LDFLAGS += -Wl,--wrap=die
$(BUILD)/tests/fuzz/znodes: $(patsubst %.c,$(BUILD)/obj/%.o,tests/fuzz/znode_mutator.c \
	$(addprefix tests/sim/,history.c host.c output.c process.c) $(wildcard tests/sim/model/*.c))

$(FUZZ_TARGETS:%=$(BUILD)/tests/fuzz/%): $(BUILD)/%: $(BUILD)/obj/%.o \
		$(BUILD)/obj/tests/fuzz/fuzz.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(ARCHIVE) $(LIBRARIES)

# Compared values include addresses, which would make each run differ.
fuzz/%: fuzzers
	@tests/fuzz/run.sh $(FUZZ_BUILD) $* -seed=1 -use_cmp=0 -runs=$(FUZZ_RUNS)

fuzz-soak/%: fuzzers
	@tests/fuzz/run.sh $(FUZZ_BUILD) $* -max_total_time=$(FUZZ_SECONDS)
