/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/records/records.h"

#include <pthread.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_general.h>
#include <apr_strings.h>

#include "engine/base/file.h"
#include "engine/base/hash.h"
#include "engine/base/log.h"
#include "engine/watch/records/files.h"
#include "engine/watch/records/fleet.h"

#define CLUSTER_PATIENCE_NS (5 * XP_NS_PER_SECOND)
#define FETCH_EVERY_NS (10 * XP_NS_PER_SECOND)
#define EXPIRE_EVERY_NS (600 * XP_NS_PER_SECOND)
#define MAX_DETAILS_BYTES ((size_t)4 << 20)

struct xp_records_t {
    const xp_settings_t *settings;
    const xp_cluster_address_t *address;
    json_t *server; /* Tells this server's documents from the others'. */

    pthread_mutex_t lock; /* Guards the next four. Nothing slow is done under it. */
    json_t *own;
    json_t *fleet;
    json_t *unsent; /* The ids of what the cluster lacks, each with the revision of its change. */
    uint64_t revision;

    pthread_mutex_t save_lock; /* Taken first, by whoever changes a file. */
    uint64_t saved_revision;
    _Atomic apr_status_t problem;

    /* For xp_records_maintain() alone. */
    uint64_t maintained_revision;
    uint64_t next_fetch_ns;
    uint64_t next_expiry_ns;
};

static json_t *member_or(json_t *file, const char *name, json_t *empty, apr_pool_t *pool)
{
    json_t *member = json_object_get(file, name);

    xp_json_keep(empty, pool);
    return member != NULL && json_typeof(member) == json_typeof(empty) ? member : empty;
}

xp_records_t *xp_records_open(const xp_settings_t *settings, const xp_cluster_address_t *cluster,
                              apr_pool_t *pool)
{
    xp_records_t *records = apr_palloc(pool, sizeof *records);
    const char *path = xp_watch_path(settings->state_dir, "records", pool);
    json_t *file;

    if (xp_watch_json_read(&file, settings->state_dir, "records", pool) == APR_EINVAL) {
        xp_log(XP_LOG_ERROR, 0, "%s is damaged, and is set aside", path);
        (void)apr_file_rename(path, apr_pstrcat(pool, path, ".damaged", NULL), pool);
    }
    *records = (xp_records_t){
        .settings = settings,
        .address = cluster,
        .server = xp_json_keep(
            xp_json_key(xp_hash_text(settings->state_dir, xp_hash_text(settings->host, 0))), pool),
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .own = member_or(file, "own", json_array(), pool),
        .fleet = member_or(cluster != NULL ? file : NULL, "fleet", json_array(), pool),
        .unsent = member_or(file, "unsent", json_object(), pool),
        .save_lock = PTHREAD_MUTEX_INITIALIZER,
    };
    return records;
}

static json_t *copy_records(xp_records_t *records, const char *own_type, apr_pool_t *pool)
{
    json_t *copies = xp_json_keep(json_array(), pool);
    const json_t *record;
    size_t i;

    pthread_mutex_lock(&records->lock);
    json_array_foreach(records->own, i, record) {
        if (own_type == NULL || xp_record_has(record, "type", own_type)) {
            json_array_append_new(copies, json_deep_copy(record));
        }
    }
    json_array_foreach(own_type == NULL ? records->fleet : NULL, i, record) {
        json_array_append_new(copies, json_deep_copy(record));
    }
    pthread_mutex_unlock(&records->lock);
    return copies;
}

json_t *xp_records_all(xp_records_t *records, apr_pool_t *pool)
{
    return copy_records(records, NULL, pool);
}

json_t *xp_records_own(xp_records_t *records, const char *type, apr_pool_t *pool)
{
    return copy_records(records, type, pool);
}

uint64_t xp_records_revision(xp_records_t *records)
{
    pthread_mutex_lock(&records->lock);
    uint64_t revision = records->revision;
    pthread_mutex_unlock(&records->lock);
    return revision;
}

/* Under the lock. */
static void note_change(xp_records_t *records, const json_t *record)
{
    records->revision++;
    if (records->address != NULL) {
        json_object_set_new(records->unsent, xp_json_string_at(record, "id"),
                            json_integer((json_int_t)records->revision));
    }
}

/* Under the lock. */
static bool is_erased(const xp_records_t *records, const json_t *record)
{
    const char *id = xp_json_string_at(record, "id");

    return xp_record_has(record, "type", "incident") &&
           (xp_view_is_erased(records->own, id) || xp_view_is_erased(records->fleet, id));
}

static void stamp(const xp_records_t *records, json_t *record, int64_t now_us)
{
    int64_t kept_s = xp_most(XP_RECORDS_KEPT_US / XP_SECOND,
                             (int64_t)(records->settings->retention_seconds & INT32_MAX));
    uint64_t id = (uint64_t)now_us;

    (void)apr_generate_random_bytes((unsigned char *)&id, sizeof id);
    json_object_update_missing_new(record, json_pack("{so sI}", "id", xp_json_key(id), "expires",
                                                     (json_int_t)now_us / XP_SECOND + kept_s));
    json_object_update_new(record,
                           json_pack("{ss so so}", "server", json_string_value(records->server),
                                     "host", xp_json_text(records->settings->host), "updated",
                                     xp_json_seconds(now_us)));
}

void xp_records_put(xp_records_t *records, json_t *record, int64_t now_us)
{
    stamp(records, record, now_us);

    json_t *copy = json_deep_copy(record);
    pthread_mutex_lock(&records->lock);
    json_t *known = xp_record_find(records->own, xp_json_string_at(record, "id"));
    if (known != NULL) {
        json_object_clear(known);
        json_object_update(known, copy);
    } else if (!is_erased(records, record)) {
        json_array_append(records->own, copy);
    }
    note_change(records, record);
    json_decref(copy);
    pthread_mutex_unlock(&records->lock);
}

apr_status_t xp_records_put_details(xp_records_t *records, const json_t *record,
                                    const json_t *details, apr_pool_t *scratch)
{
    pthread_mutex_lock(&records->save_lock);
    apr_status_t rv = xp_watch_json_write(records->settings->state_dir,
                                          xp_watch_details_name(record), details, scratch);

    if (rv == APR_SUCCESS) {
        pthread_mutex_lock(&records->lock);
        note_change(records, record);
        pthread_mutex_unlock(&records->lock);
    }
    pthread_mutex_unlock(&records->save_lock);
    return rv;
}

apr_status_t xp_records_save(xp_records_t *records, apr_pool_t *scratch)
{
    pthread_mutex_lock(&records->save_lock);
    pthread_mutex_lock(&records->lock);

    uint64_t revision = records->revision;
    json_t *file = revision == records->saved_revision
                       ? NULL
                       : xp_json_pack(scratch, "{so so so}", "own", json_deep_copy(records->own),
                                      "fleet", json_deep_copy(records->fleet), "unsent",
                                      json_deep_copy(records->unsent));
    pthread_mutex_unlock(&records->lock);

    apr_status_t rv = APR_SUCCESS;
    if (file != NULL) {
        rv = xp_watch_json_write(records->settings->state_dir, "records", file, scratch);
        records->saved_revision = rv == APR_SUCCESS ? revision : records->saved_revision;
        records->problem = rv;
    }
    pthread_mutex_unlock(&records->save_lock);
    return rv;
}

apr_status_t xp_records_problem(xp_records_t *records)
{
    return records->problem;
}

static xp_cluster_t *connect_to_fleet(const xp_records_t *records, apr_pool_t *pool)
{
    xp_cluster_t *cluster = records->address ? xp_cluster_create(records->address, pool) : NULL;

    if (cluster != NULL) {
        cluster->deadline_ns = xp_clock_now() + CLUSTER_PATIENCE_NS;
    }
    return cluster;
}

apr_status_t xp_records_details(json_t **details, xp_records_t *records, const json_t *record,
                                apr_pool_t *pool)
{
    return xp_watch_details_read(details, records->settings->state_dir,
                                 connect_to_fleet(records, pool), record, pool);
}

/* If the cluster cannot be asked, two alerts are better than none. */
bool xp_records_claim(xp_records_t *records, json_t *record, int64_t now_us, apr_pool_t *scratch)
{
    xp_cluster_t *cluster = connect_to_fleet(records, scratch);

    stamp(records, record, now_us);
    if (cluster != NULL && xp_fleet_prepare(cluster, scratch) == APR_SUCCESS &&
        xp_fleet_put(cluster, record, true, scratch) == APR_EEXIST) {
        return false;
    }
    xp_records_put(records, record, now_us);
    return true;
}

/* Under the lock. Gives `ids` a member for each record's value of `member`. */
static json_t *collect_ids(json_t *ids, const json_t *list, const char *member)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        json_object_set_new(ids, xp_json_string_at(json_array_get(list, i), member), json_true());
    }
    return ids;
}

void xp_records_fetch(xp_records_t *records, apr_pool_t *scratch)
{
    xp_cluster_t *cluster = connect_to_fleet(records, scratch);
    json_t *others = xp_json_keep(json_array(), scratch);
    json_t *all;
    json_t *record;
    size_t i;

    if (cluster == NULL || xp_fleet_list(&all, cluster, scratch) != APR_SUCCESS) {
        return;
    }
    json_t *left_out = collect_ids(xp_json_keep(json_object(), scratch), all, "of");

    pthread_mutex_lock(&records->lock);
    collect_ids(collect_ids(left_out, records->own, "id"), records->own, "of");
    json_array_foreach(all, i, record) {
        const char *id = xp_json_string_at(record, "id");
        bool is_being_deleted = json_equal(json_object_get(record, "server"), records->server) &&
                                json_object_get(records->unsent, id) != NULL;

        if (json_object_get(left_out, id) == NULL && !is_being_deleted) {
            json_array_append_new(others, json_deep_copy(record));
        }
    }
    if (!json_equal(others, records->fleet)) {
        json_array_clear(records->fleet);
        json_array_extend(records->fleet, others);
        records->revision++;
    }
    json_array_clear(others);
    pthread_mutex_unlock(&records->lock);
}

static json_int_t count_up(json_t *counts, const char *name)
{
    json_int_t count = json_integer_value(json_object_get(counts, name)) + 1;

    json_object_set_new(counts, name, json_integer(count));
    return count;
}

/* The site with the most records makes room, so that no site can push out another's. */
static size_t oldest_of_fullest_site(const json_t *list, const char *type)
{
    json_t *counts = json_object();
    json_int_t most = 0;
    size_t oldest = 0;

    for (size_t i = json_array_size(list); i-- > 0;) {
        const json_t *record = json_array_get(list, i);

        if (xp_record_has(record, "type", type)) {
            json_int_t count = count_up(counts, xp_json_string_at(record, "vhost"));

            oldest = count >= most ? i : oldest;
            most = xp_most(most, count);
        }
    }
    json_decref(counts);
    return oldest;
}

/* Under the lock. */
static void move_out(json_t *removed, xp_records_t *records, size_t index)
{
    json_t *record = json_array_get(records->own, index);

    note_change(records, record);
    json_array_append(removed, record);
    json_array_remove(records->own, index);
}

static void expire_own(xp_records_t *records, int64_t now_us, apr_pool_t *scratch)
{
    json_t *counts = xp_json_keep(json_object(), scratch);
    json_t *removed = xp_json_keep(json_array(), scratch);
    json_t *record;
    const json_t *count;
    const char *type;
    size_t i;

    pthread_mutex_lock(&records->lock);
    for (i = json_array_size(records->own); i-- > 0;) {
        record = json_array_get(records->own, i);
        if (xp_record_time(record, "expires") < now_us || is_erased(records, record)) {
            move_out(removed, records, i);
        } else {
            count_up(counts, xp_json_string_at(record, "type"));
        }
    }
    json_object_foreach(counts, type, count)
    {
        for (json_int_t left = json_integer_value(count); left > XP_MAX_RECORDS; left--) {
            move_out(removed, records, oldest_of_fullest_site(records->own, type));
        }
    }
    pthread_mutex_unlock(&records->lock);
    json_array_foreach(removed, i, record) {
        (void)apr_file_remove(
            xp_watch_path(records->settings->state_dir, xp_watch_details_name(record), scratch),
            scratch);
    }
}

void xp_records_erase(xp_records_t *records, const json_t *incident, int64_t now_us,
                      apr_pool_t *scratch)
{
    const char *id = xp_json_string_at(incident, "id");

    xp_records_put(records, xp_json_pack(scratch, "{ss ss}", "type", "erasure", "of", id), now_us);
    pthread_mutex_lock(&records->lock);
    for (size_t i = json_array_size(records->fleet); i-- > 0;) {
        if (xp_record_has(json_array_get(records->fleet, i), "id", id)) {
            json_array_remove(records->fleet, i);
            note_change(records, incident);
        }
    }
    pthread_mutex_unlock(&records->lock);
    expire_own(records, now_us, scratch);
}

/* The file is removed only if no thread has replaced it meanwhile. */
static apr_status_t send_one(xp_records_t *records, xp_cluster_t *cluster, const char *id,
                             const json_t *revision, apr_pool_t *pool)
{
    pthread_mutex_lock(&records->lock);
    const json_t *own = xp_record_find(records->own, id);
    json_t *record =
        xp_json_keep(json_deep_copy(own != NULL ? own : xp_record_find(records->fleet, id)), pool);
    pthread_mutex_unlock(&records->lock);

    const char *path =
        xp_watch_path(records->settings->state_dir, xp_watch_details_name(record), pool);
    xp_file_content_t details;
    apr_status_t rv = record == NULL ? xp_fleet_delete(cluster, id, pool) : APR_SUCCESS;
    bool has_details =
        record != NULL && xp_file_read(&details, path, MAX_DETAILS_BYTES, pool) == APR_SUCCESS;

    if (has_details) {
        rv =
            xp_fleet_put_details(cluster, record, (xp_bytes_t){details.data, details.length}, pool);
    }
    if (rv == APR_SUCCESS && own != NULL) {
        rv = xp_fleet_put(cluster, record, false, pool);
    }
    pthread_mutex_lock(&records->save_lock);
    pthread_mutex_lock(&records->lock);
    bool is_sent = rv == APR_SUCCESS && json_equal(revision, json_object_get(records->unsent, id));
    if (is_sent) {
        json_object_del(records->unsent, id);
        records->revision++;
    }
    pthread_mutex_unlock(&records->lock);
    if (is_sent && has_details) {
        (void)apr_file_remove(path, pool);
    }
    pthread_mutex_unlock(&records->save_lock);
    return rv;
}

static apr_status_t send_changes(xp_records_t *records, apr_pool_t *scratch)
{
    pthread_mutex_lock(&records->lock);
    json_t *unsent = xp_json_keep(json_deep_copy(records->unsent), scratch);
    pthread_mutex_unlock(&records->lock);

    if (json_object_size(unsent) == 0) {
        return APR_SUCCESS;
    }
    xp_cluster_t *cluster = connect_to_fleet(records, scratch);
    apr_status_t rv = xp_fleet_prepare(cluster, scratch);
    const json_t *revision;
    const char *id;

    json_object_foreach(unsent, id, revision)
    {
        rv = rv == APR_SUCCESS ? send_one(records, cluster, id, revision, scratch) : rv;
    }
    return rv;
}

void xp_records_maintain(xp_records_t *records, int64_t now_us, apr_pool_t *scratch)
{
    bool is_fetch_due = xp_clock_now() >= records->next_fetch_ns;
    bool is_expiry_due = xp_clock_now() >= records->next_expiry_ns;
    bool has_changed = xp_records_revision(records) != records->maintained_revision;

    if (has_changed || is_expiry_due) {
        expire_own(records, now_us, scratch);
    }
    records->maintained_revision = xp_records_revision(records);
    (void)xp_records_save(records, scratch);
    if (is_expiry_due) {
        records->next_expiry_ns = xp_clock_now() + EXPIRE_EVERY_NS;
    }
    if (records->address == NULL) {
        return;
    }
    if (has_changed || is_fetch_due) {
        (void)send_changes(records, scratch);
    }
    if (is_fetch_due) {
        xp_records_fetch(records, scratch);
        records->next_fetch_ns = xp_clock_now() + FETCH_EVERY_NS;
    }
    if (is_expiry_due) {
        (void)xp_fleet_expire(connect_to_fleet(records, scratch), scratch);
    }
    (void)xp_records_save(records, scratch);
}
