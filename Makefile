VERSION := 0.2.0

# SANITIZE=1 builds under ASan and UBSan, in a directory of its own.
ifdef SANITIZE
BUILD := build/sanitize
CFLAGS ?= -O1 -g
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
else
BUILD := build
CFLAGS ?= -O2 -g
endif

WARNINGS := -Wall -Wextra -Wconversion -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Werror
DEFINES := -std=c23 -I. -isystem /usr/include/fuse3 -D_GNU_SOURCE -DFUSE_USE_VERSION=314 \
	-DCOORDFS_VERSION='"$(VERSION)"'
COMPILE = $(CC) $(DEFINES) $(WARNINGS) $(SANITIZERS) $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZERS) $(CFLAGS) $(LDFLAGS)
LIBRARIES := -lfuse3 -lzookeeper_st -lev -ljansson
# What the build needs: each Debian package, and a header that shows it is there.
BUILD_NEEDS := libc6-dev:stdio.h libfuse3-dev:fuse_lowlevel.h libev-dev:ev.h uthash-dev:uthash.h \
	libjansson-dev:jansson.h libzookeeper-st-dev:zookeeper/zookeeper.h
BUILD_PACKAGES := $(foreach need,$(BUILD_NEEDS),$(firstword $(subst :, ,$(need))))

SOURCES := $(sort $(shell find fs recipes -name '*.c'))
OBJECTS := $(SOURCES:%.c=$(BUILD)/obj/%.o)
# Everything but main, for the tests to link with.
ARCHIVE := $(BUILD)/libcoordfs.a
MAIN := $(BUILD)/obj/fs/cli/main.o

.PHONY: all clean check-compiler
all: $(BUILD)/coordfs

$(BUILD)/coordfs: $(MAIN) $(ARCHIVE)
	$(LINK) -o $@ $^ $(LIBRARIES)

$(ARCHIVE): $(filter-out $(MAIN),$(OBJECTS))
	@rm -f $@
	$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c | $(BUILD)/needs-met
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c -o $@ $<

# clang is accepted because the fuzzers need it.
COMPILER_CHECK := \#if __GNUC__ < 16 && __clang_major__ < 22\n\#error\n\#endif\n

check-compiler:
	@printf '$(COMPILER_CHECK)' | $(CC) -E - >/dev/null 2>&1 || \
		{ echo "coordfs needs GCC 16 or later, and '$(CC)' is not that; set CC to one." >&2; exit 1; }

$(BUILD)/needs-met: | check-compiler
	@missing=$$(for need in $(BUILD_NEEDS); do \
		$(CC) $(DEFINES) $(CPPFLAGS) -E -include "$${need#*:}" - </dev/null >/dev/null 2>&1 || \
			printf ' %s' "$${need%:*}"; \
	done); \
	[ -z "$$missing" ] || { echo "The build lacks packages. Run: apt-get install$$missing" >&2; exit 1; }
	@mkdir -p $(@D) && touch $@

clean:
	rm -rf build

# Each part keeps its targets beside its files.
include $(wildcard fs/*/rules.mk tests/rules.mk tests/*/rules.mk tests/e2e/*/rules.mk \
	examples/rules.mk)
-include $(shell find $(BUILD)/obj -name '*.d' 2>/dev/null)
