/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/request_fields.h"

#include <string.h>

const char *const xp_request_field_names[XP_REQUEST_FIELD_COUNT] = {
    [XP_REQUEST_METHOD] = "method",     [XP_REQUEST_URI] = "uri",
    [XP_REQUEST_ARGS] = "args",         [XP_REQUEST_UNPARSED_URI] = "unparsed_uri",
    [XP_REQUEST_HOSTNAME] = "hostname", [XP_REQUEST_PROTOCOL] = "protocol",
    [XP_REQUEST_FILENAME] = "filename", [XP_REQUEST_PATH_INFO] = "path_info",
    [XP_REQUEST_HANDLER] = "handler",   [XP_REQUEST_CONTENT_TYPE] = "content_type",
    [XP_REQUEST_USER] = "user",         [XP_REQUEST_USERAGENT_IP] = "useragent_ip",
    [XP_REQUEST_STATUS] = "status",     [XP_REQUEST_HEADERS_IN] = "headers_in",
};

xp_request_field_t xp_request_field_find(const char *name, size_t length)
{
    for (int field = 0; field < XP_REQUEST_FIELD_COUNT; field++) {
        const char *known = xp_request_field_names[field];

        if (strlen(known) == length && memcmp(known, name, length) == 0) {
            return (xp_request_field_t)field;
        }
    }
    return XP_REQUEST_FIELD_COUNT;
}
