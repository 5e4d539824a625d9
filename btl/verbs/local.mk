EXTRA_DIST += btl/verbs/verbs.h
