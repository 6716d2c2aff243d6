/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <apr_file_io.h>
#include <apr_portable.h>

apr_status_t xp_file_replace(const char *path, const char *draft, const void *bytes, size_t length,
                             apr_pool_t *scratch)
{
    apr_file_t *file;

    apr_file_remove(draft, scratch);
    apr_status_t rv =
        apr_file_open(&file, draft, APR_FOPEN_WRITE | APR_FOPEN_CREATE | APR_FOPEN_EXCL,
                      APR_FPROT_UREAD | APR_FPROT_UWRITE, scratch);
    if (rv != APR_SUCCESS) {
        return rv;
    }
    rv = apr_file_write_full(file, bytes, length, NULL);
    apr_status_t closed = apr_file_close(file);
    if (rv == APR_SUCCESS) {
        rv = closed != APR_SUCCESS ? closed : apr_file_rename(draft, path, scratch);
    }
    if (rv != APR_SUCCESS) {
        apr_file_remove(draft, scratch);
    }
    return rv;
}

/* A link could lead anywhere, and a pipe would hold the reader. */
apr_status_t xp_file_read(xp_file_content_t *content, const char *path, size_t most,
                          apr_pool_t *pool)
{
    int descriptor = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
    struct stat status;
    apr_file_t *file;
    apr_status_t rv = APR_ENOENT;

    if (descriptor < 0) {
        return errno == ELOOP ? APR_ENOENT : APR_FROM_OS_ERROR(errno);
    }
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        uint64_t size = (uint64_t)status.st_size;
        size_t length = size < most ? size : most;
        void *data = apr_palloc(pool, length + 1);

        *content = (xp_file_content_t){data, length, size};
        apr_os_file_put(&file, &descriptor, APR_FOPEN_READ, pool);
        rv = apr_file_read_full(file, data, length, NULL);
    }
    close(descriptor);
    return rv;
}

int xp_descriptor_move_up(int descriptor)
{
    /* From 64 on, the kernel must grow its table, which takes milliseconds if there are threads. */
    const int first_choice = 48;
    int moved = descriptor < first_choice ? fcntl(descriptor, F_DUPFD_CLOEXEC, first_choice) : -1;

    if (moved < 0) {
        return descriptor;
    }
    close(descriptor);
    return moved;
}
