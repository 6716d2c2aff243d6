/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_REPORT_MARKDOWN_H
#define XP_MOD_XPROF_API_REPORT_MARKDOWN_H

#include "engine/base/buffer.h"
#include "mod_xprof/api/request.h"

/**
 * A short page of Markdown, made from the JSON of other routes. It stays under 8,000 bytes: once
 * a line does not fit, the rest is left out and the page says so. So write what matters first.
 *
 * Any text that the site or its visitors wrote must go through xp_markdown_data().
 */
typedef struct {
    apr_pool_t *pool;
    xp_buffer_t *text;
    bool hides_addresses;
    bool is_full;
} xp_markdown_t;

xp_markdown_t xp_markdown_make(bool hides_addresses, apr_pool_t *pool);

/** The format is APR's. */
void xp_markdown_line(xp_markdown_t *page, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/** The page, with a last line that tells its reader which text is data. */
const char *xp_markdown_finish(const xp_markdown_t *page);

int xp_reply_markdown(xp_api_request_t *request, const xp_markdown_t *page);

/** Add a finished page as a part of this one, with its headings one level down. */
void xp_markdown_nest(xp_markdown_t *page, const char *finished);

/** The text as a code span of one line, which nothing in the text can end. Long text is cut. */
const char *xp_markdown_data(const xp_markdown_t *page, const char *text);

/* Members of a JSON object, in words. */

/** A string, as xp_markdown_data() writes it. */
const char *xp_markdown_member(const xp_markdown_t *page, const json_t *object, const char *key);

/** Milliseconds, such as "12.5 ms". */
const char *xp_markdown_ms(const xp_markdown_t *page, const json_t *object, const char *key);

/** A Unix time, such as "2026-03-01 14:05:00 UTC". */
const char *xp_markdown_time(const xp_markdown_t *page, const json_t *object, const char *key);

/** A count and its noun, such as "3 queries". */
const char *xp_markdown_count(const xp_markdown_t *page, const json_t *object, const char *key,
                              const char *one, const char *many);

/** The members function, file, line and component, such as "`f` at `a.php:3` (`shop`)". */
const char *xp_markdown_location(const xp_markdown_t *page, const json_t *object);

double xp_member_number(const json_t *object, const char *key);

#endif
