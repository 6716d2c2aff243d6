# Each directory lists its own files in a sources.am.

# Autoconf's PACKAGE_* macros would collide with those of httpd and PHP.
DEFS = -DXP_VERSION='"$(VERSION)"' -DXP_DEFAULT_STATE_DIR='"$(localstatedir)/lib/xprof"'
AM_CPPFLAGS = -I$(srcdir) $(APR_CPPFLAGS) $(PCRE2_CFLAGS) $(LIBRARIES_CFLAGS) \
	-DPCRE2_CODE_UNIT_WIDTH=8

# The module and the probe each hold a copy of the engine, and under mod_php they share a
# process: hidden symbols keep the copies apart. The linker drops what a copy does not call.
AM_CFLAGS = -std=gnu11 -fPIC -pthread -fvisibility=hidden -ffunction-sections -fdata-sections \
	-fno-plt $(LTO_CFLAGS) $(WARNING_FLAGS) $(SANITIZER_FLAGS)
LINKER_FLAGS = -Wl,--gc-sections -Wl,--as-needed
AM_LDFLAGS = $(LINKER_FLAGS) $(NO_LTO_LDFLAGS)
ENGINE_LIBS = libengine.a $(APR_LIBS) $(PCRE2_LIBS) $(LIBRARIES_LIBS) -lm

BUILT_SOURCES =
CLEANFILES =
EXTRA_DIST = LICENSE
check_PROGRAMS =

ARFLAGS = cr
noinst_LIBRARIES = libengine.a
libengine_a_SOURCES =

module_PROGRAMS = mod_xprof.so
mod_xprof_so_SOURCES =
nodist_mod_xprof_so_SOURCES =
mod_xprof_so_CPPFLAGS = $(AM_CPPFLAGS) $(HTTPD_CPPFLAGS)
mod_xprof_so_LDFLAGS = $(LINKER_FLAGS) -shared
mod_xprof_so_LDADD = $(ENGINE_LIBS)

if WITH_PHP
extension_PROGRAMS = xprof.so
endif
xprof_so_SOURCES =
xprof_so_CPPFLAGS = $(AM_CPPFLAGS) $(PHP_CPPFLAGS)
xprof_so_LDFLAGS = $(LINKER_FLAGS) -shared
xprof_so_LDADD = libengine.a $(APR_LIBS) $(PCRE2_LIBS) -lm

include engine/base/sources.am
include engine/encoding/sources.am
include engine/time/sources.am
include engine/arch/sources.am
include engine/sql/sources.am
include engine/protocol/sources.am
include engine/shm/sources.am
include engine/redact/sources.am
include engine/profile/sources.am
include engine/collector/sources.am
include engine/trace/sources.am
include engine/callgraph/sources.am
include engine/monitor/sources.am
include engine/sampler/sources.am
include engine/store/sources.am
include engine/watch/sources.am
include engine/services/sources.am
include engine/php/sources.am
include mod_xprof/sources.am
include mod_xprof/tracing/sources.am
include mod_xprof/dashboard/sources.am
include tests/unit/sources.am
include tests/fuzz/sources.am
include conf/sources.am

.PHONY: check-programs
check-programs: $(check_PROGRAMS)
