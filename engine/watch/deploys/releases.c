/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/deploys/releases.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/base/text.h"
#include "engine/trace/paths.h"
#include "engine/watch/deploys/deploy.h"
#include "engine/watch/table.h"

#define MAX_FACTS 20000
#define MAX_SITES 5000
#define FACT_LIST 1

/* A site with very many scripts must leave room for the directories and labels of others. */
#define MAX_FACTS_FOR_SCRIPTS (MAX_FACTS / 2)

/*
 * After a switch, workers go on with the old directory until PHP's realpath cache expires, by
 * default after two minutes. So an earlier value is a rollback only once the present one has stayed
 * away for longer.
 */
#define DIRECTORY_OVERLAP_US (150 * XP_SECOND)
#define OTHER_OVERLAP_US (10 * XP_SECOND)

/* Something about a site whose change is a deploy. Values are hashes, and never 0. */
typedef struct {
    uint64_t key;
    int64_t value;
    int64_t earlier[2];
    int64_t since_us;
    int64_t seen_us;
    int64_t returned_us; /* When an earlier value came after the present one's last; or 0. */
} fact_t;

typedef struct {
    uint64_t key;
    char directory[XP_DEPLOY_NAME_SIZE]; /* The present release's name, or "". */
    char deploy[XP_DEPLOY_NAME_SIZE];    /* The last deploy's. */
    int64_t deploy_us;
    bool is_posted;
} site_t;

struct xp_releases_t {
    const char *server_label; /* The server's own label `release`, or NULL. */
    xp_table_t facts;
    xp_table_t sites;
};

xp_releases_t *xp_releases_create(const xp_settings_t *settings, apr_pool_t *pool)
{
    xp_releases_t *releases = apr_pcalloc(pool, sizeof *releases);

    for (uint32_t i = 0; i < settings->label_count; i++) {
        if (strcmp(settings->labels[i].key, "release") == 0) {
            releases->server_label = settings->labels[i].value;
        }
    }
    xp_table_init(&releases->facts, sizeof(fact_t), MAX_FACTS, NULL, pool);
    xp_table_init(&releases->sites, sizeof(site_t), MAX_SITES, NULL, pool);
    return releases;
}

static void *find_or_add(xp_table_t *table, uint64_t key)
{
    void *entry = xp_table_find(table, key);

    return entry != NULL ? entry : xp_table_add(table, key);
}

static int64_t value_of(const char *text)
{
    return (int64_t)(xp_hash_text(text, 0) >> 16) + 1;
}

/* @return when the fact changed to this text, or 0 if it has not */
static int64_t note_fact(fact_t *fact, const char *text, int64_t time_us, int64_t overlap_us)
{
    int64_t value = value_of(text);

    if (fact == NULL) {
        return 0;
    }
    if (fact->value == 0 || fact->value == value) {
        fact->value = value;
        fact->seen_us = time_us;
        fact->since_us = xp_least(fact->since_us, time_us);
        fact->returned_us = 0;
        return 0;
    }
    if (value == fact->earlier[0] || value == fact->earlier[1]) {
        fact->returned_us = fact->returned_us > 0 ? fact->returned_us : time_us;
        if (time_us - fact->seen_us < overlap_us) {
            return 0;
        }
        time_us = xp_most(fact->returned_us, fact->seen_us);
    } else if (time_us < fact->since_us) {
        return 0;
    }
    *fact = (fact_t){fact->key, value, {fact->value, fact->earlier[0]}, time_us, time_us, 0};
    return time_us;
}

static uint64_t key_of(char kind, const char *vhost, const char *subject)
{
    return xp_hash_text(subject, xp_hash_text(vhost, (uint64_t)kind));
}

static fact_t *fact_of(xp_releases_t *releases, char kind, const char *vhost, const char *subject)
{
    return find_or_add(&releases->facts, key_of(kind, vhost, subject));
}

static json_t *make_release(const char *source, const char *name, const char *vhost,
                            int64_t time_us, apr_pool_t *pool)
{
    return time_us == 0
               ? NULL
               : xp_deploy_make(source, name, apr_psprintf(pool, "release %s was deployed", name),
                                vhost, time_us);
}

static json_t *note_label(xp_releases_t *releases, const xp_trace_t *trace, const char *label)
{
    bool is_servers = releases->server_label != NULL && strcmp(label, releases->server_label) == 0;
    const char *vhost = is_servers ? "" : trace->vhost;

    return make_release(
        "label", label, vhost,
        note_fact(fact_of(releases, 'l', vhost, ""), label, trace->start_us, OTHER_OVERLAP_US),
        trace->pool);
}

/* A command has no site. Its directory is a deploy of its own only if no site runs from there. */
static json_t *note_directory(xp_releases_t *releases, site_t *site, const xp_trace_t *trace,
                              const xp_trace_pair_t *link, const char *name)
{
    fact_t *served = fact_of(releases, 's', "", link->name);
    fact_t *fact = fact_of(releases, 'd', trace->vhost, link->name);
    int64_t changed_us = note_fact(fact, link->value, trace->start_us, DIRECTORY_OVERLAP_US);

    if (fact == NULL || served == NULL) {
        return NULL;
    }
    served->value |= trace->vhost[0] != '\0';
    if (fact->value == value_of(link->value)) {
        xp_text_copy(site->directory, sizeof site->directory, name, strlen(name));
    }
    return trace->vhost[0] != '\0' || served->value == 0
               ? make_release("directory", name, trace->vhost, changed_us, trace->pool)
               : NULL;
}

/*
 * A site may run two versions side by side, so each script has its own fact. The first script that
 * changes to a version reports it for the site.
 */
static json_t *note_php(xp_releases_t *releases, const xp_trace_t *trace)
{
    uint64_t key = key_of('p', trace->vhost, xp_stable_paths(trace, trace->script));
    fact_t *fact = xp_table_count(&releases->facts) < MAX_FACTS_FOR_SCRIPTS
                       ? find_or_add(&releases->facts, key)
                       : xp_table_find(&releases->facts, key);
    int64_t changed_us = note_fact(fact, trace->php_version, trace->start_us, DIRECTORY_OVERLAP_US);
    fact_t *reported = changed_us > 0 ? fact_of(releases, 'r', trace->vhost, "") : NULL;

    if (reported == NULL || reported->value == value_of(trace->php_version)) {
        return NULL;
    }
    reported->value = value_of(trace->php_version);
    return xp_deploy_make("php", apr_pstrcat(trace->pool, "PHP ", trace->php_version, NULL),
                          apr_pstrcat(trace->pool, "PHP changed to ", trace->php_version, NULL),
                          trace->vhost, changed_us);
}

/* A posted name replaces the directory's, except for a request that still ran the old code. */
static const char *release_of(const xp_releases_t *releases, const site_t *site,
                              const xp_trace_t *trace, const char *directory)
{
    const site_t *server = xp_table_find(&releases->sites, xp_hash_text("", 0));
    const site_t *latest = server != NULL && server->deploy_us > site->deploy_us ? server : site;
    bool is_after = latest->deploy_us > 0 && trace->start_us >= latest->deploy_us;

    directory = directory != NULL ? directory : site->directory;
    return is_after && (directory[0] == '\0' ||
                        (latest->is_posted && strcmp(directory, site->directory) == 0))
               ? latest->deploy
               : directory;
}

void xp_releases_note_deploy(xp_releases_t *releases, const json_t *deploy)
{
    site_t *site =
        find_or_add(&releases->sites, xp_hash_text(xp_json_string_at(deploy, "vhost"), 0));
    const char *name = xp_json_string_at(deploy, "name");

    if (site != NULL && xp_record_time(deploy, "time") > site->deploy_us) {
        xp_text_copy(site->deploy, sizeof site->deploy, name, strlen(name));
        site->deploy_us = xp_record_time(deploy, "time");
        site->is_posted = xp_record_has(deploy, "source", "api");
    }
}

json_t *xp_releases_add(xp_releases_t *releases, xp_trace_t *trace)
{
    site_t *site = find_or_add(&releases->sites, xp_hash_text(trace->vhost, 0));
    const char *label = xp_trace_pair_get(trace->labels, "release");
    const xp_trace_pair_t *link = xp_trace_release_link(trace);
    const char *directory = link != NULL ? strrchr(link->value, '/') + 1 : NULL;
    json_t *deploy = NULL;

    if (site == NULL) {
        return NULL;
    }
    /* What one trace does not report, because it showed another deploy, the next one does. */
    if (label != NULL) {
        deploy = note_label(releases, trace, label);
    }
    if (deploy == NULL && link != NULL) {
        deploy = note_directory(releases, site, trace, link, directory);
    }
    if (deploy == NULL && trace->php_version[0] != '\0' && trace->origin == XP_ORIGIN_HTTP) {
        deploy = note_php(releases, trace);
    }
    if (deploy != NULL) {
        xp_releases_note_deploy(releases, deploy);
    }
    const char *release = label == NULL ? release_of(releases, site, trace, directory) : "";

    if (release[0] != '\0') {
        xp_trace_add_pair(trace->labels, "release", apr_pstrdup(trace->pool, release));
    }
    return deploy;
}

#define M(member) XP_MEMBER(U64, fact_t, member)
static const xp_member_t STORED[] = {M(value),    M(earlier[0]), M(earlier[1]),
                                     M(since_us), M(seen_us),    {XP_MEMBER_END, 0}};

void xp_releases_encode(xp_buffer_t *out, const xp_releases_t *releases)
{
    xp_encoder_t encoder = xp_encoder_open(out, NULL);

    xp_table_put(&encoder, FACT_LIST, &releases->facts, STORED);
    xp_encoder_close(&encoder);
}

bool xp_releases_decode(xp_releases_t *releases, xp_wire_t wire)
{
    xp_decoder_t decoder = xp_decoder_open(wire, NULL);
    uint64_t list;
    size_t count;

    while ((list = xp_decoder_next_list(&count, &decoder)) != 0) {
        if (list == FACT_LIST) {
            xp_table_get(&releases->facts, &decoder, count, STORED);
        }
    }
    return xp_decoder_close(&decoder);
}
