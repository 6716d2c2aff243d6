/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_BASE_THREAD_H
#define XP_BASE_THREAD_H

#include <sys/syscall.h>
#include <unistd.h>

/** The kernel's id of the calling thread. glibc has gettid() only from 2.30 on. */
static inline int xp_thread_id(void)
{
    return (int)syscall(SYS_gettid);
}

#endif
