CARGO_TARGET_DIR ?= $(top_builddir)/target
export CARGO_TARGET_DIR

.PHONY: $(phplibdir)/steadycall.so
$(phplibdir)/steadycall.so:
	cd $(top_srcdir) && PHP=$(PHP_EXECUTABLE) PHP_CONFIG=$$(command -v $(PHP_CONFIG)) $(CARGO) build --release --locked
	mkdir -p $(phplibdir)
	cp $(CARGO_TARGET_DIR)/release/libsteadycall_php.$$(test $$(uname) = Darwin && echo dylib || echo so) $@
