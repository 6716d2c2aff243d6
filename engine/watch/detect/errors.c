/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/errors.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include <apr_strings.h>

#include "engine/base/hash.h"
#include "engine/watch/table.h"

/* An error spreads if it reaches this many requests, in this many slices, in its first hour. */
#define SPREAD_REQUESTS 20
#define SPREAD_SLICES 6
#define NEW_FOR_US XP_HOUR

/* It is new only if chance would so rarely have kept it out of the site's earlier requests. */
#define MAX_CHANCE 1e-6

#define MIN_SILENCE_US (2 * XP_MINUTE)
#define FORGOTTEN_AFTER_US (30 * XP_DAY)

/* In a table that is nearly full, an error that was rare makes room after an hour. */
#define CROWDED (XP_MAX_KNOWN_ERRORS * 9 / 10)

typedef struct {
    uint64_t key;
    int64_t first_us;
    int64_t last_us;
    int64_t requests;
    int64_t slices;
    int64_t site_requests_before;
    int64_t origin;
    uint64_t group_id;
    bool is_raised;
    bool is_old;
    char *vhost; /* From malloc, while it is raised. */
} known_error_t;

struct xp_errors_t {
    xp_table_t table;
};

static void release(void *error)
{
    free(((known_error_t *)error)->vhost);
}

xp_errors_t *xp_errors_create(apr_pool_t *pool)
{
    xp_errors_t *errors = apr_palloc(pool, sizeof *errors);

    xp_table_init(&errors->table, sizeof(known_error_t), XP_MAX_KNOWN_ERRORS, release, pool);
    return errors;
}

/* A new PHP brings these by the hundred, and they break nothing. A deploy's verdict lists them. */
static bool is_harmless(const xp_group_t *group)
{
    return strstr(group->type, "DEPRECATED") != NULL || strstr(group->type, "NOTICE") != NULL;
}

static bool has_spread(const known_error_t *error, const xp_series_t *site)
{
    double later_share =
        1 - (double)error->site_requests_before / (double)xp_most(site->requests, 1);

    return error->requests >= SPREAD_REQUESTS && error->slices >= SPREAD_SLICES &&
           pow(later_share, (double)error->requests) < MAX_CHANCE;
}

static void count(known_error_t *error, const xp_group_t *group, const xp_series_t *site,
                  int64_t end_us)
{
    error->slices += end_us / XP_SLICE_US > error->last_us / XP_SLICE_US;
    error->last_us = xp_most(error->last_us, end_us);
    error->requests++;
    error->group_id = group->id;
    error->is_old |= end_us - error->first_us > NEW_FOR_US;
    error->is_raised |= !error->is_old && has_spread(error, site);
    if (error->is_raised && error->vhost == NULL) {
        error->vhost = strdup(site->vhost);
    }
}

void xp_errors_add(xp_errors_t *errors, const xp_digest_t *digest, const xp_series_t *site,
                   int64_t end_us)
{
    for (int i = 0; digest->summary.error_count > 0 && i < digest->groups->nelts; i++) {
        const xp_group_t *group = XP_AT(digest->groups, i, xp_group_t);

        if (group->kind != XP_GROUP_ERROR || is_harmless(group)) {
            continue;
        }
        uint64_t key = xp_hash_bytes(&site->key, sizeof site->key, xp_group_lasting_id(group));
        known_error_t *error = xp_table_find(&errors->table, key);

        if (error == NULL && (error = xp_table_add(&errors->table, key)) != NULL) {
            error->first_us = digest->summary.start_us;
            error->site_requests_before = site->requests - 1;
            error->origin = digest->summary.origin;
            error->is_old = !xp_series_is_known(site);
        }
        if (error != NULL) {
            count(error, group, site, end_us);
        }
    }
}

/* It has ended once it has stayed away for ten times its mean gap. */
static bool has_ended(const known_error_t *error, int64_t now_us)
{
    int64_t gap_us = (error->last_us - error->first_us) / xp_most(error->requests, 1);

    return now_us - error->last_us > xp_most(MIN_SILENCE_US, 10 * gap_us) ||
           now_us - error->first_us > XP_ACCEPTED_AFTER_US;
}

static bool is_forgotten(const xp_errors_t *errors, const known_error_t *error, int64_t now_us)
{
    bool makes_room = xp_table_count(&errors->table) > CROWDED && error->requests < SPREAD_REQUESTS;

    return now_us - error->last_us > (makes_room ? NEW_FOR_US : FORGOTTEN_AFTER_US);
}

void xp_errors_signals(apr_array_header_t *signals, xp_errors_t *errors, int64_t now_us)
{
    for (int i = xp_table_count(&errors->table) - 1; i >= 0; i--) {
        known_error_t *error = xp_table_at(&errors->table, i);

        if (error->is_raised && has_ended(error, now_us)) {
            error->is_raised = false;
            error->is_old = true;
        }
        if (error->is_raised) {
            APR_ARRAY_PUSH(signals, xp_signal_t) =
                (xp_signal_t){.key = error->key,
                              .kind = XP_SIGNAL_NEW_ERROR,
                              .since_us = error->first_us,
                              .vhost = apr_pstrdup(signals->pool, error->vhost),
                              .endpoint = "",
                              .origin = error->origin,
                              .error_id = error->group_id};
        } else if (is_forgotten(errors, error, now_us)) {
            xp_table_remove(&errors->table, i);
        }
    }
}

#define M(type, member) XP_MEMBER(type, known_error_t, member)
static const xp_member_t STORED[] = {
    M(U64, first_us),  M(U64, last_us),    M(U64, requests), M(U64, site_requests_before),
    M(U64, slices),    M(BOOL, is_raised), M(BOOL, is_old),  M(U64, origin),
    {XP_MEMBER_END, 0}};

void xp_errors_put(xp_encoder_t *encoder, unsigned list, const xp_errors_t *errors)
{
    xp_table_put(encoder, list, &errors->table, STORED);
}

void xp_errors_get(xp_errors_t *errors, xp_decoder_t *decoder, size_t count)
{
    xp_table_get(&errors->table, decoder, count, STORED);
}
