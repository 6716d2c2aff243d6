/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/jobs/pcntl.h"

#include <php.h>

#include <sys/stat.h>

#include "engine/php/core/builtin.h"
#include "engine/php/jobs/jobs.h"

#define THREAD_EXIT_POLL_US 100
#define MAX_THREAD_EXIT_POLLS 2000

/* A program that replaces PHP would leave the trace open for as long as it runs. */
static zif_handler real_exec;

/* Linux gives a new user namespace only to a process that has one thread. */
static zif_handler real_unshare;

static ZEND_NAMED_FUNCTION(exec_unrecorded)
{
    xp_job_stop_recording();
    real_exec(INTERNAL_FUNCTION_PARAM_PASSTHRU);
}

/* The directory has two links, and one more for each thread. */
static bool has_other_threads(void)
{
    struct stat threads;

    return stat("/proc/self/task", &threads) == 0 && threads.st_nlink > 3;
}

static ZEND_NAMED_FUNCTION(unshare_unrecorded)
{
    xp_job_stop_recording();

    /* The kernel still counts a thread for a moment after it has been joined. */
    for (int i = 0; i < MAX_THREAD_EXIT_POLLS && has_other_threads(); i++) {
        usleep(THREAD_EXIT_POLL_US);
    }
    real_unshare(INTERNAL_FUNCTION_PARAM_PASSTHRU);
}

static zif_handler replace(const char *name, zif_handler handler)
{
    zend_internal_function *function = handler ? xp_builtin_in(CG(function_table), name) : NULL;
    zif_handler real = function ? function->handler : NULL;

    if (function) {
        function->handler = handler;
    }
    return real;
}

void xp_pcntl_install(void)
{
    real_exec = replace("pcntl_exec", exec_unrecorded);
    real_unshare = replace("pcntl_unshare", unshare_unrecorded);
}

void xp_pcntl_uninstall(void)
{
    replace("pcntl_exec", real_exec);
    replace("pcntl_unshare", real_unshare);
    real_exec = real_unshare = NULL;
}
