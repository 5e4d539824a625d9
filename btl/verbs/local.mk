noinst_LTLIBRARIES += libverbs.la
libverbs_la_SOURCES = btl/verbs/adapter.c btl/verbs/adapter.h btl/verbs/address.c btl/verbs/address.h \
	btl/verbs/choice.c btl/verbs/choice.h btl/verbs/completions.c btl/verbs/completions.h \
	btl/verbs/connection.c btl/verbs/connection.h btl/verbs/device_file.c btl/verbs/device_file.h \
	btl/verbs/events.c btl/verbs/filter.c btl/verbs/filter.h btl/verbs/ip.c btl/verbs/ip.h \
	btl/verbs/listener.c btl/verbs/listener.h btl/verbs/mailbox.c btl/verbs/mailbox.h btl/verbs/note.c \
	btl/verbs/note.h btl/verbs/probe.c btl/verbs/probe.h btl/verbs/queue_pair.c btl/verbs/queue_pair.h \
	btl/verbs/rail.c btl/verbs/rail.h btl/verbs/rdmacm.c btl/verbs/settings.c btl/verbs/shared_queue.c \
	btl/verbs/socket.c btl/verbs/survey.c btl/verbs/system.c btl/verbs/system.h btl/verbs/timer.c \
	btl/verbs/timer.h btl/verbs/udcm.c btl/verbs/verbs.c btl/verbs/verbs.h
libverbs_la_LIBADD = $(VERBS_LIBS) $(HWLOC_LIBS)
