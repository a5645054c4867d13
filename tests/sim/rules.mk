# sim/contract        checks the store's contract on the model and on a real server
# sim/scenarios/NAME  runs the Check suite scenarios/NAME.c: chosen calls and faults on the model
# sim/quick           runs a fixed set of schedules, which must reach every goal of coverage.h
# sim/soak            runs many more; SIM_FIRST and SIM_COUNT choose the seeds
# sim/mutation        plants bugs in a copy of the recipes, and requires the schedules to catch each
# sim/mutation-check  only checks that each of those patches still applies
SIM := $(BUILD)/tests/sim/sim
SIM_FIRST ?= 1000000
SIM_COUNT ?= 1000000
# In each, a start meets a remote instance of one mode and an expired local instance of another.
SIM_REGRESSION_SEEDS := 1074019 1131924 1163651
SIM_SCENARIOS := $(patsubst tests/%.c,%,$(wildcard tests/sim/scenarios/*.c))
objects_in = $(patsubst %.c,$(BUILD)/obj/%.o,$(wildcard $(1:%=%/*.c)))

TEST_PROGRAMS += $(BUILD)/tests/sim/contract $(SIM) $(SIM_SCENARIOS:%=$(BUILD)/tests/%)
TEST_TARGETS += sim/contract $(SIM_SCENARIOS) sim/quick
SOAK_TARGETS += sim/soak sim/mutation

.PHONY: sim/contract $(SIM_SCENARIOS) sim/quick sim/soak sim/mutation sim/mutation-check

$(BUILD)/tests/sim/contract: $(call objects_in,tests/sim/contract tests/sim/model) \
		$(BUILD)/obj/tests/unit/main.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(LIBRARIES) $(CHECK_LIBRARIES)

$(SIM): $(call objects_in,tests/sim tests/sim/model tests/sim/workloads) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

$(SIM_SCENARIOS:%=$(BUILD)/tests/%): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/tests/unit/main.o \
		$(addprefix $(BUILD)/obj/tests/sim/,history.o host.o output.o process.o) \
		$(call objects_in,tests/sim/model) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ $(CHECK_LIBRARIES)

$(SIM_SCENARIOS): %: $(BUILD)/tests/%
	@CK_DEFAULT_TIMEOUT=60 CK_VERBOSITY=silent CK_TAP_LOG_FILE_NAME=- $<

sim/contract: $(BUILD)/tests/sim/contract $(BUILD)/tests/harness/proxy
	@$(HARNESS_ENVIRONMENT) tests/sim/contract/run.sh $<

# The sanitized set is too small to be sure of each goal. Seed 9 has a barrier, a gate and a job.
sim/quick: $(SIM)
	@$< $(if $(SANITIZE),0 3000,-c 0 20000)
	@for seed in $(SIM_REGRESSION_SEEDS); do $< $$seed 1 || exit; done
	@[ "$$($< 9)" = "$$($< 9)" ] || { echo "A seed gave two different traces." >&2; exit 1; }

sim/soak: $(SIM)
	@$< $(SIM_FIRST) $(SIM_COUNT)

sim/mutation:
	@tests/sim/mutation_test.sh

sim/mutation-check:
	@tests/sim/mutation_test.sh --check
