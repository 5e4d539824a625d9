# The model is linked in place of libibverbs and librdmacm.
EXTRA_LTLIBRARIES += libmodel.la
libmodel_la_SOURCES = test/model/fabric/address.c test/model/fabric/async.c test/model/fabric/cm.h \
	test/model/fabric/cm_connect.c test/model/fabric/cm_event.c test/model/fabric/cm_id.c \
	test/model/fabric/cm_wire.c test/model/fabric/cq.c test/model/fabric/datagram.c \
	test/model/fabric/device.c test/model/fabric/fabric.h test/model/fabric/fault.c test/model/fabric/heap.c \
	test/model/fabric/interfaces.c test/model/fabric/memory.c test/model/fabric/names.c \
	test/model/fabric/objects.h test/model/fabric/placement.c test/model/fabric/post.c \
	test/model/fabric/profile.c test/model/fabric/profile.h test/model/fabric/qp.c \
	test/model/fabric/qp_state.c test/model/fabric/receive.c test/model/fabric/requester.c \
	test/model/fabric/responder.c test/model/fabric/ring.c test/model/fabric/rules.h \
	test/model/fabric/schedule.c test/model/fabric/srq.c test/model/fabric/verdict.c \
	test/model/fabric/world.c test/model/fabric/world.h

MODEL_TESTS += test/model/self/rules test/model/self/habits
test_model_self_rules_SOURCES = test/model/self/rules.c test/model/self/pair.c test/model/self/pair.h
test_model_self_rules_CFLAGS = $(TEST_CFLAGS)
test_model_self_rules_LDADD = libmodel.la $(CMOCKA_LIBS)
test_model_self_habits_SOURCES = test/model/self/habits.c test/model/self/pair.c test/model/self/pair.h
test_model_self_habits_CFLAGS = $(TEST_CFLAGS)
test_model_self_habits_LDADD = libmodel.la $(CMOCKA_LIBS)
