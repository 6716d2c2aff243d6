/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_RENDER_H
#define XP_MONITOR_RENDER_H

#include "engine/monitor/invocation.h"

/* The parts of showing a value that do not depend on where it came from. */

#define XP_RENDER_MORE "\xE2\x80\xA6" /* an ellipsis, for whatever was left out */

/**
 * Appends anything but an array, an object or a resource. A string is screened, quoted and
 * escaped; beyond `limit` bytes, or the text's room, it is cut and its real length is shown.
 */
void xp_render_scalar(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value,
                      size_t limit);

/** Appends a string, screened, without quotes or escapes. */
void xp_render_bare(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *string);

/** A list in brackets whose items share the text's room, so that a huge one hides no other. */
typedef struct {
    xp_text_t *text;
    xp_text_t item; /* within the text's own buffer */
    size_t left;
    bool started;
} xp_list_t;

void xp_list_open(xp_list_t *list, xp_text_t *text, size_t count);

/** Ends the previous item. @return where to write the next one, or NULL if there is no room */
xp_text_t *xp_list_next(xp_list_t *list);

void xp_list_close(xp_list_t *list);

#endif
