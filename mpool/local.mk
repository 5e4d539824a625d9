# libmpool needs no Open MPI, so that the tools and the tests can link it.
noinst_LTLIBRARIES += libmpool.la
libmpool_la_SOURCES = mpool/allocator.c mpool/allocator.h mpool/arena.c mpool/arena.h mpool/ferry.h mpool/hints.c \
	mpool/hints.h mpool/numa.c mpool/numa.h mpool/pages.c mpool/pages.h mpool/settings.c mpool/settings.h
libmpool_la_LIBADD = $(HWLOC_LIBS)

plugin_LTLIBRARIES += mca_mpool_ferry.la
mca_mpool_ferry_la_SOURCES = mpool/component.c
mca_mpool_ferry_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_mpool_ferry_la_LIBADD = libmpool.la libhost.la libbase.la $(OPAL_LIBS)
