/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_API_MCP_SERVER_H
#define XP_MOD_XPROF_API_MCP_SERVER_H

#include "mod_xprof/api/request.h"

/** One message of the Model Context Protocol, over its HTTP transport. Nothing is kept between. */
int xp_api_mcp(xp_api_request_t *request);

#endif
