# The tests of the migration run the released coordfs 0.1.0, which is built from the repository.
RELEASE_COMMIT := 218f322
RELEASE_DIRECTORY := build/release-0.1.0
RELEASE_PROGRAM := $(RELEASE_DIRECTORY)/build/coordfs

TEST_PROGRAMS += $(RELEASE_PROGRAM)
PLAIN_TEST_TARGETS += e2e/format/release-examples

e2e/format/upgrade: $(RELEASE_PROGRAM)

# The first edit is the changelog's upgrade step for a batch that several hosts share. The second
# gives the release's harness our loopback addresses, since Java cannot bind to some of its own.
$(RELEASE_PROGRAM):
	@git cat-file -e $(RELEASE_COMMIT) || \
		{ echo "The tests need commit $(RELEASE_COMMIT); run them in a full clone." >&2; exit 1; }
	@rm -rf $(RELEASE_DIRECTORY) && mkdir -p $(RELEASE_DIRECTORY)
	@git archive $(RELEASE_COMMIT) | tar -x -C $(RELEASE_DIRECTORY)
	@sed -i 's/ --once / --once --run 1 /' $(RELEASE_DIRECTORY)/examples/compress.sh
	@grep '& 255' tests/harness/servers.bash | \
		sed -i -e '/& 255/{r /dev/stdin' -e 'd}' $(RELEASE_DIRECTORY)/tests/rig/servers.bash
	+@$(QUIET_MAKE) -C $(RELEASE_DIRECTORY) SANITIZE= BUILD=build CFLAGS=-O0 WARNINGS= build/coordfs

# Runs the examples of 0.1.0 under that release's own tests, with the present program.
.PHONY: e2e/format/release-examples
e2e/format/release-examples: $(RELEASE_PROGRAM) $(BUILD)/coordfs
	@COORDFS=$(abspath $(BUILD)/coordfs) bats --tap --timing --filter '$(or $(ONLY),^[a-z]+[.:]|demo shows)' \
		$(addprefix $(RELEASE_DIRECTORY)/tests/e2e/,examples.bats work-examples.bats)
