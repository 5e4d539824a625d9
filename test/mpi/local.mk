TEST_AIDS += test/mpi/mpi_suite
test_mpi_mpi_suite_SOURCES = test/mpi/suite/suite.h test/mpi/suite/atomics.c test/mpi/suite/buffers.c \
	test/mpi/suite/children.c test/mpi/suite/collectives.c test/mpi/suite/datatypes.c test/mpi/suite/dynamic.c \
	test/mpi/suite/exchange.c test/mpi/suite/floods.c test/mpi/suite/harness.c test/mpi/suite/lifetime.c \
	test/mpi/suite/main.c test/mpi/suite/messages.c test/mpi/suite/outside.c test/mpi/suite/pattern.c \
	test/mpi/suite/sizes.c test/mpi/suite/threads.c test/mpi/suite/windows.c
test_mpi_mpi_suite_LDADD = $(MPI_LIBS)

EXTRA_DIST += test/lab/run test/mpi/README.md test/mpi/exchange.py test/mpi/hpccinf.txt test/mpi/jobs \
	test/mpi/launch.sh test/mpi/run

# The jobs run over an installation of their own, which leaves the real one alone.
check_prefix = $(abs_builddir)/check-prefix

.PHONY: check-mpi
check-mpi: all-am test-programs
	@$(MAKE) -s install prefix='$(check_prefix)' bindir='$(check_prefix)/bin' mandir='$(check_prefix)/share/man' \
		plugindir='$(check_prefix)/lib/openmpi' DESTDIR=
	@export FERRY_BUILD='$(abs_builddir)' FERRY_PREFIX='$(check_prefix)'; \
		$(srcdir)/test/mpi/run && $(srcdir)/test/tools/run

clean-local:
	rm -rf '$(check_prefix)'

# Without -rpath, libtool makes no shared object.
EXTRA_LTLIBRARIES += test/mpi/old_kernel.la
test_mpi_old_kernel_la_CFLAGS = $(TEST_CFLAGS)
test_mpi_old_kernel_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
test-programs: test/mpi/old_kernel.la
