/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_REQUEST_FIELDS_H
#define XP_MONITOR_REQUEST_FIELDS_H

#include <stddef.h>

/** What a query may read of a hook's request: `$r->uri`. The names are request_rec's. */
typedef enum {
    XP_REQUEST_METHOD,
    XP_REQUEST_URI,
    XP_REQUEST_ARGS,
    XP_REQUEST_UNPARSED_URI,
    XP_REQUEST_HOSTNAME,
    XP_REQUEST_PROTOCOL,
    XP_REQUEST_FILENAME,
    XP_REQUEST_PATH_INFO,
    XP_REQUEST_HANDLER,
    XP_REQUEST_CONTENT_TYPE,
    XP_REQUEST_USER,
    XP_REQUEST_USERAGENT_IP,
    XP_REQUEST_STATUS,
    XP_REQUEST_HEADERS_IN,
    XP_REQUEST_FIELD_COUNT
} xp_request_field_t;

extern const char *const xp_request_field_names[XP_REQUEST_FIELD_COUNT];

/** @return XP_REQUEST_FIELD_COUNT if there is no such field */
xp_request_field_t xp_request_field_find(const char *name, size_t length);

#endif
