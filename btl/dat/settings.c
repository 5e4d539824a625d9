/* SPDX-License-Identifier: BSD-3-Clause */
#include "btl/dat/address.h"
#include "btl/dat/dat.h"

static const struct ferry_option rows[] = {
    {FERRY_OPTION(struct ferry_dat_settings, dat_library, TEXT, "libdat2.so.2"),
     .help = "The DAT 2.0 registry library, by name or by path. It is loaded only if transports lists dat."},
    {FERRY_OPTION(struct ferry_dat_settings, dat_port_min, NUMBER, "21000"), .least = FERRY_DAT_LOWEST_PORT,
     .most = FERRY_DAT_HIGHEST_PORT,
     .help = "The first port (connection qualifier) that a rank may listen on over DAT. The scm provider "
             "listens on the TCP port 1000 higher."},
    {FERRY_OPTION(struct ferry_dat_settings, dat_port_range, NUMBER, "4096"), .least = 1,
     .most = FERRY_DAT_HIGHEST_PORT - FERRY_DAT_LOWEST_PORT + 1,
     .help = "How many ports, from dat_port_min up to at most 64535, may be tried. Each rank on a host needs "
             "one for each adapter."},
};

const struct ferry_options ferry_dat_options = {.framework = "btl",
                                                .rows = rows,
                                                .count = FERRY_COUNT_OF(rows),
                                                .size = sizeof(struct ferry_dat_settings)};
