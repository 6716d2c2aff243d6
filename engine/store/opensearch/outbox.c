/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/outbox.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/base/file.h"
#include "engine/encoding/zstd.h"

#define SUFFIX ".bulk1"
#define OUTAGE "/outage"
#define OUTAGE_LIMIT 1024

const char *xp_outbox_path(const char *state_dir, const char *name, apr_pool_t *pool)
{
    return apr_pstrcat(pool, state_dir, "/outbox-", name, NULL);
}

static apr_status_t flush(const char *path)
{
    int file = open(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

    if (file < 0) {
        return errno == ENOENT ? APR_SUCCESS : errno; /* Sent already. */
    }
    apr_status_t rv = fsync(file) == 0 ? APR_SUCCESS : errno;
    close(file);
    return rv;
}

static apr_status_t write_file(const char *outbox, const char *name, const void *bytes,
                               size_t length, const char *draft, apr_pool_t *scratch)
{
    (void)apr_dir_make(outbox, APR_FPROT_UREAD | APR_FPROT_UWRITE | APR_FPROT_UEXECUTE, scratch);
    return xp_file_replace(apr_pstrcat(scratch, outbox, name, NULL),
                           apr_pstrcat(scratch, outbox, draft, NULL), bytes, length, scratch);
}

apr_status_t xp_outbox_put(const char *outbox, const xp_buffer_t *bulk, uint64_t records,
                           apr_pool_t *scratch)
{
    xp_buffer_t *packed = xp_buffer_create(scratch);
    const char *name = apr_psprintf(scratch, "/%" APR_INT64_T_FMT "-%" APR_UINT64_T_FMT SUFFIX,
                                    xp_clock_wall_us(), records);

    xp_zstd_pack(packed, xp_zstd_create(scratch), bulk);
    apr_status_t rv = packed->failed ? APR_ENOMEM
                                     : write_file(outbox, name, packed->data, packed->length,
                                                  "/bulk.draft", scratch);
    rv = rv == APR_SUCCESS ? flush(apr_pstrcat(scratch, outbox, name, NULL)) : rv;
    return rv == APR_SUCCESS ? flush(outbox) : rv;
}

static int oldest_first(const void *left, const void *right)
{
    int64_t a = ((const xp_bulk_file_t *)left)->written_us;
    int64_t b = ((const xp_bulk_file_t *)right)->written_us;

    return (a > b) - (a < b);
}

static bool parse_name(xp_bulk_file_t *bulk_file, const char *name)
{
    char *end;

    bulk_file->written_us = apr_strtoi64(name, &end, 10);
    if (*end != '-') {
        return false;
    }
    bulk_file->records = (uint32_t)apr_strtoi64(end + 1, &end, 10);
    return strcmp(end, SUFFIX) == 0;
}

apr_array_header_t *xp_outbox_list(const char *outbox, apr_pool_t *pool)
{
    apr_array_header_t *bulk_files = apr_array_make(pool, 8, sizeof(xp_bulk_file_t));
    apr_dir_t *directory;
    apr_finfo_t entry;
    apr_status_t rv;

    if (apr_dir_open(&directory, outbox, pool) != APR_SUCCESS) {
        return bulk_files;
    }
    while ((rv = apr_dir_read(&entry, APR_FINFO_NAME | APR_FINFO_SIZE, directory)) == APR_SUCCESS ||
           rv == APR_INCOMPLETE) {
        xp_bulk_file_t bulk_file = {.bytes = (uint64_t)entry.size};

        if (rv == APR_SUCCESS && parse_name(&bulk_file, entry.name)) {
            bulk_file.path = apr_pstrcat(pool, outbox, "/", entry.name, NULL);
            APR_ARRAY_PUSH(bulk_files, xp_bulk_file_t) = bulk_file;
        }
    }
    apr_dir_close(directory);
    qsort(bulk_files->elts, (size_t)bulk_files->nelts, sizeof(xp_bulk_file_t), oldest_first);
    return bulk_files;
}

uint64_t xp_outbox_bytes(const apr_array_header_t *bulk_files)
{
    uint64_t bytes = 0;

    for (int i = 0; i < bulk_files->nelts; i++) {
        bytes += APR_ARRAY_IDX(bulk_files, i, xp_bulk_file_t).bytes;
    }
    return bytes;
}

apr_status_t xp_outbox_read(const char **bulk, const xp_bulk_file_t *bulk_file, apr_pool_t *pool)
{
    xp_file_content_t content;
    apr_pool_t *scratch;
    apr_status_t rv = xp_file_read(&content, bulk_file->path, XP_BUFFER_MAX, pool);

    if (rv != APR_SUCCESS) {
        return rv;
    }
    apr_pool_create(&scratch, pool);
    xp_wire_t plain =
        xp_zstd_unpack(xp_zstd_create(scratch), content.data, content.length, scratch);
    if (plain.damaged || plain.at == plain.end) {
        rv = APR_EINVAL;
    } else {
        *bulk = apr_pstrmemdup(pool, (const char *)plain.at, (size_t)(plain.end - plain.at));
    }
    apr_pool_destroy(scratch);
    return rv;
}

void xp_outbox_note_outage(const char *outbox, const char *cause, apr_pool_t *scratch)
{
    if (cause[0]) {
        (void)write_file(outbox, OUTAGE, cause, strlen(cause), OUTAGE ".draft", scratch);
    } else {
        (void)apr_file_remove(apr_pstrcat(scratch, outbox, OUTAGE, NULL), scratch);
    }
}

const char *xp_outbox_outage(const char *outbox, apr_pool_t *pool)
{
    xp_file_content_t note;

    return xp_file_read(&note, apr_pstrcat(pool, outbox, OUTAGE, NULL), OUTAGE_LIMIT, pool) ==
                   APR_SUCCESS
               ? apr_pstrndup(pool, note.data, note.length)
               : NULL;
}
