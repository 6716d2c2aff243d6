/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_PROGRAMS_H
#define XP_PHP_TRACING_PROGRAMS_H

#include "engine/php/tracing/builtins.h"

/**
 * Run stream_select() as a wait for the program that has this pipe.
 * @return false, without running it, if the stream is no program's pipe
 */
bool xp_programs_select(const php_stream *stream, const xp_wrapped_call_t *call);

#endif
