/* SPDX-License-Identifier: BSD-3-Clause */
/* MCA parameters as the user set them, read without Open MPI and without registering their names. */
#ifndef FERRY_OPAL_HOST_PARAMS_H
#define FERRY_OPAL_HOST_PARAMS_H

#include "opal/base/option.h"

struct ferry_param {
    char *name, *value;
    char *source; /* "the environment", which includes mpirun's command line, or "FILE:LINE" */
};

/* Each name is held once, with the value that wins. */
struct ferry_params {
    struct ferry_param *items;
    size_t count;
    char *marked_file; /* one that begins with a byte-order mark, which hides its first line from Open MPI; or
                          NULL */
};

/* Reads the override file, then OMPI_MCA_* in the environment, then the files of a list with commas or
 * colons, each winning over what follows. Missing files are passed over, and either argument may be NULL. */
void ferry_params_read(struct ferry_params *params, const char *override_file, const char *files);
/* The same with the files that an Open MPI with this sysconfdir reads, or those named in the environment. */
void ferry_params_read_usual(struct ferry_params *params, const char *sysconfdir);
void ferry_params_release(struct ferry_params *params);

const struct ferry_param *ferry_params_find(const struct ferry_params *params, const char *name);

#endif
