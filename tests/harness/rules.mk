# For the certificate of a TLS port.
TEST_PACKAGES += openssl
TEST_PROGRAMS += $(BUILD)/tests/harness/proxy

$(BUILD)/tests/harness/proxy: $(BUILD)/obj/tests/harness/proxy.o
	@mkdir -p $(@D)
	$(LINK) -o $@ $^

TEST_TARGETS += harness/harness

harness/%: tests/harness/%.bats $(BATS_NEEDS)
	@$(BATS) $<
