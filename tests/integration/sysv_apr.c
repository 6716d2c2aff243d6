/* SPDX-License-Identifier: Apache-2.0 */
/*
 * A preload that makes APR's shared memory what it is up to 1.7.0, as in RHEL 8 and 9: memory with
 * a name is SysV's, with no file behind it. Anonymous memory is the same in every release.
 */
#include <dlfcn.h>
#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include <apr_shm.h>

apr_status_t apr_shm_create(apr_shm_t **shm, apr_size_t size, const char *name, apr_pool_t *pool)
{
    __typeof__(apr_shm_create) *create = dlsym(RTLD_NEXT, "apr_shm_create");
    apr_status_t rv = create(shm, size, NULL, pool);

    if (rv != APR_SUCCESS || !name) {
        return rv;
    }
    /* APR keeps the size in the word before the memory that it gives out. */
    char *start = (char *)apr_shm_baseaddr_get(*shm) - sizeof size;
    int id = shmget(IPC_PRIVATE, size + sizeof size, 0600);

    rv = shmat(id, start, SHM_REMAP) == MAP_FAILED ? errno : APR_SUCCESS;
    shmctl(id, IPC_RMID, NULL);
    return rv;
}
