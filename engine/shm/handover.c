/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/handover.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <apr_strings.h>

#include "engine/base/clock.h"

/* The answer's byte. Like the sockets' names, it stays the same in every release. */
enum {
    ADMITTED = 'Y',
    REFUSED = 'N',
};

typedef struct {
    struct sockaddr_un name;
    socklen_t length;
    int directory; /* A descriptor that the name refers to, or -1. */
} place_t;

typedef union {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
} control_t;

const char *xp_handover_address_format(const xp_handover_address_t *address, apr_pool_t *pool)
{
    return apr_psprintf(pool, "%" APR_UINT64_T_HEX_FMT ":%d:%s", address->epoch, address->file,
                        address->state_dir);
}

apr_status_t xp_handover_address_parse(xp_handover_address_t *address, const char *text)
{
    char *end;

    address->epoch = strtoull(text, &end, 16);
    if (end[0] != ':' || end[1] < '0' || end[1] > '9') {
        return APR_EMISMATCH;
    }
    long file = strtol(end + 1, &end, 10);
    if (file > INT_MAX || end[0] != ':') {
        return APR_EMISMATCH;
    }
    address->file = (int)file;
    address->state_dir = end + 1;
    return APR_SUCCESS;
}

static place_t abstract_place(uint64_t epoch)
{
    place_t place = {.name.sun_family = AF_UNIX, .directory = -1};
    int length =
        snprintf(place.name.sun_path + 1, sizeof place.name.sun_path - 1, "xprof-%" PRIx64, epoch);

    place.length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
    return place;
}

/** A socket's path may have only 107 bytes, so a longer one goes through /proc. */
static place_t place_in(const char *state_dir)
{
    place_t place = {.name.sun_family = AF_UNIX, .length = sizeof place.name, .directory = -1};
    char *path = place.name.sun_path;
    size_t size = sizeof place.name.sun_path;

    if ((size_t)snprintf(path, size, "%s/" XP_HANDOVER_SOCKET, state_dir) >= size) {
        place.directory = open(state_dir, O_PATH | O_DIRECTORY | O_CLOEXEC);
        (void)snprintf(path, size, "/proc/self/fd/%d/" XP_HANDOVER_SOCKET, place.directory);
    }
    return place;
}

static bool listen_at(int listener, const place_t *place)
{
    const char *path = place->name.sun_path;
    bool is_file = path[0] != '\0';

    if (is_file) {
        (void)unlink(path);
    }
    return bind(listener, (const struct sockaddr *)&place->name, place->length) == 0 &&
           listen(listener, SOMAXCONN) == 0 && (!is_file || chmod(path, 0660) == 0);
}

static bool connect_to(int connection, const place_t *place)
{
    return connect(connection, (const struct sockaddr *)&place->name, place->length) == 0;
}

static apr_status_t open_socket(int *result, place_t place, bool (*set_up)(int, const place_t *))
{
    int opened = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    apr_status_t rv = opened >= 0 && set_up(opened, &place) ? APR_SUCCESS : errno;

    if (rv != APR_SUCCESS && opened >= 0) {
        close(opened);
    }
    if (place.directory >= 0) {
        close(place.directory);
    }
    *result = rv == APR_SUCCESS ? opened : -1;
    return rv;
}

apr_status_t xp_handover_listen(int *listener, uint64_t epoch)
{
    return open_socket(listener, abstract_place(epoch), listen_at);
}

apr_status_t xp_handover_listen_in(int *listener, const char *state_dir)
{
    return open_socket(listener, place_in(state_dir), listen_at);
}

/** If the kernel does not tell, the user and group are -1, which nobody has. */
static struct ucred peer_of(int connection)
{
    struct ucred peer = {.uid = (uid_t)-1, .gid = (gid_t)-1};
    socklen_t length = sizeof peer;

    (void)getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &length);
    return peer;
}

static bool is_root_or_like_us(struct ucred peer)
{
    return peer.uid == 0 || peer.uid == geteuid() || peer.gid == getegid();
}

static bool has_our_group_as_supplementary(int connection)
{
    socklen_t length = 0;
    bool is_member = false;

    /* The first call fails, and tells the length. */
    (void)getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, NULL, &length);
    gid_t *groups = length > 0 ? malloc(length) : NULL;
    if (groups && getsockopt(connection, SOL_SOCKET, SO_PEERGROUPS, groups, &length) == 0) {
        for (size_t i = 0; i < length / sizeof *groups; i++) {
            is_member |= groups[i] == getegid();
        }
    }
    free(groups);
    return is_member;
}

/** @param file -1 for a refusal */
static void send_answer(int connection, int file)
{
    char byte = file >= 0 ? ADMITTED : REFUSED;
    struct iovec data = {&byte, 1};
    struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1};
    control_t control = {.bytes = {0}};

    if (file >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof file);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(control.bytes + CMSG_LEN(0), &file, sizeof file);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    (void)sendmsg(connection, &message, MSG_NOSIGNAL);
}

apr_status_t xp_handover_answer(uid_t *peer, int listener, int file)
{
    int connection = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

    if (connection < 0) {
        return errno;
    }
    struct ucred credentials = peer_of(connection);
    bool is_admitted =
        is_root_or_like_us(credentials) || has_our_group_as_supplementary(connection);

    send_answer(connection, is_admitted ? file : -1);
    close(connection);
    *peer = credentials.uid;
    return is_admitted ? APR_SUCCESS : APR_EACCES;
}

static bool connect_to_trusted(int connection, const place_t *place)
{
    if (!connect_to(connection, place)) {
        return false;
    }
    struct ucred listener = peer_of(connection);
    bool is_trusted = is_root_or_like_us(listener) || group_member(listener.gid);

    errno = EACCES;
    return is_trusted;
}

apr_status_t xp_handover_connect(int *connection, uint64_t epoch)
{
    return open_socket(connection, abstract_place(epoch), connect_to_trusted);
}

apr_status_t xp_handover_connect_in(int *connection, const char *state_dir)
{
    return open_socket(connection, place_in(state_dir), connect_to);
}

static apr_status_t take_answer(int *file, int connection)
{
    char byte = 0;
    struct iovec data = {&byte, 1};
    control_t control = {.bytes = {0}};

    /* With room for one descriptor exactly, the kernel discards any further ones. */
    struct msghdr message = {.msg_iov = &data,
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = CMSG_LEN(sizeof *file)};

    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) < 0) {
        return errno == EAGAIN || errno == EINTR ? APR_TIMEUP : APR_EOF;
    }
    if (control.header.cmsg_type != SCM_RIGHTS ||
        control.header.cmsg_len != CMSG_LEN(sizeof *file)) {
        return byte == REFUSED ? APR_EACCES : APR_EOF;
    }
    memcpy(file, control.bytes + CMSG_LEN(0), sizeof *file);
    return APR_SUCCESS;
}

apr_status_t xp_handover_receive(int *file, int connection, uint64_t deadline)
{
    struct pollfd watched = {.fd = connection, .events = POLLIN};

    for (;;) {
        uint64_t now = xp_clock_now();
        apr_status_t rv = take_answer(file, connection);

        if (rv != APR_TIMEUP || now >= deadline) {
            return rv;
        }
        struct timespec left = {(time_t)((deadline - now) / XP_NS_PER_SECOND),
                                (long)((deadline - now) % XP_NS_PER_SECOND)};
        (void)ppoll(&watched, 1, &left, NULL);
    }
}
