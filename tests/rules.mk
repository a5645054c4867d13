# `make test`, `make lint` and `make soak`. The other rules.mk files add to these variables:
#
#   TEST_PROGRAMS       files to build before any test runs
#   TEST_TARGETS        targets that `make test` runs in both builds, several at a time. One that
#                       prints TAP counts as that many tests, and any other as one.
#   PLAIN_TEST_TARGETS  the same, but not under the sanitizers
#   SOAK_TARGETS        the long forms, which `make soak` runs one after another
#   TEST_PACKAGES       the Debian packages that any of these need

TEST_PACKAGES += $(BUILD_PACKAGES) $(SERVER_PACKAGES) bats busybox check default-jdk-headless git \
	libcurator-recipes-java procps python3-kazoo ed emacs-nox moreutils nano neovim rsync vim
SERVER_PACKAGES := fuse3 zookeeper
LINT_PACKAGES := clang-format-22 clang-tidy-22 flake8 mypy shellcheck

# Most tests wait more than they compute.
TEST_JOBS ?= $(shell echo $$((2 * $$(nproc))))
RESULTS := build/results
QUIET_MAKE = $(MAKE) --no-print-directory -s
HARNESS_ENVIRONMENT = COORDFS=$(abspath $(BUILD)/coordfs) HARNESS_BUILD_DIR=$(abspath $(BUILD))

TEST_TARGETS += $(patsubst tests/%.bats,%,$(wildcard tests/e2e/*/*.bats))

.PHONY: test test-packages test-programs soak lint lint-packages lint-format lint-shell lint-python \
	lint-cycles

test: test-packages
	@tests/harness/check-fuse.sh
	@$(QUIET_MAKE) -j$$(nproc) test-programs SANITIZE=
	@$(QUIET_MAKE) -j$$(nproc) test-programs SANITIZE=1
	@rm -rf $(RESULTS)
	@$(QUIET_MAKE) -j$(TEST_JOBS) $(addprefix plain/,$(PLAIN_TEST_TARGETS) $(TEST_TARGETS)) \
		$(addprefix sanitized/,$(TEST_TARGETS))
	@tests/harness/results.sh summarize $(RESULTS)

test-packages: check-compiler
	@tests/harness/install-packages.sh $(sort $(TEST_PACKAGES))

.SECONDEXPANSION:
test-programs: $(BUILD)/coordfs $$(TEST_PROGRAMS)

plain/%:
	@tests/harness/results.sh record $(RESULTS) $@ make -s $* SANITIZE=

sanitized/%:
	@tests/harness/results.sh record $(RESULTS) $@ make -s $* SANITIZE=1

# `make e2e/DIRECTORY/NAME` runs tests/e2e/DIRECTORY/NAME.bats; ONLY=REGEX selects tests by title.
BATS_NEEDS := $(BUILD)/coordfs $(BUILD)/tests/harness/proxy
BATS = $(HARNESS_ENVIRONMENT) bats --tap --timing $(if $(SANITIZE),--filter-tags '!large') \
	$(if $(ONLY),--filter '$(ONLY)')

e2e/%: tests/e2e/%.bats $(BATS_NEEDS)
	@$(BATS) $<

soak: test-packages
	@tests/harness/check-fuse.sh
	@$(QUIET_MAKE) -j$$(nproc) test-programs
	@$(QUIET_MAKE) -j1 $(SOAK_TARGETS)

LINTED = $(shell find $(wildcard fs recipes tests examples .ci) -type f $1)
C_FILES = $(call LINTED,-name '*.[ch]')
SHELL_FILES = $(sort $(call LINTED,\( -name '*.sh' -o -name '*.bash' -o -name '*.bats' \)) \
	$(shell grep -rlE '^#!.*\b(ba)?sh$$' $(wildcard fs tests examples .ci)))
PYTHON_FILES = $(filter-out $(file <.ci/unlinted-python),$(call LINTED,-name '*.py'))
PYTHON_SOURCES = $(filter-out tests/%,$(PYTHON_FILES))

lint: lint-packages
	@$(QUIET_MAKE) -k -j$$(nproc) -O lint-format lint-shell lint-python lint-cycles lint-patches \
		sim/mutation-check $(addprefix tidy/,$(filter %.c,$(C_FILES)))

lint-packages:
	@tests/harness/install-packages.sh $(sort $(TEST_PACKAGES) $(LINT_PACKAGES))

lint-format:
	clang-format-22 --dry-run --Werror $(C_FILES)

lint-shell:
	shellcheck $(SHELL_FILES)

# .ci/unlinted-python lists the files that predate these checks.
lint-python:
	$(if $(PYTHON_FILES),/usr/bin/flake8 --max-line-length 100 $(PYTHON_FILES))
	$(if $(PYTHON_SOURCES),/usr/bin/mypy --strict --cache-dir build/mypy $(PYTHON_SOURCES))

lint-cycles: $(OBJECTS)
	@tests/lint/check-cycles.sh $(BUILD)/obj $^

# `make tidy/FILE.c` checks one file.
tidy/%: %
	@clang-tidy-22 --quiet $< -- $(DEFINES) -fno-caret-diagnostics
