noinst_LTLIBRARIES += libshm.la
libshm_la_SOURCES = btl/shm/layout.h btl/shm/settings.c btl/shm/settings.h
