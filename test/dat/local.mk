EXTRA_DIST += test/dat/cma.conf test/dat/scm.conf

if HAVE_DAT
UNIT_TESTS += test/unit/dat
test_unit_dat_SOURCES = test/unit/dat.c
test_unit_dat_CFLAGS = $(TEST_CFLAGS)
test_unit_dat_LDADD = libferrydat.la libbase.la $(CMOCKA_LIBS)

TEST_AIDS += test/dat/device
test_dat_device_SOURCES = test/dat/device.c
test_dat_device_CFLAGS = $(TEST_CFLAGS)
test_dat_device_LDADD = libferrydat.la libbase.la $(CMOCKA_LIBS)
endif
