/* SPDX-License-Identifier: BSD-3-Clause */
/* MCA parameters as the user set them, read without Open MPI and without registering their names. */
#ifndef FERRY_OPAL_HOST_PARAMS_H
#define FERRY_OPAL_HOST_PARAMS_H

#include "opal/base/option.h"

struct ferry_param {
    char *name, *value;
    char *typed;  /* the value as Open MPI takes it, with any blanks and carriage return at its ends */
    char *source; /* "the environment", which includes mpirun's command line, or "FILE:LINE" */
};

/* What Open MPI complains of, or misreads, in a file. */
enum ferry_flaw { FERRY_FLAW_MARK, FERRY_FLAW_CRLF, FERRY_FLAW_JUNK, FERRY_FLAWS };

/* Each name is held once, with the value that wins. */
struct ferry_params {
    struct ferry_param *items;
    size_t count;
    char *flaws[FERRY_FLAWS]; /* "FILE:LINE" of the first of each kind, or NULL */
};

/* Reads the override file, then OMPI_MCA_* in the environment, then the files of a list with commas or
 * colons, each winning over what follows. Missing files are passed over, and either argument may be NULL. */
void ferry_params_read(struct ferry_params *params, const char *override_file, const char *files);
/* The same with the files that an Open MPI with this sysconfdir reads, or those named in the environment. */
void ferry_params_read_usual(struct ferry_params *params, const char *sysconfdir);
void ferry_params_release(struct ferry_params *params);

const struct ferry_param *ferry_params_find(const struct ferry_params *params, const char *name);

#endif
