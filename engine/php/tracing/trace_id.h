/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_TRACE_ID_H
#define XP_PHP_TRACING_TRACE_ID_H

/** The running PHP request's trace id, as 32 hexadecimal digits, or NULL if it is not traced. */
const char *xp_php_trace_id(void);

/** What the traced request's application passed to xprof_set_endpoint(), redacted; or "". */
const char *xp_php_endpoint(void);

/**
 * The route that a framework chose, redacted; or "". Ask only when the script has ended.
 * @param method set to the method that the route was chosen by, or ""
 */
const char *xp_php_final_route(const char **method);

#endif
