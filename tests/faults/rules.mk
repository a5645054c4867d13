# `make faults/NAME` runs tests/faults/NAME.bats.
TEST_TARGETS += faults/fast
PLAIN_TEST_TARGETS += faults/stock faults/growth faults/checker
SOAK_TARGETS += soak-faults soak-growth faults/failover

.PHONY: soak-faults soak-growth

faults/%: tests/faults/%.bats $(BATS_NEEDS)
	@$(BATS) $<

# The two random runs mostly wait, so they run side by side.
soak-faults: $(BATS_NEEDS)
	@$(QUIET_MAKE) -j2 -O random-faults/fast random-faults/stock

random-faults/%:
	@$(QUIET_MAKE) faults/random ONLY=$*

soak-growth:
	@ROUNDS=100000 REBALANCES=10000 $(QUIET_MAKE) faults/growth
