UNIT_TESTS += test/shm/ring test/shm/transport test/shm/setup
THREADED_TESTS += test/shm/ring test/shm/transport
TEST_AIDS += test/shm/confined test/shm/no_attach

SHM_TEST_LIBS = libshm.la libbase.la $(CMOCKA_LIBS)

test_shm_ring_CFLAGS = $(TEST_CFLAGS)
test_shm_ring_LDADD = $(SHM_TEST_LIBS)
test_shm_transport_SOURCES = test/shm/transport.c test/shm/ranks.c test/shm/ranks.h
test_shm_transport_CFLAGS = $(TEST_CFLAGS)
test_shm_transport_LDADD = $(SHM_TEST_LIBS)
test_shm_setup_SOURCES = test/shm/setup.c test/shm/ranks.c test/shm/ranks.h
test_shm_setup_CFLAGS = $(TEST_CFLAGS)
test_shm_setup_LDADD = $(SHM_TEST_LIBS)

test_shm_confined_SOURCES = test/shm/confined.c test/shm/seccomp.h
test_shm_confined_CFLAGS = $(TEST_CFLAGS)
test_shm_confined_LDADD = $(MPI_LIBS)
test_shm_no_attach_SOURCES = test/shm/no_attach.c test/shm/seccomp.h
test_shm_no_attach_CFLAGS = $(TEST_CFLAGS)
