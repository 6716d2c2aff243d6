/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_FACTS_H
#define XP_PHP_TRACING_FACTS_H

#include "engine/php/frameworks/framework.h"

/* Records what frameworks say about a request: its route, its user, and why it failed. */

/** Ask a function that has a reader for the route, unless the route is known. */
void xp_facts_read_frame(const xp_known_function_t *function, const zend_execute_data *frame);

#endif
