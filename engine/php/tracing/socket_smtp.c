/* SPDX-License-Identifier: Apache-2.0 */
/*
 * SMTP on a socket. A call is one message. The first includes connecting and logging in, and the
 * last includes saying goodbye.
 */
#include "engine/php/tracing/socket.h"

#define FIRST_REFUSAL 400

static void describe(const xp_pending_call_t *call, void *subject)
{
    const xp_socket_t *socket = subject;

    xp_activity_write(call, false);
    xp_journal_string(&xp_run.journal, socket->peer);
    xp_journal_string(&xp_run.journal, "smtp");
    xp_journal_string(&xp_run.journal, "SEND");
}

static void report(xp_socket_t *socket)
{
    const xp_smtp_state_t *state = &socket->state.smtp;
    xp_outcome_t outcome = {.status = state->verdict};

    if (state->verdict >= FIRST_REFUSAL) {
        outcome.error = "The server refused.";
    } else if (state->verdict == 0 && state->smtp.code == 0) {
        outcome.error = "No reply came.";
    }
    xp_exchange_begin(&socket->exchange, XP_CALL_MAIL, describe, socket);
    xp_exchange_report(&socket->exchange, outcome);
}

static void finish(xp_socket_t *socket)
{
    if (socket->exchange.start_us != 0) {
        report(socket);
    }
    socket->exchange = (xp_exchange_t){0};
    socket->state.smtp.verdict = 0;
}

static bool write_command(xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_smtp_state_t *state = &socket->state.smtp;

    if (xp_smtp_write(&state->smtp, bytes, length)) {
        if (state->has_message) {
            finish(socket);
        }
        state->has_message = true;
        state->verdict = 0;
    }
    return true;
}

static void await_reply(xp_socket_t *socket)
{
    xp_exchange_show(&socket->exchange, XP_CALL_MAIL, describe, socket);
}

/*
 * A client may go on after a refusal, with another way to log in or with the other recipients. So
 * an acceptance replaces a refusal, and is itself final.
 */
static void read_reply(xp_socket_t *socket, const char *bytes, size_t length)
{
    xp_smtp_state_t *state = &socket->state.smtp;
    bool is_accepted = state->verdict != 0 && state->verdict < FIRST_REFUSAL;

    xp_smtp_read(&state->smtp, bytes, length);
    if (length > 0 && !is_accepted && xp_run_has_room() &&
        (state->smtp.is_delivered || state->smtp.code >= FIRST_REFUSAL)) {
        state->verdict = state->smtp.code;
        report(socket);
    }
}

const xp_socket_protocol_t xp_smtp_protocol = {write_command, await_reply, read_reply, finish};
