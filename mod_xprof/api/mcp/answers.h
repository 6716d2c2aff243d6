/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MCP_ANSWERS_H
#define XP_MOD_XPROF_API_MCP_ANSWERS_H

#include "mod_xprof/api/report/markdown.h"

/** Words the JSON reply of one route, briefly. */
typedef void xp_answer_writer_t(xp_markdown_t *page, const json_t *reply);

xp_answer_writer_t xp_answer_overview;
xp_answer_writer_t xp_answer_traces;
xp_answer_writer_t xp_answer_hot_functions;
xp_answer_writer_t xp_answer_differences;
xp_answer_writer_t xp_answer_inflight;
xp_answer_writer_t xp_answer_deploys;
xp_answer_writer_t xp_answer_incidents;

#endif
