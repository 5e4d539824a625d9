# The model is linked in place of libibverbs and librdmacm.
EXTRA_LTLIBRARIES += libmodel.la
libmodel_la_SOURCES = test/model/fabric/address.c test/model/fabric/async.c test/model/fabric/cm.h \
	test/model/fabric/cm_connect.c test/model/fabric/cm_event.c test/model/fabric/cm_id.c \
	test/model/fabric/cm_wire.c test/model/fabric/cq.c test/model/fabric/datagram.c \
	test/model/fabric/device.c test/model/fabric/fabric.h test/model/fabric/fault.c test/model/fabric/heap.c \
	test/model/fabric/memory.c test/model/fabric/names.c \
	test/model/fabric/objects.h test/model/fabric/placement.c test/model/fabric/post.c \
	test/model/fabric/profile.c test/model/fabric/profile.h test/model/fabric/qp.c \
	test/model/fabric/qp_state.c test/model/fabric/receive.c test/model/fabric/requester.c \
	test/model/fabric/responder.c test/model/fabric/ring.c test/model/fabric/rules.h \
	test/model/fabric/schedule.c test/model/fabric/srq.c test/model/fabric/straggler.c test/model/fabric/verdict.c \
	test/model/fabric/world.c test/model/fabric/world.h

MODEL_TESTS += test/model/self/rules test/model/self/habits
test_model_self_rules_SOURCES = test/model/self/rules.c test/model/self/pair.c test/model/self/pair.h
test_model_self_rules_CFLAGS = $(TEST_CFLAGS)
test_model_self_rules_LDADD = libmodel.la $(CMOCKA_LIBS)
test_model_self_habits_SOURCES = test/model/self/habits.c test/model/self/pair.c test/model/self/pair.h
test_model_self_habits_CFLAGS = $(TEST_CFLAGS)
test_model_self_habits_LDADD = libmodel.la $(CMOCKA_LIBS)

EXTRA_LTLIBRARIES += libcluster.la
libcluster_la_SOURCES = test/model/engine/cluster.c test/model/engine/cluster.h test/model/engine/garble.c \
	test/model/engine/garble.h test/model/engine/messages.c test/model/engine/operations.c \
	test/model/engine/run.c test/model/engine/trial.c test/model/engine/trial.h test/model/engine/work.c \
	test/model/engine/system.c test/model/engine/work.h
libcluster_la_CFLAGS = $(TEST_CFLAGS)
CLUSTER_LIBS = libcluster.la libmodel.la librdma.la libverbs.la libbase.la $(CMOCKA_LIBS)

MODEL_TESTS += test/model/engine/traffic test/model/engine/connections test/model/engine/recovery \
	test/model/engine/malformed test/model/engine/scale test/model/engine/footprint \
	test/model/engine/addressing test/model/engine/sockets test/model/engine/locality test/model/engine/scarcity
test_model_engine_traffic_SOURCES = test/model/engine/traffic.c
test_model_engine_traffic_CFLAGS = $(TEST_CFLAGS)
test_model_engine_traffic_LDADD = $(CLUSTER_LIBS)
test_model_engine_connections_SOURCES = test/model/engine/connections.c
test_model_engine_connections_CFLAGS = $(TEST_CFLAGS)
test_model_engine_connections_LDADD = $(CLUSTER_LIBS)
test_model_engine_recovery_SOURCES = test/model/engine/recovery.c
test_model_engine_recovery_CFLAGS = $(TEST_CFLAGS)
test_model_engine_recovery_LDADD = $(CLUSTER_LIBS)
test_model_engine_malformed_SOURCES = test/model/engine/malformed.c
test_model_engine_malformed_CFLAGS = $(TEST_CFLAGS)
test_model_engine_malformed_LDADD = $(CLUSTER_LIBS)
test_model_engine_scale_SOURCES = test/model/engine/scale.c
test_model_engine_scale_CFLAGS = $(TEST_CFLAGS)
test_model_engine_scale_LDADD = $(CLUSTER_LIBS)
test_model_engine_footprint_SOURCES = test/model/engine/footprint.c
test_model_engine_footprint_CFLAGS = $(TEST_CFLAGS)
test_model_engine_footprint_LDADD = $(CLUSTER_LIBS)
test_model_engine_addressing_SOURCES = test/model/engine/addressing.c
test_model_engine_addressing_CFLAGS = $(TEST_CFLAGS)
test_model_engine_addressing_LDADD = $(CLUSTER_LIBS)
test_model_engine_sockets_SOURCES = test/model/engine/sockets.c
test_model_engine_sockets_CFLAGS = $(TEST_CFLAGS)
test_model_engine_sockets_LDADD = $(CLUSTER_LIBS)
test_model_engine_locality_SOURCES = test/model/engine/locality.c
test_model_engine_locality_CFLAGS = $(TEST_CFLAGS)
test_model_engine_locality_LDADD = libverbs.la libbase.la $(CMOCKA_LIBS)
test_model_engine_scarcity_SOURCES = test/model/engine/scarcity.c
test_model_engine_scarcity_CFLAGS = $(TEST_CFLAGS)
test_model_engine_scarcity_LDFLAGS = -Wl,--wrap=malloc,--wrap=realloc
test_model_engine_scarcity_LDADD = $(CLUSTER_LIBS)
