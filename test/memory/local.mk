UNIT_TESTS += test/unit/intervals test/unit/mpool test/unit/rcache test/unit/watch
THREADED_TESTS += test/unit/mpool test/unit/rcache test/unit/watch

test_unit_intervals_CFLAGS = $(TEST_CFLAGS)
test_unit_intervals_LDADD = libbase.la $(CMOCKA_LIBS)
test_unit_mpool_CFLAGS = $(TEST_CFLAGS)
test_unit_mpool_LDADD = libmpool.la libbase.la $(CMOCKA_LIBS)
test_unit_rcache_CFLAGS = $(TEST_CFLAGS) -Wno-missing-field-initializers
test_unit_rcache_LDADD = librcache.la libbase.la $(CMOCKA_LIBS)
test_unit_watch_CFLAGS = $(TEST_CFLAGS) -Wno-missing-field-initializers
test_unit_watch_LDADD = librcache.la libmpool.la libbase.la $(CMOCKA_LIBS)

TEST_AIDS += test/memory/memory_suite
test_memory_memory_suite_SOURCES = test/memory/memory.h test/memory/benchmark.c test/memory/blocks.c \
	test/memory/limits.c test/memory/main.c test/memory/module.c test/memory/module.h test/memory/routes.c \
	test/memory/routes.h test/memory/stale.c test/memory/support.c test/mpi/suite/harness.c test/mpi/suite/pattern.c
test_memory_memory_suite_LDADD = $(MPI_LIBS) -lopen-pal

# Without -rpath, libtool makes no shared object.
EXTRA_LTLIBRARIES += test/memory/old_mounts.la
test_memory_old_mounts_la_CFLAGS = $(TEST_CFLAGS)
test_memory_old_mounts_la_LDFLAGS = $(PLUGIN_LDFLAGS) -rpath /nowhere
test-programs: test/memory/old_mounts.la
