TEST_AIDS += test/mpi/btl_probe
test_mpi_btl_probe_SOURCES = test/mpi/probe/probe.h test/mpi/probe/calls.c test/mpi/probe/counters.c \
	test/mpi/probe/main.c test/mpi/probe/waiting.c
test_mpi_btl_probe_CFLAGS = $(TEST_CFLAGS)
test_mpi_btl_probe_LDADD = $(MPI_LIBS) -lopen-pal
