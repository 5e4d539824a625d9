noinst_LTLIBRARIES += librdma.la
librdma_la_SOURCES = \
	btl/rdma/atomic.c btl/rdma/atomic.h btl/rdma/block.c btl/rdma/channel.c btl/rdma/channel.h \
	btl/rdma/chores.c btl/rdma/chores.h btl/rdma/conn.c btl/rdma/conn.h btl/rdma/connect.c \
	btl/rdma/connect.h btl/rdma/control.c btl/rdma/control.h btl/rdma/device.h btl/rdma/engine.c \
	btl/rdma/engine.h btl/rdma/hello.c btl/rdma/hello.h btl/rdma/inbox.c btl/rdma/inbox.h \
	btl/rdma/leave.c btl/rdma/leave.h btl/rdma/link.c btl/rdma/link.h btl/rdma/pool.c \
	btl/rdma/pool.h btl/rdma/post.c btl/rdma/post.h btl/rdma/pump.c btl/rdma/pump.h \
	btl/rdma/queues.c btl/rdma/queues.h btl/rdma/receive.c btl/rdma/receive.h btl/rdma/recovery.c \
	btl/rdma/recovery.h btl/rdma/region.c btl/rdma/region.h btl/rdma/ring.c btl/rdma/ring.h \
	btl/rdma/rma.c btl/rdma/rma.h btl/rdma/route.c btl/rdma/route.h btl/rdma/send.c \
	btl/rdma/send.h btl/rdma/settings.c btl/rdma/settings.h btl/rdma/state.h btl/rdma/stripe.c \
	btl/rdma/stripe.h btl/rdma/upcalls.c btl/rdma/wire.h
