UNIT_TESTS += test/unit/base
test_unit_base_SOURCES = test/unit/base.c test/unit/unit.h
test_unit_base_CFLAGS = $(TEST_CFLAGS)
test_unit_base_LDADD = libbase.la $(CMOCKA_LIBS)
