/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_WATCH_RECORDS_RECORDS_H
#define XP_WATCH_RECORDS_RECORDS_H

#include "engine/base/settings.h"
#include "engine/store/address.h"
#include "engine/watch/records/view.h"

/*
 * The collector's records (view.h): its own, and on a fleet the others'. Any of its threads may
 * call any function here. Records go in and come out as copies.
 */
typedef struct xp_records_t xp_records_t;

enum {
    XP_MAX_RECORDS = 300, /* of each type, from this server */
};

/** Records are kept this long after their last change, or for XProfRetention's age if longer. */
#define XP_RECORDS_KEPT_US (30 * XP_DAY)

/** Loads what was saved. @param cluster XProfStore, or NULL */
xp_records_t *xp_records_open(const xp_settings_t *settings, const xp_cluster_address_t *cluster,
                              apr_pool_t *pool);

/** An array of every record, which the pool frees. */
json_t *xp_records_all(xp_records_t *records, apr_pool_t *pool);

/** The same for this server's records of one type. */
json_t *xp_records_own(xp_records_t *records, const char *type, apr_pool_t *pool);

/** It rises with every change, so a caller can tell when to look again. */
uint64_t xp_records_revision(xp_records_t *records);

/**
 * Add or replace one of this server's. This sets `server`, `host` and `updated`, and an `id` and
 * `expires` if it has none.
 */
void xp_records_put(xp_records_t *records, json_t *record, int64_t now_us);

/** Replace the details of any server's record. */
apr_status_t xp_records_put_details(xp_records_t *records, const json_t *record,
                                    const json_t *details, apr_pool_t *scratch);

/** Delete any server's incident, for good. */
void xp_records_erase(xp_records_t *records, const json_t *incident, int64_t now_us,
                      apr_pool_t *scratch);

/** Write the file that the routes read, if anything has changed. */
apr_status_t xp_records_save(xp_records_t *records, apr_pool_t *scratch);

/* These wait for the cluster on a fleet, so the work thread does not call them. */

/** @return APR_ENOENT if the record has none. After any failure, `details` is NULL. */
apr_status_t xp_records_details(json_t **details, xp_records_t *records, const json_t *record,
                                apr_pool_t *pool);

/** As xp_records_put(), unless another server has just put that id. @return false then */
bool xp_records_claim(xp_records_t *records, json_t *record, int64_t now_us, apr_pool_t *scratch);

/** Read the fleet's records now. */
void xp_records_fetch(xp_records_t *records, apr_pool_t *scratch);

/** For one thread, every second: expire records, exchange them with the fleet, and save. */
void xp_records_maintain(xp_records_t *records, int64_t now_us, apr_pool_t *scratch);

/** Why records cannot be saved at present, or APR_SUCCESS. */
apr_status_t xp_records_problem(xp_records_t *records);

#endif
