# One Makefile builds everything. Each folder's local.mk adds to the variables below.
#
# Source is compiled once, with the default flags, into convenience libraries that the plug-ins, the tools and
# the tests share. Test code takes TEST_CFLAGS instead, which leaves out -Wconversion and -Werror.

ACLOCAL_AMFLAGS = -I m4
AM_CPPFLAGS = -D_GNU_SOURCE -iquote $(top_builddir) -iquote $(top_srcdir) \
	$(OMPI_CPPFLAGS) $(VERBS_CFLAGS) $(HWLOC_CFLAGS) $(EVENT_CFLAGS)
COMMON_CFLAGS = -std=gnu11 -pthread -Wall -Wextra $(SANITIZER)
AM_CFLAGS = $(COMMON_CFLAGS) -fvisibility=hidden -fno-plt -Wconversion -Wshadow -Wstrict-prototypes \
	-Wmissing-prototypes $(WERROR)
TEST_CFLAGS = $(COMMON_CFLAGS) -Wno-unused-parameter $(CMOCKA_CFLAGS)
PLUGIN_LDFLAGS = -module -avoid-version -shared

plugin_LTLIBRARIES =
noinst_LTLIBRARIES =
bin_PROGRAMS =
man_MANS =
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS) $(EXTRA_LTLIBRARIES)
EXTRA_DIST = .clang-format LICENSE README.md autogen.sh contrib docs

# cmocka programs; those of them that use threads; cmocka programs on the verbs model; what the runners start.
UNIT_TESTS =
THREADED_TESTS =
MODEL_TESTS =
TEST_AIDS =
EXTRA_PROGRAMS = $(UNIT_TESTS) $(MODEL_TESTS) $(TEST_AIDS)
EXTRA_LTLIBRARIES =

include opal/local.mk
include btl/local.mk
include mpool/local.mk
include rcache/local.mk
include tools/local.mk
include test/local.mk

# Open MPI would try to open the libtool archives beside the plug-ins, so only the shared objects are kept.
install-data-hook:
	for plugin in $(notdir $(plugin_LTLIBRARIES)); do rm -f "$(DESTDIR)$(plugindir)/$$plugin"; done

uninstall-hook:
	for plugin in $(notdir $(plugin_LTLIBRARIES:.la=.so)); do rm -f "$(DESTDIR)$(plugindir)/$$plugin"; done
