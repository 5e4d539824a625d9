# librcache needs no Open MPI, so that the tools and the tests can link it.
noinst_LTLIBRARIES += librcache.la
librcache_la_SOURCES = rcache/cache.c rcache/cache.h rcache/ferry.h rcache/hooks.c rcache/hooks.h rcache/maps.c \
	rcache/maps.h rcache/memlock.h rcache/releases.c rcache/releases.h rcache/settings.c rcache/settings.h \
	rcache/userfault.c rcache/userfault.h rcache/watch.c rcache/watch.h

plugin_LTLIBRARIES += mca_rcache_ferry.la
mca_rcache_ferry_la_SOURCES = rcache/component.c
mca_rcache_ferry_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_rcache_ferry_la_LIBADD = librcache.la libhost.la libbase.la $(OPAL_LIBS) -ldl
