/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/route.h"

#include <string.h>

/* @return where the group that starts at `at` ends, after its parenthesis */
static const char *end_of_group(const char *at, const char *end)
{
    bool is_in_class = false;

    for (int depth = 0; at < end; at++) {
        if (*at == '\\' && at + 1 < end) {
            at++;
        } else if (*at == '[' || *at == ']') {
            is_in_class = *at == '[';
        } else if (!is_in_class && *at == '(') {
            depth++;
        } else if (!is_in_class && *at == ')' && --depth == 0) {
            return at + 1;
        }
    }
    return end;
}

void xp_route_from_regex(xp_text_t *route, const char *regex, size_t length)
{
    for (const char *at = regex, *end = at + length; at < end;) {
        const char *group = memmem(at, (size_t)(end - at), "(?P<", 4);
        const char *name_end = group ? memchr(group, '>', (size_t)(end - group)) : NULL;

        xp_text_add_bytes(route, at, (size_t)((name_end ? group : end) - at));
        if (name_end) {
            xp_text_add(route, "{");
            xp_text_add_bytes(route, group + 4, (size_t)(name_end - group - 4));
            xp_text_add(route, "}");
        }
        at = name_end ? end_of_group(group, end) : end;
    }
}

bool xp_route_fits(const char *route, const char *path)
{
    for (;;) {
        path += strspn(path, "/");
        route += strspn(route, "/");

        size_t length = strcspn(path, "/?");
        size_t wanted = strcspn(route, "/");

        if (length == 0) {
            return wanted == 0 || (wanted > 2 && memcmp(route + wanted - 2, "?}", 2) == 0);
        }
        if (memchr(route, '{', wanted) == NULL &&
            (length != wanted || memcmp(path, route, length) != 0)) {
            return false;
        }
        path += length;
        route += wanted;
    }
}
