# `make install`, `make uninstall` and `make deb`.

PREFIX ?= /usr/local
# mount(8) looks for its helpers in /sbin alone, so an installation in /usr/local links them there.
MOUNT_LINK_DIR ?= $(if $(filter /usr/local,$(PREFIX)),$(realpath /sbin))
# A mount's type is coordfs in fstab, and fuse.coordfs in the kernel's table.
MOUNT_HELPERS := mount.coordfs mount.fuse.coordfs
UNITS := coordfs.service coordfs-work@.service
# In no directory of their own, which `sudo make install` would leave to root.
MAN_PAGES := $(BUILD)/coordfs.1 $(BUILD)/coordfs-files.7

INSTALLED := bin/coordfs $(MOUNT_HELPERS:%=sbin/%) $(UNITS:%=lib/systemd/system/%) \
	share/man/man1/coordfs.1 share/man/man7/coordfs-files.7 share/man/man8/mount.coordfs.8 \
	share/bash-completion/completions/coordfs
TO = $(DESTDIR)$(PREFIX)

TEST_PACKAGES += bash-completion dpkg-dev iproute2 lowdown man-db systemd

.PHONY: install uninstall man deb

install: $(BUILD)/coordfs $(MAN_PAGES)
	install -D $(BUILD)/coordfs "$(TO)/bin/coordfs"
	install -Dm644 $(BUILD)/coordfs.1 "$(TO)/share/man/man1/coordfs.1"
	install -Dm644 $(BUILD)/coordfs-files.7 "$(TO)/share/man/man7/coordfs-files.7"
	echo '.so man1/coordfs.1' | install -Dm644 /dev/stdin "$(TO)/share/man/man8/mount.coordfs.8"
	install -Dm644 fs/dist/completion.bash "$(TO)/share/bash-completion/completions/coordfs"
	set -e; for unit in $(UNITS); do sed 's|@PREFIX@|$(PREFIX)|' fs/dist/$$unit | \
		install -Dm644 /dev/stdin "$(TO)/lib/systemd/system/$$unit"; done
	$(call link_helpers,../bin/coordfs,$(TO)/sbin)
	$(if $(MOUNT_LINK_DIR),$(call link_helpers,$(PREFIX)/bin/coordfs,$(DESTDIR)$(MOUNT_LINK_DIR)))

link_helpers = set -e; umask 022; mkdir -p "$2"; \
	for helper in $(MOUNT_HELPERS); do ln -sf "$1" "$2/$$helper"; done

# A link in MOUNT_LINK_DIR that leads elsewhere is the package's.
uninstall:
	rm -f $(INSTALLED:%="$(TO)/%")
	$(if $(MOUNT_LINK_DIR),for link in $(MOUNT_HELPERS:%="$(DESTDIR)$(MOUNT_LINK_DIR)/%"); do \
		[ "$$(readlink "$$link")" != "$(PREFIX)/bin/coordfs" ] || rm "$$link"; done)

man: $(MAN_PAGES)

$(BUILD)/coordfs.1: fs/dist/coordfs.1.md docs/mounting.md docs/commands.md
$(BUILD)/coordfs-files.7: fs/dist/coordfs-files.7.md docs/files.md docs/job-files.md
# The sed puts code in bold, since a terminal has one typeface, and keeps names unhyphenated.
$(MAN_PAGES): fs/dist/for-man.awk | $(BUILD)/needs-met
	@$(call need_program,lowdown,lowdown)
	awk -f fs/dist/for-man.awk $(filter %.md,$^) | \
		lowdown -s -tman --nroff-nolinks --out-no-smarty --parse-no-super -o $@ \
		-M title=$(basename $(@F)) -M section=$(subst .,,$(suffix $@)) -M source='coordfs $(VERSION)'
	sed -i -e 's/\\fC/\\fB/g' -e '/^\.TH /a .nr HY 0\n.nh\n.ad l' $@

deb: $(BUILD)/coordfs $(MAN_PAGES)
	@$(call need_program,dpkg-shlibdeps,dpkg-dev)
	rm -rf $(BUILD)/deb
	$(MAKE) --no-print-directory install DESTDIR=$(BUILD)/deb/debian/coordfs PREFIX=/usr
	fs/dist/package.sh $(VERSION) $(BUILD)/deb $(BUILD)

need_program = command -v $1 >/dev/null || \
	{ echo "$1 is missing; install it with: apt-get install $2" >&2; exit 1; }
