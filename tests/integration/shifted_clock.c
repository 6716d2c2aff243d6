/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Preloaded: adds to the wall clock the seconds in the file that CLOCK_SHIFT_FILE names. A second
 * number there is the seconds that pass on a thread's monotonic clock each time that it is read.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>
#include <unistd.h>

static const volatile int64_t *shift;
static _Thread_local int64_t gained __attribute__((tls_model("initial-exec")));

__attribute__((constructor)) static void map_shift(void)
{
    const char *path = getenv("CLOCK_SHIFT_FILE");
    /* Its SLEEP() hands the kernel a time of day, and would sleep for the whole shift. */
    int file =
        path && strcmp(program_invocation_short_name, "mariadbd") != 0 ? open(path, O_RDONLY) : -1;

    if (file >= 0) {
        shift = mmap(NULL, 2 * sizeof *shift, PROT_READ, MAP_SHARED, file, 0);
        close(file);
    }
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): those of libc are reserved.
int clock_gettime(clockid_t clock, struct timespec *now)
{
    int result = (int)syscall(SYS_clock_gettime, clock, now);

    if (shift && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
        now->tv_sec += *shift;
    } else if (shift && shift[1] && (clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE)) {
        gained += shift[1];
        now->tv_sec += gained;
    }
    return result;
}

int gettimeofday(struct timeval *now, void *zone)
{
    struct timespec exact;

    (void)zone;
    clock_gettime(CLOCK_REALTIME, &exact);
    *now = (struct timeval){exact.tv_sec, exact.tv_nsec / 1000};
    return 0;
}

time_t time(time_t *copy)
{
    struct timespec now;

    clock_gettime(CLOCK_REALTIME, &now);
    if (copy) {
        *copy = now.tv_sec;
    }
    return now.tv_sec;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
