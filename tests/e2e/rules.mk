CURATOR_JARS := curator-recipes curator-framework curator-client zookeeper
CURATOR_CLASSPATH := $(subst $() ,:,$(CURATOR_JARS:%=/usr/share/java/%.jar))
TEST_PROGRAMS += $(BUILD)/tests/e2e/CuratorGate.class
e2e/gate/gate: $(BUILD)/tests/e2e/CuratorGate.class

$(BUILD)/tests/e2e/CuratorGate.class: tests/e2e/helpers/CuratorGate.java
	javac -d $(@D) -cp $(CURATOR_CLASSPATH) $<

# Patched copies of coordfs, for the tests of `work`.
PATCHED := $(BUILD)/tests/e2e
TEST_PROGRAMS += $(PATCHED)/coordfs-leaseless $(PATCHED)/coordfs-skewed
e2e/cli/work-faults: $(PATCHED)/coordfs-leaseless
e2e/cli/work-runs: $(PATCHED)/coordfs-skewed

# Ignores `lost`, and multiplies each lease deadline by 256. The rule fails if the source lacks a
# patched text, and `make lint` builds it for that reason.
LOST_NAME := "lost"
KIND_ASSIGNMENT := event->kind = kind;
$(PATCHED)/leaseless.c: fs/cli/work/event.c tests/e2e/rules.mk
	@mkdir -p $(@D)
	@for text in '$(LOST_NAME)' '$(KIND_ASSIGNMENT)'; do grep -qF "$$text" $< || \
		{ echo "tests/e2e/rules.mk patches $$text, which $< no longer has" >&2; exit 1; }; done
	sed -e 's/$(LOST_NAME)/"ignored"/' \
		-e 's/$(KIND_ASSIGNMENT)/{ & event->number <<= 8 * (kind == EVENT_LEASE); }/' $< >$@

.PHONY: lint-patches
lint-patches: $(BUILD)/obj/$(PATCHED)/leaseless.o

$(PATCHED)/coordfs-leaseless: $(BUILD)/obj/$(PATCHED)/leaseless.o $(MAIN) $(ARCHIVE)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(PATCHED)/coordfs-skewed: $(BUILD)/obj/tests/e2e/helpers/skew.o $(MAIN) $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -Wl,--wrap=clock_gettime -o $@ $^ $(LIBRARIES)

# These files install packages, become other users or write to syslog, so they run in a sandbox.
SANDBOXED := cli/mount cli/mount-local cli/unprivileged fs/access packaging/containers \
	packaging/install
$(SANDBOXED:%=e2e/%): HARNESS_ENVIRONMENT += tests/harness/sandbox/enter.sh
