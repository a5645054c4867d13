# Each C file here, but for main.c, is a Check suite: `make unit/NAME` runs NAME.c.
UNIT_SUITES := $(filter-out main,$(basename $(notdir $(wildcard tests/unit/*.c))))
UNIT_PROGRAMS := $(UNIT_SUITES:%=$(BUILD)/tests/unit/%)
CHECK_LIBRARIES := -lcheck_pic -lsubunit -lm

TEST_PROGRAMS += $(UNIT_PROGRAMS)
TEST_TARGETS += $(UNIT_SUITES:%=unit/%)

$(UNIT_PROGRAMS): $(BUILD)/%: $(BUILD)/obj/%.o $(BUILD)/obj/tests/unit/main.o $(ARCHIVE)
	@mkdir -p $(@D)
	$(LINK) -o $@ $(filter %.o,$^) $(ARCHIVE) $(LIBRARIES) $(CHECK_LIBRARIES)

unit/%: $(BUILD)/tests/unit/%
	@CK_DEFAULT_TIMEOUT=120 CK_VERBOSITY=silent CK_TAP_LOG_FILE_NAME=- $<
