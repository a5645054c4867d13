# `make bench` measures, and `make bench-docs` puts what it found in the docs.
# BENCH holds options, such as BENCH='barriers --shape 64/4'; BENCH=--help lists them.
BENCH_BUILD := $(BUILD)/tests/bench
BENCH_PROGRAMS := $(addprefix $(BENCH_BUILD)/,crowd commit CuratorCrowd.class)
BENCH_PACKAGES := default-jdk-headless libcurator-recipes-java python3-kazoo python3-tabulate
BENCH_RESULTS ?= build/bench.json
BENCH_COMMAND = $(HARNESS_ENVIRONMENT) /usr/bin/python3 tests/bench

TEST_PACKAGES += $(BENCH_PACKAGES)
TEST_PROGRAMS += $(if $(SANITIZE),,$(BENCH_PROGRAMS))
PLAIN_TEST_TARGETS += bench-smoke

.PHONY: bench bench-programs bench-docs bench-smoke

bench:
	@tests/harness/install-packages.sh $(BUILD_PACKAGES) $(SERVER_PACKAGES) $(BENCH_PACKAGES)
	@tests/harness/check-fuse.sh
	@$(QUIET_MAKE) -j$$(nproc) bench-programs
	@$(BENCH_COMMAND) --results $(BENCH_RESULTS) $(BENCH)

bench-programs: $(BUILD)/coordfs $(BUILD)/tests/harness/proxy $(BENCH_PROGRAMS)

bench-docs:
	@/usr/bin/python3 tests/bench/publish.py $(BENCH_RESULTS) docs/performance.md README.md

# Every section at a tiny size, and the page made from it. The answers are checked, not the times.
bench-smoke: bench-programs
	@$(BENCH_COMMAND) --results $(BENCH_BUILD)/smoke.json --smoke
	@cp docs/performance.md $(BENCH_BUILD)
	@/usr/bin/python3 tests/bench/publish.py $(BENCH_BUILD)/smoke.json $(BENCH_BUILD)/performance.md

$(BENCH_BUILD)/crowd: $(addprefix $(BUILD)/obj/,tests/bench/drivers/crowd.o recipes/base/buffer.o \
		recipes/base/fields.o recipes/base/memory.o)
	@mkdir -p $(@D)
	$(LINK) -pthread -o $@ $^

$(BENCH_BUILD)/commit: $(BUILD)/obj/tests/bench/drivers/commit.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^ -lzookeeper_st

$(BENCH_BUILD)/CuratorCrowd.class: tests/bench/drivers/CuratorCrowd.java
	javac -cp /usr/share/java/curator-recipes.jar -d $(@D) $<
