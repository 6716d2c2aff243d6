/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/sampler/seccomp.h"

#include <errno.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    UNKNOWN,
    SPARED,
    KILLED
};

/*
 * Unlike fork(), this clone runs no atfork handler, and the site sees no SIGCHLD and no child to
 * reap.
 */
static int try_in_child(long number)
{
    long child = syscall(SYS_clone, 0L, 0L, 0L, 0L, 0L);
    int status = 0;

    if (child == 0) {
        sigset_t everything;

        sigfillset(&everything);
        sigprocmask(SIG_SETMASK, &everything, NULL);
        prctl(PR_SET_DUMPABLE, 0);
        syscall(number, 0L, 0L, 0L, 0L, 0L, 0L);
        syscall(SYS_exit_group, 0);
    }
    while (child > 0 && waitpid((pid_t)child, &status, __WCLONE) < 0) {
        child = errno == EINTR ? child : -1;
    }
    if (child < 0) {
        return UNKNOWN;
    }
    return WIFEXITED(status) ? SPARED : KILLED;
}

bool xp_seccomp_spares(xp_seccomp_verdict_t *verdict, long number)
{
    if (prctl(PR_GET_SECCOMP) <= 0) {
        return true;
    }
    if (*verdict == UNKNOWN) {
        *verdict = try_in_child(number);
    }
    return *verdict == SPARED;
}
