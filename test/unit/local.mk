UNIT_TESTS += test/unit/base
test_unit_base_SOURCES = test/unit/base.c test/unit/unit.h
test_unit_base_CFLAGS = $(TEST_CFLAGS)
test_unit_base_LDADD = libbase.la $(CMOCKA_LIBS)

UNIT_TESTS += test/unit/rdma
test_unit_rdma_CFLAGS = $(TEST_CFLAGS)
test_unit_rdma_LDADD = librdma.la libbase.la $(CMOCKA_LIBS)
