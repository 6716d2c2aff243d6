/* SPDX-License-Identifier: Apache-2.0 */
/* Preloaded: once the file DIE_HOLDING_FILE exists, one process is killed instead of unlocking. */
#include <dlfcn.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

int apr_global_mutex_unlock(void *mutex);

int apr_global_mutex_unlock(void *mutex)
{
    int (*unlock)(void *) = (int (*)(void *))dlsym(RTLD_NEXT, "apr_global_mutex_unlock");
    const char *trigger = getenv("DIE_HOLDING_FILE");

    if (trigger && unlink(trigger) == 0) {
        (void)raise(SIGKILL);
    }
    return unlock(mutex);
}
