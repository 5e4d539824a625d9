noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = tools/common/json.c tools/common/json.h tools/common/pattern.h \
	tools/perf/matrix.c tools/perf/matrix.h

bin_PROGRAMS += tools/ferry_perf
tools_ferry_perf_SOURCES = tools/perf/arguments.c tools/perf/main.c tools/perf/measure.c tools/perf/pairs.c \
	tools/perf/paths.c tools/perf/perf.h tools/perf/probe.c tools/perf/support.c tools/perf/sweep.c
tools_ferry_perf_LDADD = libtools.la libbase.la $(MPI_LIBS)

# Whatever holds a table of options.
option_libraries = libbtlsettings.la libshm.la librdma.la libverbs.la libmpool.la librcache.la
if HAVE_DAT
option_libraries += libferrydat.la
endif

bin_PROGRAMS += tools/ferry_info
tools_ferry_info_SOURCES = tools/info/check.c tools/info/check.h tools/info/check_devices.c \
	tools/info/check_kernel.c tools/info/check_open_mpi.c tools/info/check_settings.c tools/info/devices.c \
	tools/info/environment.c tools/info/host.c tools/info/info.h tools/info/main.c tools/info/outline.c \
	tools/info/outline.h tools/info/params.c tools/info/ports.c tools/info/site.c tools/info/tables.c \
	tools/info/tables.h
AM_CPPFLAGS += -DFERRY_PLUGINDIR='"$(plugindir)"'
tools_ferry_info_LDADD = $(option_libraries) libparams.la libtools.la libbase.la

noinst_PROGRAMS = tools/man/reference
tools_man_reference_SOURCES = tools/man/reference.c tools/info/tables.c
tools_man_reference_LDADD = $(option_libraries) libbase.la

man_MANS += tools/man/ferry.7 tools/man/ferry_info.1 tools/man/ferry_perf.1
EXTRA_DIST += tools/man/ferry.7.in tools/man/ferry_info.1 tools/man/ferry_perf.1
CLEANFILES += tools/man/ferry.7

tools/man/ferry.7: tools/man/ferry.7.in tools/man/reference$(EXEEXT)
	$(AM_V_GEN)tools/man/reference >$@.options && \
		sed -e 's/@[V]ERSION@/$(VERSION)/' -e '/^@[O]PTIONS@/{r $@.options' -e 'd;}' $< >$@ && rm $@.options
