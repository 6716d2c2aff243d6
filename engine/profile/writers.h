/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PROFILE_WRITERS_H
#define XP_PROFILE_WRITERS_H

#include <apr_hash.h>
#include <apr_tables.h>

#include "engine/profile/output.h"

/* Private to engine/profile: one function for each format, and what they share. */

typedef struct {
    xp_buffer_t *out; /**< A writer reports failure through out->failed. */
    const xp_profile_t *profile;
    const xp_output_options_t *options;
    const xp_output_page_t *page;
    apr_pool_t *pool;
} xp_writer_t;

void xp_write_summary(const xp_writer_t *writer);
void xp_write_traces(const xp_writer_t *writer);
void xp_write_flat(const xp_writer_t *writer);
void xp_write_collapsed(const xp_writer_t *writer);
void xp_write_html(const xp_writer_t *writer);
void xp_write_jfr(const xp_writer_t *writer);
void xp_write_pprof(const xp_writer_t *writer);

/** It has no "<", ">" or "&", so it can stand inside a script element. */
void xp_write_json(const xp_writer_t *writer);

typedef struct {
    uint32_t depth;
    bool simple;
    bool names_only; /**< Forget files and lines, so that stacks which read alike are one. */
} xp_reshape_t;

/** A profile with the same totals and simpler stacks. It may be `source` itself. */
const xp_profile_t *xp_profile_reshape(const xp_profile_t *source, const xp_reshape_t *shape,
                                       apr_pool_t *pool);

/** Distinct strings, numbered from 0 in the order in which they were first seen. */
typedef struct {
    apr_hash_t *numbers;
    apr_array_header_t *strings; /**< Of const char *. */
} xp_string_table_t;

xp_string_table_t xp_string_table_make(apr_pool_t *pool);

/** `text` must last as long as the table. */
uint32_t xp_string_table_add(xp_string_table_t *table, const char *text);

#endif
