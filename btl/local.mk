EXTRA_DIST += btl/common/atomic.h

include btl/rdma/local.mk
include btl/verbs/local.mk
include btl/dat/local.mk
include btl/shm/local.mk
include btl/mca/local.mk
