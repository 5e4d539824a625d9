TEST_AIDS += test/tools/spoiled_perf test/tools/without
test_tools_spoiled_perf_SOURCES = test/tools/spoil.c $(tools_ferry_perf_SOURCES)
test_tools_spoiled_perf_LDADD = $(tools_ferry_perf_LDADD)
test_tools_without_SOURCES = test/tools/without.c

UNIT_TESTS += test/unit/tools
test_unit_tools_SOURCES = test/unit/tools.c
test_unit_tools_CFLAGS = $(TEST_CFLAGS)
test_unit_tools_LDADD = libtools.la $(CMOCKA_LIBS)

EXTRA_DIST += test/tools/common.sh test/tools/jobs test/tools/run
