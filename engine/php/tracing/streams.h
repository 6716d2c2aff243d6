/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_PHP_TRACING_STREAMS_H
#define XP_PHP_TRACING_STREAMS_H

#include "engine/php/tracing/builtins.h"

/**
 * Run stream_select() as a wait of the call that is under way on this socket.
 * @return false, without running it, if the stream is not a watched socket
 */
bool xp_streams_select(php_stream *stream, const xp_wrapped_call_t *call);

#endif
