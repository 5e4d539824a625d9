EXTRA_DIST += test/dat/cma.conf test/dat/scm.conf

if HAVE_DAT
TEST_AIDS += test/dat/device
test_dat_device_SOURCES = test/dat/device.c
test_dat_device_CFLAGS = $(TEST_CFLAGS)
test_dat_device_LDADD = libferrydat.la libbase.la $(CMOCKA_LIBS)
endif
