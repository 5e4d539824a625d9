include test/unit/local.mk
include test/model/local.mk
include test/memory/local.mk
include test/mpi/local.mk
include test/shm/local.mk
include test/mpi/probe/local.mk
include test/dat/local.mk
include test/faults/local.mk
include test/tools/local.mk

EXTRA_DIST += test/run-cmocka test/fuzz

.PHONY: unit-programs threaded-programs model-programs test-programs check-unit check-threaded check-model
unit-programs: $(UNIT_TESTS)
threaded-programs: $(THREADED_TESTS)
model-programs: $(MODEL_TESTS)
test-programs: $(EXTRA_PROGRAMS)

check-unit: $(UNIT_TESTS)
	@$(srcdir)/test/run-cmocka $^
check-threaded: $(THREADED_TESTS)
	@$(srcdir)/test/run-cmocka $^
check-model: $(MODEL_TESTS)
	@$(srcdir)/test/run-cmocka $^

if HAVE_CMOCKA
check-local: check-unit check-model check-mpi
else
check-local: check-mpi
	@echo "SKIP: unit and model tests (cmocka is missing: install libcmocka-dev)"
endif
