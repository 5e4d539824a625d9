# The options need no Open MPI, so that the tools can link them.
noinst_LTLIBRARIES += libbtlsettings.la
libbtlsettings_la_SOURCES = btl/mca/settings.c btl/mca/settings.h

plugin_LTLIBRARIES += mca_btl_ferry.la
mca_btl_ferry_la_SOURCES = $(SHM_MODULE_SOURCES) \
	btl/mca/slots.c btl/mca/slots.h btl/mca/buffers.c btl/mca/buffers.h btl/mca/callers.c btl/mca/callers.h \
	btl/mca/component.c btl/mca/component.h btl/mca/counters.c btl/mca/counters.h btl/mca/devices.c btl/mca/devices.h \
	btl/mca/handle.c btl/mca/handle.h btl/mca/lock.h btl/mca/pins.c btl/mca/pins.h btl/mca/profile.c btl/mca/profile.h \
	btl/mca/progress.c btl/mca/progress.h btl/mca/rdma_messages.c btl/mca/rdma_messages.h btl/mca/rdma_module.c \
	btl/mca/rdma_module.h btl/mca/rdma_transfers.c btl/mca/rdma_transfers.h btl/mca/reach.c btl/mca/reach.h \
	btl/mca/record.c btl/mca/record.h btl/mca/report.c btl/mca/report.h btl/mca/spares.h btl/mca/thread.c \
	btl/mca/thread.h btl/mca/wait.c btl/mca/wait.h btl/mca/window.c btl/mca/window.h btl/mca/window_ops.c \
	btl/mca/window_ops.h btl/mca/pending.h
mca_btl_ferry_la_LDFLAGS = $(PLUGIN_LDFLAGS)
mca_btl_ferry_la_LIBADD = libbtlsettings.la libshm.la librdma.la libverbs.la libhost.la libbase.la $(OPAL_LIBS) -ldl
if HAVE_DAT
mca_btl_ferry_la_LIBADD += libferrydat.la
endif
