.PHONY: demo
demo: check-compiler
	@tests/harness/install-packages.sh $(BUILD_PACKAGES) $(SERVER_PACKAGES)
	@tests/harness/check-fuse.sh
	@$(QUIET_MAKE) -j$$(nproc) all
	@PATH="$(abspath $(BUILD)):$$PATH" examples/demo.sh
