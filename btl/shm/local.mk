noinst_LTLIBRARIES += libshm.la
libshm_la_SOURCES = btl/shm/chunk.c btl/shm/copy.c btl/shm/direct.c btl/shm/helper.c btl/shm/internal.h \
	btl/shm/layout.h btl/shm/mapping.c btl/shm/origin.c btl/shm/peer.c btl/shm/progress.c btl/shm/receive.c \
	btl/shm/receive.h btl/shm/ring.c btl/shm/ring.h btl/shm/segment.c btl/shm/send.c btl/shm/send.h \
	btl/shm/serve.c btl/shm/settings.c btl/shm/settings.h btl/shm/shm.c btl/shm/shm.h btl/shm/sockets.c \
	btl/shm/tuner.c btl/shm/tuner.h btl/shm/yama.c btl/shm/yama.h

# Part of the BTL plug-in.
SHM_MODULE_SOURCES = btl/mca/shm_internal.h btl/mca/shm_module.c btl/mca/shm_module.h btl/mca/shm_progress.h btl/mca/shm_send.c \
	btl/mca/shm_transfer.c
