/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/records/files.h"

#include <pthread.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/base/file.h"
#include "engine/encoding/zstd.h"
#include "engine/watch/records/fleet.h"

#define MAX_FILE_BYTES ((size_t)32 << 20)
#define ID_LENGTH 16

const char *xp_watch_path(const char *state_dir, const char *name, apr_pool_t *pool)
{
    return apr_pstrcat(pool, state_dir, "/watch/", name, NULL);
}

apr_status_t xp_watch_file_write(const char *state_dir, const char *name, const xp_buffer_t *plain,
                                 apr_pool_t *scratch)
{
    static pthread_mutex_t draft_lock = PTHREAD_MUTEX_INITIALIZER;
    xp_buffer_t *packed = xp_buffer_create(scratch);

    xp_zstd_pack(packed, xp_zstd_create(scratch), plain);
    if (packed->failed) {
        return APR_ENOMEM;
    }
    (void)apr_dir_make(xp_watch_path(state_dir, "", scratch),
                       APR_FPROT_UREAD | APR_FPROT_UWRITE | APR_FPROT_UEXECUTE, scratch);

    /* With one name for all drafts, a crash leaves at most one behind, until the next write. */
    pthread_mutex_lock(&draft_lock);
    apr_status_t rv = xp_file_replace(xp_watch_path(state_dir, name, scratch),
                                      xp_watch_path(state_dir, "draft", scratch), packed->data,
                                      packed->length, scratch);
    pthread_mutex_unlock(&draft_lock);
    return rv;
}

static apr_status_t unpack(xp_bytes_t *plain, xp_bytes_t packed, apr_pool_t *pool)
{
    xp_wire_t wire = xp_zstd_unpack(xp_zstd_create(pool), packed.data, packed.length, pool);

    if (wire.damaged) {
        return APR_EINVAL;
    }
    *plain = (xp_bytes_t){wire.at, (size_t)(wire.end - wire.at)};
    return APR_SUCCESS;
}

apr_status_t xp_watch_file_read(xp_bytes_t *plain, const char *state_dir, const char *name,
                                apr_pool_t *pool)
{
    xp_file_content_t content;
    apr_status_t rv =
        xp_file_read(&content, xp_watch_path(state_dir, name, pool), MAX_FILE_BYTES, pool);

    return rv == APR_SUCCESS ? unpack(plain, (xp_bytes_t){content.data, content.length}, pool) : rv;
}

apr_status_t xp_watch_json_write(const char *state_dir, const char *name, const json_t *value,
                                 apr_pool_t *scratch)
{
    xp_buffer_t *plain = xp_buffer_create(scratch);

    xp_buffer_text(plain, xp_json_dump(value, scratch));
    return xp_watch_file_write(state_dir, name, plain, scratch);
}

static apr_status_t parse(json_t **value, xp_bytes_t plain, apr_pool_t *pool)
{
    json_t *parsed = xp_json_keep(json_loadb(plain.data, plain.length, 0, NULL), pool);

    *value = json_is_object(parsed) ? parsed : NULL;
    return *value != NULL ? APR_SUCCESS : APR_EINVAL;
}

apr_status_t xp_watch_json_read(json_t **value, const char *state_dir, const char *name,
                                apr_pool_t *pool)
{
    xp_bytes_t plain;
    apr_status_t rv = xp_watch_file_read(&plain, state_dir, name, pool);

    *value = NULL;
    return rv == APR_SUCCESS ? parse(value, plain, pool) : rv;
}

apr_status_t xp_watch_records_read(json_t **records, const char *state_dir, apr_pool_t *pool)
{
    json_t *file;
    apr_status_t rv = xp_watch_json_read(&file, state_dir, "records", pool);

    *records = xp_json_keep(json_array(), pool);
    json_array_extend(*records, json_object_get(file, "own"));
    json_array_extend(*records, json_object_get(file, "fleet"));
    return rv == APR_ENOENT ? APR_SUCCESS : rv;
}

const char *xp_watch_details_name(const json_t *record)
{
    const char *id = xp_json_string_at(record, "id");

    return strlen(id) == ID_LENGTH && strspn(id, "0123456789abcdef") == ID_LENGTH ? id : "unnamed";
}

apr_status_t xp_watch_details_read(json_t **details, const char *state_dir, xp_cluster_t *cluster,
                                   const json_t *record, apr_pool_t *pool)
{
    apr_status_t rv = xp_watch_json_read(details, state_dir, xp_watch_details_name(record), pool);
    xp_bytes_t packed;
    xp_bytes_t plain;

    if (rv != APR_ENOENT || cluster == NULL) {
        return rv;
    }
    rv = xp_fleet_get_details(&packed, cluster, xp_json_string_at(record, "id"), pool);
    rv = rv == APR_SUCCESS ? unpack(&plain, packed, pool) : rv;
    return rv == APR_SUCCESS ? parse(details, plain, pool) : rv;
}
