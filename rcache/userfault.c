/* SPDX-License-Identifier: BSD-3-Clause */
#include "rcache/userfault.h"

#include "rcache/maps.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/userfaultfd.h>
#include <poll.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#ifndef UFFD_USER_MODE_ONLY
#define UFFD_USER_MODE_ONLY 1
#endif

static bool register_range(int fd, uintptr_t start, uintptr_t end)
{
    struct uffdio_register request = {.range = {start, end - start}, .mode = UFFDIO_REGISTER_MODE_WP};
    return ioctl(fd, UFFDIO_REGISTER, &request) == 0;
}

static bool unregister_range(int fd, uintptr_t start, uintptr_t end)
{
    struct uffdio_range range = {start, end - start};
    return ioctl(fd, UFFDIO_UNREGISTER, &range) == 0;
}

static bool has_events_and_mode(int fd)
{
    struct uffdio_api api = {
        .api = UFFD_API,
        .features = UFFD_FEATURE_EVENT_UNMAP | UFFD_FEATURE_EVENT_REMOVE | UFFD_FEATURE_EVENT_REMAP,
    };
    size_t size = (size_t)getpagesize();
    if (ioctl(fd, UFFDIO_API, &api) != 0)
        return false;
    void *page = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED)
        return false;
    uintptr_t start = (uintptr_t)page;
    bool works = register_range(fd, start, start + size);
    /* Nobody reads events yet, so unmapping a registered page would never return. */
    if (!works || unregister_range(fd, start, start + size))
        munmap(page, size);
    return works;
}

static int open_descriptor(char *why)
{
    int fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK | UFFD_USER_MODE_ONLY);
    if (fd < 0 && errno == EINVAL) /* before Linux 5.11 */
        fd = (int)syscall(SYS_userfaultfd, O_CLOEXEC | O_NONBLOCK);
    if (fd < 0) {
        ferry_because(why,
                      "userfaultfd is denied (%s): allow it in the container's seccomp profile, or before "
                      "Linux 5.11 set vm.unprivileged_userfaultfd=1",
                      strerror(errno));
        return -1;
    }
    if (has_events_and_mode(fd))
        return fd;
    close(fd);
    ferry_because(why, "this kernel's userfaultfd has no write-protect mode: a newer kernel may have it");
    return -1;
}

bool ferry_userfault_probe(char *why)
{
    int fd = open_descriptor(why);
    if (fd >= 0)
        close(fd);
    return fd >= 0;
}

static void push_event(struct ferry_releases *releases, const struct uffd_msg *event)
{
    if (event->event == UFFD_EVENT_UNMAP || event->event == UFFD_EVENT_REMOVE)
        ferry_releases_push(releases, event->arg.remove.start, event->arg.remove.end);
    else if (event->event == UFFD_EVENT_REMAP) /* MREMAP_DONTUNMAP takes the pages and sends no other event */
        ferry_releases_push(releases, event->arg.remap.from, event->arg.remap.from + event->arg.remap.len);
}

/* The releasing thread runs on as soon as its event is read, so lookups are made to wait from before that. */
static void read_event(struct ferry_userfault *userfault)
{
    struct uffd_msg event;
    ferry_releases_announce(userfault->releases);
    if (read(userfault->fd, &event, sizeof event) == sizeof event)
        push_event(userfault->releases, &event);
    ferry_releases_conclude(userfault->releases);
}

/* It must neither release memory nor take a lock: the thread that waits for it may be inside `free`. */
static void *read_events(void *context)
{
    struct ferry_userfault *userfault = context;
    struct pollfd sources[] = {{userfault->fd, POLLIN, 0}, {userfault->stop_fd, POLLIN, 0}};
    uint64_t stop;
    while (!sources[1].revents || read(userfault->stop_fd, &stop, sizeof stop) == 0)
        if (poll(sources, FERRY_COUNT_OF(sources), -1) > 0 && sources[0].revents)
            read_event(userfault);
    /* A thread discards its stack as it ends, which must not wait for a reader. */
    close(userfault->fd);
    return NULL;
}

static int start_reader(struct ferry_userfault *userfault)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int error = pthread_create(&userfault->reader, NULL, read_events, userfault);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (!error)
        pthread_setname_np(userfault->reader, "ferry-watch");
    return error;
}

bool ferry_userfault_start(struct ferry_userfault *userfault, struct ferry_releases *releases, char *why)
{
    *userfault =
        (struct ferry_userfault){.fd = open_descriptor(why), .owner = getpid(), .releases = releases};
    if (userfault->fd < 0)
        return false;
    userfault->stop_fd = eventfd(0, EFD_CLOEXEC);
    int error = userfault->stop_fd < 0 ? errno : start_reader(userfault);
    if (!error)
        return true;
    if (userfault->stop_fd >= 0)
        close(userfault->stop_fd);
    close(userfault->fd);
    return ferry_because(why, "the thread that reads userfaultfd cannot start (%s): raise ulimit -u and -n",
                         strerror(error));
}

bool ferry_userfault_register(struct ferry_userfault *userfault, uintptr_t start, uintptr_t end)
{
    return register_range(userfault->fd, start, end);
}

/* While an event is unread the kernel answers EAGAIN, before it finds that the range is empty. */
bool ferry_userfault_is_settled(struct ferry_userfault *userfault)
{
    struct uffdio_zeropage nothing = {0};
    return ioctl(userfault->fd, UFFDIO_ZEROPAGE, &nothing) == 0 || errno != EAGAIN;
}

/* Closing is not enough while a forked child holds the descriptor: every later munmap would wait for ever.
 * Registering first fails on the mappings of another userfaultfd, which are so left alone. */
static void unregister_all(struct ferry_userfault *userfault)
{
    struct ferry_maps maps;
    if (!ferry_maps_open(&maps))
        return;
    for (struct ferry_mapping mapping = {0}; ferry_maps_next(&maps, mapping.end, &mapping);)
        if (mapping.kind != FERRY_MAPPING_OTHER && register_range(userfault->fd, mapping.start, mapping.end))
            unregister_range(userfault->fd, mapping.start, mapping.end);
    ferry_maps_close(&maps);
}

void ferry_userfault_stop(struct ferry_userfault *userfault)
{
    if (getpid() == userfault->owner) {
        unregister_all(userfault);
        while (!ferry_userfault_is_settled(userfault))
            sched_yield();
        if (write(userfault->stop_fd, &(uint64_t){1}, sizeof(uint64_t)) > 0)
            pthread_join(userfault->reader, NULL);
    } else {
        close(userfault->fd);
    }
    close(userfault->stop_fd);
}
