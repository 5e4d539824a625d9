if HAVE_DAT
noinst_LTLIBRARIES += libferrydat.la
libferrydat_la_SOURCES = btl/dat/adapter.c btl/dat/address.c btl/dat/address.h btl/dat/connect.c btl/dat/dat.h \
	btl/dat/endpoint.c btl/dat/events.c btl/dat/library.c btl/dat/library.h btl/dat/memory.c btl/dat/poll.c \
	btl/dat/post.c btl/dat/rail.c btl/dat/rail.h btl/dat/registry.c btl/dat/retire.c btl/dat/settings.c \
	btl/dat/shared.c
libferrydat_la_LIBADD = -ldl
endif
