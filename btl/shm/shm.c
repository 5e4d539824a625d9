/* SPDX-License-Identifier: BSD-3-Clause */
/* Opening and closing the transport. */
#include "btl/shm/internal.h"
#include "btl/shm/yama.h"
#include "opal/base/clock.h"

#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum { FAREWELL_SECONDS = 5, FAREWELL_NAP_MICROSECONDS = 200 };

static uint64_t namespace_of(const char *path)
{
    struct stat file;
    return stat(path, &file) == 0 ? file.st_ino : 0;
}

/* Containers share their kernel's boot id, whatever their host names. Without /proc the name must do. */
static void identify_host(uint8_t *id, size_t size)
{
    char text[256] = "";
    FILE *file = fopen("/proc/sys/kernel/random/boot_id", "re");
    if (!file || !fgets(text, sizeof text, file))
        gethostname(text, sizeof text - 1);
    if (file)
        fclose(file);
    for (size_t i = 0; text[i]; i++)
        id[i % size] = (uint8_t)(id[i % size] * 31 + (uint8_t)text[i]);
}

static bool make_card(struct ferry_shm_card *card, char *why)
{
    uint64_t secrets[2];
    if (getentropy(secrets, sizeof secrets) != 0)
        return ferry_because(why, "getrandom failed: %s. Allow it", strerror(errno));
    card->version = FERRY_SHM_VERSION;
    identify_host(card->boot_id, sizeof card->boot_id);
    card->pid_namespace = namespace_of("/proc/self/ns/pid");
    card->net_namespace = namespace_of("/proc/self/ns/net");
    card->name = secrets[0];
    card->token = secrets[1];
    card->token_address = (uintptr_t)&card->token;
    return true;
}

static void initialize(struct ferry_shm *shm, const struct ferry_shm_host *host,
                       const struct ferry_shm_settings *settings)
{
    memset(shm, 0, sizeof *shm);
    shm->host = *host;
    shm->settings = settings;
    shm->card.pid = getpid();
    shm->card.segment_fd = shm->door = shm->bell = -1;
    shm->inlets_end = shm->inlets;
    shm->local_ranks = 1;
    pthread_mutex_init(&shm->lock, NULL);
    pthread_mutex_init(&shm->helper.courier_lock, NULL);
    ferry_list_init(&shm->helper.stalled);
    ferry_list_init(&shm->busy);
    ferry_queue_init(&shm->finished);
    ferry_table_init(&shm->peers);
    for (uint32_t i = FERRY_SHM_SLOTS; i--; shm->free_slots = &shm->slots[i])
        shm->slots[i] = (struct ferry_shm_slot){.index = i, .next_free = shm->free_slots};
}

bool ferry_shm_open(struct ferry_shm *shm, const struct ferry_shm_host *host,
                    const struct ferry_shm_settings *settings, char *why)
{
    initialize(shm, host, settings);
    if (!make_card(&shm->card, why) || !ferry_shm_segment_make(shm, why) ||
        !ferry_shm_sockets_open(shm, why) || !ferry_shm_helper_start(shm, why)) {
        ferry_shm_close(shm);
        return false;
    }
    ferry_shm_inlet_from_queue(shm->inlets_end++, shm->segment);
    if (settings->shm_single_copy != FERRY_SHM_SINGLE_COPY_NONE)
        ferry_shm_admit_own_job();
    return true;
}

/* The fence in MPI_Finalize covers only a rank's own job, so a peer from another may still be owed messages.
 */
static void write_last_backlogs(struct ferry_shm *shm)
{
    uint64_t deadline = ferry_clock_now() + FAREWELL_SECONDS * FERRY_SECOND;
    while (!ferry_list_is_empty(&shm->helper.stalled) && ferry_clock_now() < deadline) {
        ferry_list_for_each_safe (node, &shm->helper.stalled)
            ferry_shm_backlog_attend(FERRY_CONTAINER(node, struct ferry_shm_peer, stalled));
        usleep(FAREWELL_NAP_MICROSECONDS);
    }
}

static void close_if_open(int fd)
{
    if (fd >= 0)
        close(fd);
}

void ferry_shm_close(struct ferry_shm *shm)
{
    if (shm->card.pid != getpid())
        return; /* a forked child has neither the mappings nor the thread */
    ferry_shm_helper_stop(shm);
    if (shm->segment) {
        write_last_backlogs(shm);
        __atomic_store_n(&shm->segment->closed, 1, __ATOMIC_RELEASE);
        munmap(shm->segment, shm->segment_size);
    }
    shm->inlets_end = shm->inlets;
    shm->has_chores = false;
    for (uint32_t i = 0; i <= shm->peers.mask; i++)
        if (shm->peers.entries[i].value)
            ferry_shm_peer_free(shm->peers.entries[i].value);
    ferry_table_release(&shm->peers);
    close_if_open(shm->card.segment_fd);
    close_if_open(shm->door);
    close_if_open(shm->bell);
    pthread_mutex_destroy(&shm->lock);
    pthread_mutex_destroy(&shm->helper.courier_lock);
}
