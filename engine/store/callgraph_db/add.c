/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/callgraph_db/db.h"

#include <stdlib.h>

/** A profile that is stored, but not yet in its window's sum. */
typedef struct {
    const xp_batch_item_t *item;
    int64_t profile;
    int64_t window;
    int64_t graph;
    int64_t bytes;
} arrival_t;

typedef struct {
    xp_cgdb_t *store;
    xp_sum_t *sum;
    xp_packer_t *packer;
    apr_array_header_t *unused;
    int64_t now;
} adder_t;

static int64_t put_window(xp_db_t *db, const xp_profile_head_t *head, apr_pool_t *scratch)
{
    int64_t start = xp_window_start(head->time);
    const char *uid = xp_aggregate_id(head->labels, start, scratch);
    int64_t window = xp_db_number(db, "SELECT id FROM windows WHERE uid = ?", "t", uid);

    if (window == 0) {
        int64_t label_set = xp_cgdb_put_label_set(db, head->labels, scratch);

        xp_db_run(db, "INSERT INTO windows (uid, label_set, start) VALUES (?, ?, ?)", "tii", uid,
                  label_set, start);
        window = xp_db_last_id(db);
        xp_db_run(db, "INSERT INTO placements SELECT scope, ?, ? FROM members WHERE label_set = ?",
                  "iii", start, window, label_set);
    }
    return window;
}

/** @return false if its id is known */
static bool put_profile(arrival_t *arrival, xp_cgdb_t *store, const xp_batch_item_t *item,
                        apr_pool_t *scratch)
{
    xp_db_t *db = store->db;
    const xp_profile_head_t *head = &item->head;

    if (xp_db_number(db, "SELECT 1 FROM profiles WHERE uid = ?", "t", head->id)) {
        return false;
    }
    arrival->item = item;
    arrival->window = put_window(db, head, scratch);
    arrival->graph = xp_cgdb_put_graph(&arrival->bytes, store, &item->packed);
    xp_db_run(
        db,
        "INSERT INTO profiles (uid, window_id, graph, bytes, time, file, origin, " XP_CGDB_SUMMARY
        ") VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        "tiiiitiiiiiiii", head->id, arrival->window, arrival->graph, arrival->bytes, head->time,
        head->file, (int64_t)head->origin, XP_CGDB_SUMMARY_OF(item->summary));
    arrival->profile = xp_db_last_id(db);
    return true;
}

static void add_to_sum(adder_t *adder, const arrival_t *arrival)
{
    apr_status_t rv = xp_sum_add(adder->sum, &arrival->item->packed);

    if (rv != APR_SUCCESS) {
        xp_db_fail(adder->store->db, rv, "a profile was refused");
    }
}

/** A profile alone in its window is summed only to check it, so any sum of its shape will do. */
static void check(adder_t *adder, const arrival_t *arrival)
{
    if (!xp_sum_knows(adder->sum, &arrival->item->packed.key)) {
        xp_sum_clear(adder->sum);
    }
    add_to_sum(adder, arrival);
}

/** Store the sum of the window's old graph, if any, and the arrivals, in place of the last. */
static void merge(adder_t *adder, xp_graph_summary_t *summary, int64_t old_graph,
                  arrival_t *arrivals, int count)
{
    xp_db_t *db = adder->store->db;
    arrival_t *last = &arrivals[count - 1];
    xp_packed_t packed;

    xp_sum_clear(adder->sum);
    if (old_graph != 0) {
        xp_cgdb_sum_graph(adder->store, adder->sum, old_graph);
        APR_ARRAY_PUSH(adder->unused, int64_t) = old_graph;
    }
    for (int i = 0; i < count && !xp_db_must_stop(db); i++) {
        add_to_sum(adder, &arrivals[i]);
    }
    if (xp_pack(&packed, adder->packer, xp_sum_graph(adder->sum)) != APR_SUCCESS) {
        xp_db_fail(db, APR_ENOMEM, "an aggregate could not be packed");
        return;
    }
    xp_graph_summarize(summary, xp_sum_graph(adder->sum));
    last->graph = xp_cgdb_put_graph(&last->bytes, adder->store, &packed);
}

static void update_window(adder_t *adder, arrival_t *arrivals, int count)
{
    xp_db_t *db = adder->store->db;
    const arrival_t *last = &arrivals[count - 1];
    const xp_profile_head_t *head = &last->item->head;
    xp_graph_summary_t summary = last->item->summary;
    int64_t old_graph =
        xp_db_number(db, "SELECT graph FROM windows WHERE id = ?", "i", last->window);

    if (old_graph == 0 && count == 1) {
        check(adder, last);
    } else {
        merge(adder, &summary, old_graph, arrivals, count);
    }
    xp_db_run(db,
              "UPDATE windows SET (graph, bytes, uploaded, last_profile, written, " XP_CGDB_SUMMARY
              ") = (?, ?, uploaded OR ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) WHERE id = ?",
              "iiiiiiiiiiiii", last->graph, last->bytes,
              (int64_t)(head->origin == XP_ORIGIN_UPLOAD), last->profile, adder->now,
              XP_CGDB_SUMMARY_OF(summary), last->window);
    xp_cgdb_invalidate(
        adder->unused, db,
        xp_db_number(db, "SELECT label_set FROM windows WHERE id = ?", "i", last->window),
        xp_window_start(head->time));
    xp_cgdb_release_graphs(adder->store, adder->unused);
}

static int compare_arrivals(const void *left, const void *right)
{
    const arrival_t *a = left;
    const arrival_t *b = right;

    if (a->window != b->window) {
        return a->window < b->window ? -1 : 1;
    }
    return (a->profile > b->profile) - (a->profile < b->profile);
}

static void update_windows(xp_cgdb_t *store, arrival_t *arrivals, int count, int64_t now,
                           apr_pool_t *scratch)
{
    adder_t adder = {store, xp_sum_make(scratch), xp_packer_make(scratch),
                     apr_array_make(scratch, 16, sizeof(int64_t)), now};

    qsort(arrivals, (size_t)count, sizeof *arrivals, compare_arrivals);
    for (int first = 0, end = 0; first < count && !xp_db_must_stop(store->db); first = end) {
        while (end < count && arrivals[end].window == arrivals[first].window) {
            end++;
        }
        update_window(&adder, arrivals + first, end - first);
    }
}

int xp_cgdb_add(xp_cgdb_t *store, const apr_array_header_t *items, int64_t now, apr_pool_t *scratch)
{
    arrival_t *arrivals = apr_palloc(scratch, (size_t)items->nelts * sizeof *arrivals);
    int count = 0;

    for (int i = 0; i < items->nelts && !xp_db_must_stop(store->db); i++) {
        count += put_profile(&arrivals[count], store, &APR_ARRAY_IDX(items, i, xp_batch_item_t),
                             scratch);
    }
    if (count == 0) {
        return 0;
    }
    int64_t first_profile = arrivals[0].profile;
    bool is_upload = arrivals[0].item->head.origin == XP_ORIGIN_UPLOAD;

    update_windows(store, arrivals, count, now, scratch);
    if (!xp_cgdb_make_room(store, is_upload ? XP_ROOM_FOR_UPLOADS : XP_ROOM_FOR_PROBE,
                           first_profile, scratch)) {
        xp_db_fail(store->db, XP_CALLGRAPHS_FULL, "XProfRetention leaves no room for a batch");
    }
    return count;
}
