noinst_LTLIBRARIES += libbase.la
libbase_la_SOURCES = opal/base/clock.h opal/base/compiler.h opal/base/counter.h opal/base/list.h \
	opal/base/intervals.c opal/base/intervals.h \
	opal/base/log.c opal/base/log.h opal/base/option.c opal/base/option.h opal/base/table.c opal/base/table.h \
	opal/base/text.c opal/base/text.h

include opal/host/local.mk
