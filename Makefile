# make, make demo, make test, make install. docs/development.md lists every target.
VERSION := $(shell sed -n 's/^.define QUIETCORE_VERSION "\(.*\)"/\1/p' src/base/version.h)
SONAME := libquietcore.so.1

PREFIX ?= /usr/local
LIBDIR ?= $(PREFIX)/lib
SYSCONFDIR ?= /etc
UNITDIR ?= $(PREFIX)/lib/systemd/system
BUILD ?= build
PKG_CONFIG ?= pkg-config
OBJCOPY ?= objcopy
BPF_CC ?= clang
SCDOC ?= scdoc
CFLAGS ?= -O2 -g
JOBS = $(if $(filter -j%,$(MAKEFLAGS)),,-j$(shell nproc))

# Fortifying needs optimisation, and must not fight a level that the user has chosen.
FORTIFY = $(if $(findstring _FORTIFY_SOURCE,$(CPPFLAGS) $(CFLAGS)),,\
	$(if $(filter-out -O0,$(lastword $(filter -O%,$(CFLAGS)))),-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2))
HARDENING ?= $(FORTIFY) -fstack-protector-strong
# Each library as pkg-config names it, and its least version. docs/install.md says what needs that.
LEAST_VERSIONS := libcgroup:2.0 numa:2.0.13 hwloc:2.4 jansson:2.9 libtracefs:1.2 libtraceevent:1.3 \
	inih:48 libsystemd:247 libbpf:0.5 libdw:0.183 libelf:0.183 zlib:1.2
LEAST_CLANG := 13
PACKAGES := $(foreach library,$(LEAST_VERSIONS),$(firstword $(subst :, ,$(library))))
pkg_config = $(shell $(PKG_CONFIG) $(1) 2>/dev/null)
SOURCE_FLAGS = -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Wconversion -Isrc -I. -Iinclude \
	-DFILTER_OBJECT='"$(FILTER_OBJECT)"' -I$(dir $(CALL_NAMES)) \
	$(patsubst -I%,-isystem %,$(call pkg_config,--cflags $(PACKAGES)))
COMPILE = $(CC) $(SOURCE_FLAGS) -pthread -fPIC -fvisibility=hidden -ffunction-sections \
	-fdata-sections $(HARDENING) $(CPPFLAGS) $(CFLAGS) $(WERROR)
LINK = $(CC) $(CFLAGS) -pthread -Wl,-z,relro,-z,now,-z,noexecstack,--as-needed,--gc-sections $(LDFLAGS)
LIBS = $(call pkg_config,--libs $(PACKAGES)) -lresolv -lm $(LDLIBS)
LIBRARY_LIBS = $(call pkg_config,--libs numa hwloc jansson) -lm $(LDLIBS)
# The names of this architecture's system calls.
CALL_NAMES = $(BUILD)/generated/call_names.h
# The filter that explain loads into the kernel. -g gives it the types that libbpf needs.
FILTER_OBJECT = $(BUILD)/obj/src/trace/bpf/filter.o
BPF_FLAGS = -target bpf -std=gnu11 -O2 -g -fdebug-compilation-dir=. -Wall -Wextra -Wconversion -Isrc \
	$(patsubst -I%,-isystem %,$(call pkg_config,--cflags libbpf)) \
	-idirafter /usr/include/$(shell $(CC) -print-multiarch)

objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
# The files with a name below some folders, at any depth.
below = $(sort $(shell find $(1) -name '$(2)' 2>/dev/null))
FILTER_SOURCE := src/trace/bpf/filter.c
NOUDEV_SOURCE := src/lib/noudev/noudev.c
CLI := $(call objects,$(call below,src/cli,*.c))
LIBRARY := $(call objects,$(filter-out $(NOUDEV_SOURCE),$(call below,src/lib,*.c)))
CORE := $(call objects,$(filter-out src/cli/% src/lib/% $(FILTER_SOURCE),$(call below,src cpuset,*.c)))
MANUALS := $(patsubst docs/man/%.scd,$(BUILD)/man/%,$(wildcard docs/man/*.scd))

.PHONY: all check-build-packages manuals demo install install-manuals uninstall deb dist clean
.DELETE_ON_ERROR:

all: $(BUILD)/quietcore $(BUILD)/$(SONAME) $(BUILD)/libquietcore.a $(BUILD)/libquietcore-noudev.a

# libcgroup calls itself 0.0.0 when it is built from its main branch or its tag v3.2.0.
check-build-packages:
	@command -v $(PKG_CONFIG) >/dev/null || exec scripts/packages.sh --name build; \
	for library in $(LEAST_VERSIONS); do \
		name=$${library%:*} least=$${library#*:}; \
		if $(PKG_CONFIG) --atleast-version=$$least $$name; then continue; fi; \
		if $(PKG_CONFIG) --exact-version=0.0.0 $$name; then continue; fi; \
		if found=$$($(PKG_CONFIG) --modversion $$name 2>/dev/null); then \
			echo "$$name $$found is too old: quietcore needs $$least or later." >&2; too_old=yes; \
		else \
			echo "$$name is missing: quietcore needs $$least or later." >&2; \
		fi; \
	done; \
	$(PKG_CONFIG) --exists $(PACKAGES) || scripts/packages.sh --name build || exit; \
	[ -z "$${too_old-}" ] || { echo "Install a newer one, and name its pkgconfig folder in PKG_CONFIG_PATH." >&2; exit 1; }
	@command -v $(BPF_CC) >/dev/null || exec scripts/packages.sh --name build; \
	found=$$($(BPF_CC) -dumpversion); [ "$${found%%.*}" -ge $(LEAST_CLANG) ] || { \
		echo "$(BPF_CC) $$found is too old: quietcore needs clang $(LEAST_CLANG) or later. Name one in BPF_CC." >&2; exit 1; }

$(BUILD)/obj/%.o: %.c | check-build-packages
	@mkdir -p $(@D)
	$(COMPILE) -MMD -MP -c $< -o $@

$(FILTER_OBJECT): $(FILTER_SOURCE) | check-build-packages
	@mkdir -p $(@D)
	$(BPF_CC) $(BPF_FLAGS) $(WERROR) -MMD -MP -c $< -o $@

# It embeds the filter, which link-time optimisation would lose sight of.
$(call objects,src/trace/bpf/tracer.c): $(FILTER_OBJECT)
$(call objects,src/trace/bpf/tracer.c): COMPILE += -fno-lto

$(CALL_NAMES): | check-build-packages
	@mkdir -p $(@D)
	$(CC) $(CPPFLAGS) -dM -E -include sys/syscall.h -x c /dev/null | sed -n 's/^.define SYS_\([a-z0-9_]*\) .*/NAME(\1)/p' | sort >$@
$(call objects,src/trace/calls.c): $(CALL_NAMES)

$(BUILD)/core.a: $(CORE)
	@rm -f $@
	$(AR) rcs $@ $^

$(BUILD)/quietcore: $(CLI) $(BUILD)/core.a
	$(LINK) -pie $^ $(LIBS) -o $@

$(BUILD)/$(SONAME): $(LIBRARY) $(BUILD)/core.a src/lib/libquietcore.map
	$(LINK) -shared -Wl,-soname,$(SONAME),--version-script,$(filter %.map,$^) \
		$(filter-out %.map,$^) $(LIBRARY_LIBS) -o $@
	ln -sf $(SONAME) $(BUILD)/libquietcore.so

# One object, in which only the qc_ names are global, so that ours cannot clash with the user's.
$(BUILD)/libquietcore.a: $(LIBRARY) $(BUILD)/core.a
	$(CC) $(filter -flto%,$(CFLAGS)) $(if $(filter -flto%,$(CFLAGS)),$(NO_LTO_OUTPUT)) -r -nostdlib $^ \
		-o $(BUILD)/libquietcore.o
	$(OBJCOPY) --wildcard --keep-global-symbol='qc_*' $(BUILD)/libquietcore.o
	@rm -f $@
	$(AR) rcs $@ $(BUILD)/libquietcore.o
NO_LTO_OUTPUT = $(if $(findstring clang,$(shell $(CC) --version)),,-flinker-output=nolto-rel)

$(BUILD)/libquietcore-noudev.a: $(call objects,$(NOUDEV_SOURCE))
	@rm -f $@
	$(AR) rcs $@ $^
$(call objects,$(NOUDEV_SOURCE)): COMPILE += -fno-lto

manuals: $(MANUALS)
$(BUILD)/man/%: docs/man/%.scd
	@command -v $(SCDOC) >/dev/null || scripts/packages.sh --name manual
	@mkdir -p $(@D)
	$(SCDOC) <$< >$@

demo:
	@scripts/packages.sh build
	@$(MAKE) -s $(JOBS) $(BUILD)/quietcore
	@scripts/demo.sh $(BUILD) $(ISOLATE)

EXAMPLES := $(PREFIX)/share/doc/quietcore/examples
EXAMPLE_FILES := $(wildcard docs/examples/*.conf docs/examples/*.yml)
UNITS := quietcore.service quietcore-explain@.service
manual_folder = $(PREFIX)/share/man/man$(subst .,,$(suffix $(1)))
INSTALLED := $(PREFIX)/bin/quietcore $(PREFIX)/include/quietcore.h \
	$(addprefix $(LIBDIR)/,$(SONAME) libquietcore.so libquietcore.a pkgconfig/quietcore.pc) \
	$(addprefix $(LIBDIR)/libquietcore-noudev.,a so) \
	$(foreach page,$(notdir $(MANUALS)),$(call manual_folder,$(page))/$(page)) \
	$(addprefix $(EXAMPLES)/,$(notdir $(EXAMPLE_FILES))) \
	$(PREFIX)/share/bash-completion/completions/quietcore $(addprefix $(UNITDIR)/,$(UNITS))
DEFAULTS := $(SYSCONFDIR)/default/quietcore
# The unit reads that file whatever the prefix, but only a system's prefix or a chosen SYSCONFDIR writes it.
OWNS_DEFAULTS := $(filter / /usr /usr/local,$(abspath $(PREFIX)/))$(filter-out file,$(origin SYSCONFDIR))
fill = sed 's|@PREFIX@|$(PREFIX)|g; s|@LIBDIR@|$(LIBDIR)|g; s|@DEFAULTS@|$(DEFAULTS)|g; s|@SPEC@|$(SYSCONFDIR)/quietcore.conf|g; s|@VERSION@|$(VERSION)|g'
REFRESH_LINKER = $(if $(DESTDIR),:,scripts/install/ldconfig.sh "$(LIBDIR)")

install: all install-manuals
	install -D -m 755 -t "$(DESTDIR)$(PREFIX)/bin" $(BUILD)/quietcore
	install -D -m 644 -t "$(DESTDIR)$(PREFIX)/include" include/quietcore.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/$(SONAME) $(BUILD)/libquietcore.a $(BUILD)/libquietcore-noudev.a
	ln -sf $(SONAME) "$(DESTDIR)$(LIBDIR)/libquietcore.so"
	install -m 644 src/lib/noudev/libquietcore-noudev.so.in "$(DESTDIR)$(LIBDIR)/libquietcore-noudev.so"
	$(fill) src/lib/quietcore.pc.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/quietcore.pc"
	install -D -m 644 -t "$(DESTDIR)$(EXAMPLES)" $(EXAMPLE_FILES)
	install -D -m 644 scripts/install/completion.bash "$(DESTDIR)$(PREFIX)/share/bash-completion/completions/quietcore"
	for unit in $(UNITS); do \
		$(fill) scripts/install/$$unit.in | install -D -m 644 /dev/stdin "$(DESTDIR)$(UNITDIR)/$$unit" || exit; done
ifeq ($(OWNS_DEFAULTS),)
	@echo "Skipped $(DEFAULTS), which is outside $(PREFIX); the unit works without it. SYSCONFDIR=$(SYSCONFDIR) adds it."
else
	@# The unit's settings are the administrator's: never replaced, and no obstacle without root.
	@[ -e "$(DESTDIR)$(DEFAULTS)" ] || install -D -m 644 scripts/install/defaults "$(DESTDIR)$(DEFAULTS)" || \
		echo "Skipped $(DEFAULTS); the unit works without it."
endif
	$(REFRESH_LINKER)

ifeq ($(shell command -v $(SCDOC)),)
install-manuals: all
	@echo "Skipped the man pages, as $(SCDOC) is not installed. To add them, install it and run make install again."
else
install-manuals: manuals
	$(foreach page,$(MANUALS),install -D -m 644 -t "$(DESTDIR)$(call manual_folder,$(page))" $(page) &&) true
endif

uninstall:
	for file in $(INSTALLED); do rm -f "$(DESTDIR)$$file"; done
ifneq ($(OWNS_DEFAULTS),)
	! cmp -s scripts/install/defaults "$(DESTDIR)$(DEFAULTS)" || rm -f "$(DESTDIR)$(DEFAULTS)"
endif
	$(REFRESH_LINKER) >/dev/null

deb:
	@scripts/packages.sh build manual deb
	@$(MAKE) -s $(JOBS) all manuals
	+scripts/make-deb.sh $(BUILD) $(VERSION)

dist:
	@mkdir -p $(BUILD)
	tar -czf $(BUILD)/quietcore-$(VERSION).tar.gz --owner=0 --group=0 --sort=name --exclude=__pycache__ \
		--transform 's,^,quietcore-$(VERSION)/,' Makefile README.md LICENSE .ci .clang-format \
		.clang-tidy .flake8 .gitignore cpuset docs include scripts src tests

clean:
	rm -rf $(BUILD)

include tests/tests.mk
-include $(call below,$(BUILD)/obj,*.d)
