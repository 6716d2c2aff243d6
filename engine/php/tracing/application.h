/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_APPLICATION_H
#define XP_PHP_TRACING_APPLICATION_H

#include <php.h>

/* What an application calls to add to its trace. They do nothing if there is none. */
PHP_FUNCTION(xprof_trace_id);
PHP_FUNCTION(xprof_set_endpoint);
PHP_FUNCTION(xprof_annotate);
PHP_FUNCTION(xprof_span_start);
PHP_FUNCTION(xprof_span_end);

#endif
