if HAVE_DAT
noinst_LTLIBRARIES += libferrydat.la
libferrydat_la_SOURCES = btl/dat/dat.h btl/dat/settings.c
endif
