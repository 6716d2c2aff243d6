/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_SAMPLER_SECCOMP_H
#define XP_SAMPLER_SECCOMP_H

#include <stdbool.h>

/** All zero until the question is first asked. */
typedef _Atomic int xp_seccomp_verdict_t;

/**
 * Whether this process would survive the system call. A seccomp filter, such as systemd's
 * SystemCallFilter, may kill a process for making it. So under a filter, a child tries it first.
 * @param verdict keeps the answer, so that the child is needed only once
 */
bool xp_seccomp_spares(xp_seccomp_verdict_t *verdict, long number);

#endif
