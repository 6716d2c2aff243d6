/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/permits.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <unistd.h>

#include <http_config.h>

#define RETAINED_KEY "xprof-permits"

static int file = -1;

/* The kernel's locks belong to a process. These bits keep its threads from sharing one. */
static _Atomic uint64_t held_here[XP_PERMIT_KINDS];

apr_status_t xp_permits_open(void)
{
    int *retained = ap_retained_data_get(RETAINED_KEY);

    if (!retained) {
        int created = memfd_create("xprof-permits", MFD_CLOEXEC | MFD_ALLOW_SEALING);

        if (created < 0) {
            return errno;
        }
        (void)fcntl(created, F_ADD_SEALS, F_SEAL_GROW);
        retained = ap_retained_data_create(RETAINED_KEY, sizeof *retained);
        *retained = created;
    }
    file = *retained;
    return APR_SUCCESS;
}

static bool set_lock(xp_permit_kind_t kind, int number, short type)
{
    struct flock lock = {.l_type = type,
                         .l_whence = SEEK_SET,
                         .l_start = (off_t)kind * XP_PERMITS_MAX + number,
                         .l_len = 1};

    return fcntl(file, F_SETLK, &lock) == 0;
}

bool xp_permits_take(xp_permits_t *permits, xp_permit_kind_t kind, int wanted, int total)
{
    int missing = wanted - __builtin_popcountll(permits->held[kind]);

    for (int number = 0; number < total && missing > 0; number++) {
        uint64_t bit = UINT64_C(1) << number;

        if (atomic_fetch_or(&held_here[kind], bit) & bit) {
            continue;
        }
        if (set_lock(kind, number, F_WRLCK)) {
            permits->held[kind] |= bit;
            missing--;
        } else {
            atomic_fetch_and(&held_here[kind], ~bit);
        }
    }
    return missing <= 0;
}

void xp_permits_return(xp_permits_t *permits, xp_permit_kind_t kind)
{
    for (uint64_t left = permits->held[kind]; left != 0; left &= left - 1) {
        (void)set_lock(kind, __builtin_ctzll(left), F_UNLCK);
    }
    atomic_fetch_and(&held_here[kind], ~permits->held[kind]);
    permits->held[kind] = 0;
}
