/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/collector/channel.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <unistd.h>

#include <apr_strings.h>

#include "engine/base/allowance.h"

/* A caller that stalls must not hold up the store's only writer for long. */
#define SERVE_TIMEOUT_NS (5 * XP_NS_PER_SECOND)
#define POLL_MS 50
#define BACKLOG 128

/** Precedes a request and a reply alike. */
typedef struct {
    char command[32];
    int64_t status;
    uint64_t length;
} envelope_t;

typedef struct {
    int socket;
    uint64_t deadline;
} link_t;

static int new_socket(void)
{
    return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

apr_status_t xp_channel_open(xp_channel_t *channel)
{
    struct sockaddr *address = (struct sockaddr *)&channel->address;

    channel->address = (struct sockaddr_un){.sun_family = AF_UNIX};
    channel->address_length = sizeof channel->address;
    channel->listener = new_socket();

    /* Binding to no name makes the kernel pick a free one. */
    if (channel->listener < 0 || bind(channel->listener, address, sizeof(sa_family_t)) != 0 ||
        getsockname(channel->listener, address, &channel->address_length) != 0 ||
        listen(channel->listener, BACKLOG) != 0) {
        apr_status_t rv = errno;

        xp_channel_close_listener(channel);
        return rv;
    }
    return APR_SUCCESS;
}

void xp_channel_close_listener(xp_channel_t *channel)
{
    if (channel->listener >= 0) {
        close(channel->listener);
        channel->listener = -1;
    }
}

static apr_status_t await(const link_t *link, short event)
{
    struct pollfd watched = {.fd = link->socket, .events = event};

    if (xp_clock_now() >= link->deadline || !xp_allowance_may_wait()) {
        return APR_TIMEUP;
    }
    return poll(&watched, 1, POLL_MS) >= 0 || errno == EINTR ? APR_SUCCESS : errno;
}

/** Send (POLLOUT) or receive (POLLIN) exactly that many bytes. */
static apr_status_t transfer(const link_t *link, short direction, char *bytes, size_t length)
{
    apr_status_t rv = APR_SUCCESS;

    while (length > 0 && rv == APR_SUCCESS) {
        ssize_t moved = direction == POLLOUT ? send(link->socket, bytes, length, MSG_NOSIGNAL)
                                             : recv(link->socket, bytes, length, 0);
        if (moved > 0) {
            bytes += moved;
            length -= (size_t)moved;
        } else if (moved == 0) {
            rv = APR_EOF;
        } else {
            rv = errno == EAGAIN || errno == EINTR ? await(link, direction) : errno;
        }
    }
    return rv;
}

static apr_status_t send_message(const link_t *link, envelope_t *envelope, xp_bytes_t body)
{
    if (body.length > XP_CHANNEL_LIMIT) {
        return EMSGSIZE;
    }
    envelope->length = body.length;
    apr_status_t rv = transfer(link, POLLOUT, (char *)envelope, sizeof *envelope);
    return rv == APR_SUCCESS ? transfer(link, POLLOUT, (char *)body.data, body.length) : rv;
}

static apr_status_t receive_message(envelope_t *envelope, xp_bytes_t *body, const link_t *link,
                                    apr_pool_t *pool)
{
    apr_status_t rv = transfer(link, POLLIN, (char *)envelope, sizeof *envelope);

    if (rv != APR_SUCCESS) {
        return rv;
    }
    if (envelope->length > XP_CHANNEL_LIMIT) {
        return EMSGSIZE;
    }
    envelope->command[sizeof envelope->command - 1] = '\0';
    char *bytes = apr_palloc(pool, envelope->length + 1);
    bytes[envelope->length] = '\0';
    *body = (xp_bytes_t){bytes, envelope->length};
    return transfer(link, POLLIN, bytes, envelope->length);
}

apr_status_t xp_channel_call(xp_bytes_t *reply, const xp_channel_t *channel, const char *command,
                             xp_bytes_t request, apr_interval_time_t timeout, apr_pool_t *pool)
{
    link_t link = {new_socket(), xp_clock_now() + (uint64_t)timeout * XP_NS_PER_US};
    envelope_t envelope = {.status = APR_SUCCESS};
    xp_bytes_t received = {"", 0};
    apr_status_t rv;

    apr_cpystrn(envelope.command, command, sizeof envelope.command);
    if (link.socket < 0 || connect(link.socket, (const struct sockaddr *)&channel->address,
                                   channel->address_length) != 0) {
        rv = errno;
    } else {
        rv = send_message(&link, &envelope, request);
    }
    if (rv == APR_SUCCESS) {
        rv = receive_message(&envelope, &received, &link, pool);
    }
    if (link.socket >= 0) {
        close(link.socket);
    }
    if (reply) {
        *reply = rv == APR_SUCCESS ? received : (xp_bytes_t){"", 0};
    }
    return rv == APR_SUCCESS ? (apr_status_t)envelope.status : rv;
}

static bool is_trusted(int caller)
{
    struct ucred peer;
    socklen_t length = sizeof peer;

    return getsockopt(caller, SOL_SOCKET, SO_PEERCRED, &peer, &length) == 0 &&
           (peer.uid == geteuid() || peer.uid == 0);
}

static bool has_hung_up(int caller)
{
    struct pollfd watched = {.fd = caller};

    return poll(&watched, 1, 0) > 0;
}

void xp_channel_serve(const xp_channel_t *channel, xp_channel_answer_t *answer, void *context,
                      apr_pool_t *pool)
{
    link_t link = {accept4(channel->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK),
                   xp_clock_now() + SERVE_TIMEOUT_NS};
    envelope_t envelope;
    xp_bytes_t request;

    if (link.socket < 0) {
        return;
    }
    if (is_trusted(link.socket) &&
        receive_message(&envelope, &request, &link, pool) == APR_SUCCESS &&
        !has_hung_up(link.socket)) {
        xp_bytes_t reply = {"", 0};

        envelope.status = answer(&reply, envelope.command, request, context, pool);
        link.deadline = xp_clock_now() + SERVE_TIMEOUT_NS;
        (void)send_message(&link, &envelope, reply);
    }
    close(link.socket);
}
