/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/deploys/wordpress.h"

#include <pthread.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/clock.h"
#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/trace/paths.h"
#include "engine/watch/deploys/deploy.h"
#include "engine/watch/deploys/wordpress_files.h"
#include "engine/watch/explain/words.h"
#include "engine/watch/records/files.h"
#include "engine/watch/table.h"

#define MAX_SITES 1000
#define MAX_DIRECTORIES 4
#define NOTE_EVERY_NS (250 * XP_NS_PER_MS)
#define CHECK_EVERY_US (10 * XP_SECOND)

typedef struct {
    uint64_t key;
    char vhost[256];
    char directories[MAX_DIRECTORIES][512]; /* Each wp-includes and wp-content that was seen. */
    uint64_t noted_ns;
    bool is_visited; /* Since the last check. */
    int64_t checked_us;
} site_t;

struct xp_wordpress_t {
    const char *state_dir;
    pthread_mutex_t lock; /* Guards the sites. */
    xp_table_t sites;

    /* For the checking thread. Each has a member for each site. */
    json_t *known;     /* The parts in each directory. */
    json_t *unsettled; /* The same, as the last check found it while it differed. */
    json_t *same_us;   /* When it last was as known. */
};

xp_wordpress_t *xp_wordpress_open(const char *state_dir, apr_pool_t *pool)
{
    xp_wordpress_t *wordpress = apr_palloc(pool, sizeof *wordpress);

    *wordpress = (xp_wordpress_t){.state_dir = state_dir,
                                  .lock = PTHREAD_MUTEX_INITIALIZER,
                                  .unsettled = xp_json_keep(json_object(), pool),
                                  .same_us = xp_json_keep(json_object(), pool)};
    xp_table_init(&wordpress->sites, sizeof(site_t), MAX_SITES, NULL, pool);
    if (xp_watch_json_read(&wordpress->known, state_dir, "wordpress", pool) != APR_SUCCESS) {
        wordpress->known = xp_json_keep(json_object(), pool);
    }
    return wordpress;
}

static void add_directory(site_t *site, const char *path, size_t length)
{
    for (int i = 0; i < MAX_DIRECTORIES && length < sizeof *site->directories; i++) {
        char *known = site->directories[i];

        if (known[0] == '\0' || (strncmp(known, path, length) == 0 && known[length] == '\0')) {
            memcpy(known, path, length);
            site->is_visited = true;
            return;
        }
    }
}

/* The first frame in that directory will do. wp-content usually lies beside wp-includes. */
static void find_directory(site_t *site, const xp_trace_t *trace, const char *name)
{
    for (int i = 0; i < trace->frames->nelts; i++) {
        const char *file = XP_AT(trace->frames, i, xp_trace_frame_t)->file;
        const char *path = strstr(file, name) != NULL ? xp_stable_paths(trace, file) : "";
        const char *found = path[0] == '/' ? strstr(path, name) : NULL;

        if (found != NULL) {
            const char *content =
                apr_psprintf(trace->pool, "%.*s/wp-content", (int)(found - path), path);

            add_directory(site, path, (size_t)(found - path) + strlen(name) - 1);
            add_directory(site, content, strlen(content));
            return;
        }
    }
}

void xp_wordpress_note(xp_wordpress_t *wordpress, const xp_trace_t *trace)
{
    uint64_t key = xp_hash_text(trace->vhost, 0);
    uint64_t now_ns = xp_clock_coarse();

    if (trace->vhost[0] == '\0' || trace->frames->nelts == 0) {
        return;
    }
    pthread_mutex_lock(&wordpress->lock);
    site_t *site = xp_table_find(&wordpress->sites, key);
    if (site == NULL && (site = xp_table_add(&wordpress->sites, key)) != NULL) {
        apr_cpystrn(site->vhost, trace->vhost, sizeof site->vhost);
    }
    if (site != NULL && now_ns - site->noted_ns >= NOTE_EVERY_NS) {
        site->noted_ns = now_ns;
        find_directory(site, trace, "/wp-includes/");
        find_directory(site, trace, "/wp-content/");
    }
    pthread_mutex_unlock(&wordpress->lock);
}

/* Of the sites that have had visitors or are changing, the one that has waited longest. */
static bool take_turn(site_t *copy, xp_wordpress_t *wordpress, int64_t now_us)
{
    site_t *next = NULL;

    pthread_mutex_lock(&wordpress->lock);
    for (int i = 0; i < xp_table_count(&wordpress->sites); i++) {
        site_t *site = xp_table_at(&wordpress->sites, i);
        bool is_due =
            json_object_get(wordpress->unsettled, site->vhost) != NULL
                ? xp_has_passed(2 * XP_SECOND, site->checked_us, now_us)
                : site->is_visited && xp_has_passed(CHECK_EVERY_US, site->checked_us, now_us);

        if (is_due && (next == NULL || site->checked_us < next->checked_us)) {
            next = site;
        }
    }
    if (next != NULL) {
        next->is_visited = false;
        next->checked_us = now_us;
        *copy = *next;
    }
    pthread_mutex_unlock(&wordpress->lock);
    return next != NULL;
}

typedef struct {
    const char *name; /* Of the first part that changed. */
    const char *description;
    json_t *seen; /* A part that two directories link to is counted once. */
    int64_t time_us;
    apr_pool_t *pool;
} changes_t;

static void note_change(changes_t *changes, const char *key, const json_t *before,
                        const json_t *after)
{
    apr_pool_t *pool = changes->pool;
    const char *name = xp_json_string_at(after != NULL ? after : before, "name");
    const char *from = xp_json_string_at(before, "version");
    const char *to = xp_json_string_at(after, "version");

    json_object_set_new(changes->seen, key, json_true());
    if (changes->name != NULL) {
        return;
    }
    changes->name = apr_pstrcat(pool, name,
                                after == NULL ? " removed"
                                : to[0]       ? " "
                                              : "",
                                to, NULL);
    changes->description = after == NULL    ? apr_psprintf(pool, "%s was removed", name)
                           : before == NULL ? apr_psprintf(pool, "%s was installed", changes->name)
                           : from[0] != '\0' && to[0] != '\0' && strcmp(from, to) != 0
                               ? apr_psprintf(pool, "%s was updated from %s to %s", name, from, to)
                               : apr_psprintf(pool, "%s was changed", name);
}

static void compare(changes_t *changes, json_t *before, json_t *after, const json_t *changed_us)
{
    const char *key;
    const json_t *part;

    json_object_foreach(after, key, part)
    {
        if (!json_equal(part, json_object_get(before, key))) {
            note_change(changes, key, json_object_get(before, key), part);
            changes->time_us =
                xp_most(changes->time_us, json_integer_value(json_object_get(changed_us, key)));
        }
    }
    json_object_foreach(before, key, part)
    {
        if (json_object_get(after, key) == NULL) {
            note_change(changes, key, part, NULL);
        }
    }
}

static json_t *make_deploy(const changes_t *changes, const char *vhost, int64_t time_us)
{
    int64_t others = (int64_t)json_object_size(changes->seen) - 1;
    const char *more =
        others == 0 ? ""
                    : apr_pstrcat(changes->pool, " and ",
                                  xp_words_count(others, "more", "more", changes->pool), NULL);

    return xp_deploy_make(
        "wordpress", apr_pstrcat(changes->pool, changes->name, more, NULL),
        apr_pstrcat(changes->pool, changes->description, more, others > 0 ? " changed" : "", NULL),
        vhost, time_us);
}

json_t *xp_wordpress_check(xp_wordpress_t *wordpress, int64_t now_us, apr_pool_t *scratch)
{
    site_t site;

    if (!take_turn(&site, wordpress, now_us)) {
        return NULL;
    }
    json_t *known = json_object_get(wordpress->known, site.vhost);
    json_t *found = xp_json_keep(json_is_object(known) ? json_copy(known) : json_object(), scratch);
    changes_t changes = {.seen = xp_json_keep(json_object(), scratch), .pool = scratch};

    for (int i = 0; i < MAX_DIRECTORIES && site.directories[i][0] != '\0'; i++) {
        json_t *changed_us = xp_json_keep(json_object(), scratch);
        json_t *parts = xp_wordpress_read(changed_us, site.directories[i], scratch);
        json_t *before = json_object_get(known, site.directories[i]);

        if (parts != NULL && before != NULL) {
            compare(&changes, before, parts, changed_us);
        }
        if (parts != NULL) {
            json_object_set(found, site.directories[i], parts);
        }
    }
    /* An update removes a plugin before it adds the new one, so wait until two checks agree. */
    if (changes.name != NULL &&
        !json_equal(found, json_object_get(wordpress->unsettled, site.vhost))) {
        json_object_set(wordpress->unsettled, site.vhost, found);
        return NULL;
    }
    int64_t same_us = json_integer_value(json_object_get(wordpress->same_us, site.vhost));
    int64_t time_us = changes.time_us > 0 ? xp_most(changes.time_us, same_us) : now_us;

    json_object_del(wordpress->unsettled, site.vhost);
    json_object_set_new(wordpress->same_us, site.vhost, json_integer(now_us));
    if (!json_equal(found, known)) {
        json_object_set(wordpress->known, site.vhost, found);
        (void)xp_watch_json_write(wordpress->state_dir, "wordpress", wordpress->known, scratch);
    }
    return changes.name != NULL ? make_deploy(&changes, site.vhost, xp_least(time_us, now_us))
                                : NULL;
}
