# libparams needs no Open MPI, so that the tools can link it.
noinst_LTLIBRARIES += libparams.la libhost.la
libparams_la_SOURCES = opal/host/log.c opal/host/log.h opal/host/once.c opal/host/once.h opal/host/openib.c \
	opal/host/openib.h opal/host/params.c opal/host/params.h
libhost_la_SOURCES = opal/host/btl.h opal/host/event.c opal/host/event.h opal/host/guard.c opal/host/guard.h \
	opal/host/ompi.h opal/host/process.c opal/host/process.h opal/host/pthreads.h opal/host/variables.c \
	opal/host/variables.h
libhost_la_LIBADD = libparams.la $(EVENT_LIBS)

UNIT_TESTS += test/unit/params
test_unit_params_SOURCES = test/unit/params.c test/unit/unit.h
test_unit_params_CFLAGS = $(TEST_CFLAGS)
test_unit_params_LDADD = libparams.la libbase.la $(CMOCKA_LIBS)
