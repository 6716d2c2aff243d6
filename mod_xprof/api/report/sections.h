/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_REPORT_SECTIONS_H
#define XP_MOD_XPROF_API_REPORT_SECTIONS_H

#include "mod_xprof/api/report/markdown.h"

/* The parts that reports and the MCP tools share. Rows are in the form that the routes give. */

/** Writes one row as an item of a list. */
typedef void xp_row_writer_t(xp_markdown_t *page, const json_t *row);

/** A heading and the first rows, or nothing if there are no rows. */
void xp_section_write(xp_markdown_t *page, const char *title, const json_t *rows, size_t limit,
                      xp_row_writer_t *write_row);

xp_row_writer_t xp_row_finding;
xp_row_writer_t xp_row_endpoint;
xp_row_writer_t xp_row_hot_function;
xp_row_writer_t xp_row_difference;
xp_row_writer_t xp_row_incident;

/** The row's `cause`, if it has one, as an item below the row's own. */
xp_row_writer_t xp_row_cause;

/** The errors, statements, hosts, other calls, hooks and components of an overview or of a trace.
 */
void xp_section_groups(xp_markdown_t *page, const json_t *lists, size_t limit);

/** One line on how the time divides into PHP, the database and the other layers. */
void xp_section_layers(xp_markdown_t *page, const json_t *layers);

/** A line for each of a reply's `sampled`, `incomplete` and `widened` that is set. */
void xp_section_caveats(xp_markdown_t *page, const json_t *reply);

/** The report of an example trace, or a line that says why there is none. */
void xp_section_example(xp_markdown_t *page, xp_api_request_t *request, const char *trace_id);

#endif
