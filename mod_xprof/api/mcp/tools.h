/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MCP_TOOLS_H
#define XP_MOD_XPROF_API_MCP_TOOLS_H

#include "mod_xprof/api/request.h"

/*
 * The tools of the MCP server. Each asks one GET route and words its reply, so a tool sees just
 * what the client could see through the routes. Both functions return a new reference.
 */

/** The `tools` of tools/list. */
json_t *xp_mcp_tools(void);

/** The result of tools/call, or NULL if there is no such tool. A failure is a result too. */
json_t *xp_mcp_call(xp_api_request_t *request, const char *name, json_t *arguments);

#endif
