/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Redis on a socket, whichever client speaks it. A call is one round trip: all the commands that
 * are written before the next read, and their replies.
 */
#include "engine/php/tracing/socket.h"

#include "engine/base/ascii.h"
#include "engine/base/hot.h"
#include "engine/php/tracing/key_patterns.h"
#include "engine/php/tracing/remote.h"

#define KEPT_KEY_LENGTH 512

/* A client answers these by trying again, elsewhere or with the whole script. */
static const char *const ROUTINE_ERRORS[] = {"moved", "ask", "noscript", NULL};

static void describe_connection(const xp_pending_call_t *call, void *subject)
{
    const xp_socket_t *socket = subject;

    xp_activity_write(call, false);
    xp_journal_redacted(&xp_run.journal, xp_php_secrets(), socket->peer, strlen(socket->peer),
                        sizeof socket->peer);
    xp_journal_string(&xp_run.journal, "redis");
    xp_journal_string(&xp_run.journal, "CONNECT");
}

void xp_redis_record_connection(xp_socket_t *socket, const char *error)
{
    xp_exchange_t *exchange = &socket->exchange;

    xp_exchange_begin(exchange, XP_CALL_CACHE, describe_connection, socket);
    xp_remote_end(
        &exchange->call,
        (xp_outcome_t){.end_us = exchange->start_us + exchange->waited_us, .error = error});
    *exchange = (xp_exchange_t){0};
}

static XP_HOT void describe(const xp_pending_call_t *call, void *subject)
{
    const xp_socket_t *socket = subject;
    const xp_redis_state_t *redis = &socket->state.redis;

    xp_activity_write(call, false);
    xp_key_pattern_write(socket->text, redis->command.key_length);
    xp_journal_string(&xp_run.journal, "redis");
    xp_journal_string(&xp_run.journal,
                      redis->commands.counts.messages > 1 ? "PIPELINE" : redis->command.name);
    xp_journal_string(&xp_run.journal, socket->peer);
}

static bool is_answered(const xp_redis_state_t *redis)
{
    return redis->replies.is_broken ||
           redis->replies.counts.messages >= redis->commands.counts.messages;
}

static XP_HOT void report(xp_socket_t *socket, const char *error)
{
    const xp_redis_state_t *redis = &socket->state.redis;
    const xp_resp_counts_t *counts = &redis->replies.counts;
    xp_outcome_t outcome = {.error = error};

    if (redis->replies.is_broken) {
        outcome.error = "The reply is not RESP.";
    } else if (counts->error[0] != '\0' &&
               !xp_is_any_word(counts->error, strlen(counts->error), ROUTINE_ERRORS)) {
        outcome.error = counts->error;
    } else if (redis->commands.counts.messages == 1 && counts->messages == 1 &&
               redis->command.lookup != XP_RESP_NO_LOOKUP) {
        outcome.hits = redis->command.lookup == XP_RESP_EACH ? counts->strings : counts->filled;
        outcome.misses = redis->command.lookup == XP_RESP_EACH ? counts->nils : counts->empty;
    }
    xp_exchange_report(&socket->exchange, outcome);
}

static XP_HOT void end_round_trip(xp_socket_t *socket, const char *error)
{
    xp_redis_state_t *redis = &socket->state.redis;
    xp_exchange_t *exchange = &socket->exchange;

    if (!exchange->is_reported || exchange->waited_us > exchange->call.counted_us) {
        xp_exchange_begin(exchange, XP_CALL_CACHE, describe, socket);
        report(socket, error);
    }
    *exchange = (xp_exchange_t){0};
    redis->commands.counts = redis->replies.counts = (xp_resp_counts_t){0};
    redis->has_command = false;
    if (redis->replies.is_broken) {
        redis->replies = (xp_resp_reader_t){0};
    }
}

static void finish(xp_socket_t *socket)
{
    bool has_waited_in_vain = socket->exchange.is_begun && !is_answered(&socket->state.redis);

    if (socket->exchange.start_us != 0) {
        end_round_trip(socket, has_waited_in_vain ? "No reply came." : NULL);
    }
}

static XP_HOT bool write_commands(xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_redis_state_t *redis = &socket->state.redis;

    if (xp_resp_is_between_messages(&redis->commands) && socket->exchange.is_begun) {
        end_round_trip(socket, NULL);
    }
    if (!redis->has_command) {
        if (!xp_resp_command_read(&redis->command, bytes, length)) {
            return false;
        }
        if (socket->exchange.start_us != 0) {
            xp_redis_record_connection(socket, NULL);
        }
        redis->has_command = true;
        redis->command.key_length = MIN(redis->command.key_length, KEPT_KEY_LENGTH);
        memcpy(socket->text, redis->command.key, redis->command.key_length);
    }
    xp_resp_read(&redis->commands, bytes, length);
    return !redis->commands.is_broken;
}

static XP_HOT void await_replies(xp_socket_t *socket)
{
    xp_exchange_show(&socket->exchange, XP_CALL_CACHE, describe, socket);
}

/* A subscriber reads on after its command is answered, which lengthens the call. */
static XP_HOT void read_replies(xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_resp_read(&socket->state.redis.replies, bytes, length);
    if (socket->exchange.is_begun && is_answered(&socket->state.redis) &&
        xp_exchange_has_news(&socket->exchange)) {
        report(socket, NULL);
    }
}

const xp_socket_protocol_t xp_redis_protocol = {write_commands, await_replies, read_replies,
                                                finish};
