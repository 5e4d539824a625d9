TEST_AIDS += test/faults/traffic
test_faults_traffic_SOURCES = test/faults/traffic.c test/mpi/suite/harness.c test/mpi/suite/pattern.c
test_faults_traffic_LDADD = $(MPI_LIBS)

EXTRA_DIST += test/faults/endurance test/faults/run test/faults/scenarios test/faults/traffic.sh
