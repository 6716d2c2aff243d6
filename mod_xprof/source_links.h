/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_SOURCE_LINKS_H
#define XP_MOD_XPROF_SOURCE_LINKS_H

#include "mod_xprof/module.h"

#include "engine/encoding/json.h"

/* XProfSourceLink says where a file:line leads. The dashboard fills in the templates. */

/** The directive. @param root NULL if it was not given */
const char *xp_source_links_add(cmd_parms *cmd, void *dir_config, const char *template,
                                const char *root);

/** The links of the request's section, in their order: [{"template", "root"}] */
json_t *xp_source_links_json(const request_rec *r);

#endif
