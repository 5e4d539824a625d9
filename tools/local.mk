noinst_LTLIBRARIES += libtools.la
libtools_la_SOURCES = tools/common/json.c tools/common/json.h tools/common/pattern.h \
	tools/perf/matrix.c tools/perf/matrix.h

bin_PROGRAMS += tools/ferry_perf
tools_ferry_perf_SOURCES = tools/perf/arguments.c tools/perf/main.c tools/perf/measure.c tools/perf/pairs.c \
	tools/perf/paths.c tools/perf/perf.h tools/perf/probe.c tools/perf/support.c tools/perf/sweep.c
tools_ferry_perf_LDADD = libtools.la libbase.la $(MPI_LIBS)
