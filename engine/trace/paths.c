/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/paths.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/base/ascii.h"
#include "engine/base/text.h"

/* A document root with one of these names lies beside the rest of the application's code. */
static const char *const PUBLIC_DIRECTORIES[] = {"public",  "public_html", "pub",     "web",
                                                 "webroot", "htdocs",      "docroot", NULL};

/* The entry script as PHP names it. Outermost frames may also be prepended files or callbacks. */
static const char *real_script(const xp_trace_t *trace)
{
    const char *name = strrchr(trace->script, '/');

    for (int stack = 1; name != NULL && stack < trace->nodes->nelts; stack++) {
        const xp_trace_frame_t *frame = xp_trace_stack_frame(trace, (xp_stack_t)stack);
        const char *frame_name = strrchr(frame->file, '/');

        if (xp_trace_stack_parent(trace, (xp_stack_t)stack) == XP_STACK_NONE &&
            frame_name != NULL && strcmp(frame_name, name) == 0) {
            return frame->file;
        }
    }
    return trace->script;
}

/* Cut the segments that both paths end with. What is left is a symlink and its target. */
static void cut_common_end(char *link, char *target)
{
    char *link_end;
    char *target_end;

    while ((link_end = strrchr(link, '/')) != NULL && link_end != link &&
           (target_end = strrchr(target, '/')) != NULL && target_end != target &&
           strcmp(link_end, target_end) == 0) {
        *link_end = *target_end = '\0';
    }
}

static void add_symlink(xp_trace_t *trace, const char *real)
{
    char *link = apr_pstrdup(trace->pool, trace->script);
    char *target = apr_pstrdup(trace->pool, real);

    cut_common_end(link, target);
    xp_trace_add_pair(trace->links, link, target);

    const char *last = strrchr(target, '/');
    if (last != NULL && last != target &&
        xp_is_any_word(last + 1, strlen(last + 1), PUBLIC_DIRECTORIES) &&
        strncmp(link, target, (size_t)(last + 1 - target)) != 0) {
        xp_trace_add_pair(trace->links, apr_pstrcat(trace->pool, link, "/..", NULL),
                          apr_pstrmemdup(trace->pool, target, (size_t)(last - target)));
    }
}

/* Some deploy tools write the release's own directory into the server's configuration. */
static void add_named_release(xp_trace_t *trace)
{
    static const char releases[] = "/releases/";
    const char *script = trace->script;
    const char *found = strstr(script, releases);
    const char *end = found != NULL ? strchr(found + strlen(releases), '/') : NULL;

    if (end != NULL) {
        xp_trace_add_pair(
            trace->links,
            apr_psprintf(trace->pool, "%.*s%s*", (int)(found - script), script, releases),
            apr_pstrmemdup(trace->pool, script, (size_t)(end - script)));
    }
}

void xp_trace_find_release(xp_trace_t *trace)
{
    const char *real = real_script(trace);

    if (strcmp(real, trace->script) == 0) {
        add_named_release(trace);
    } else if (strncmp(real, "/usr/share/", 11) != 0) {
        /* Debian's packages link to their scripts there, and those never move. */
        add_symlink(trace, real);
    }
}

static bool is_under(const char *path, const char *directory, size_t length)
{
    return strncmp(path, directory, length) == 0 && path[length] == '/';
}

/* It is the last link, and unlike a plugin's it leads to the entry script. */
const xp_trace_pair_t *xp_trace_release_link(const xp_trace_t *trace)
{
    if (trace->links->nelts == 0) {
        return NULL;
    }
    const xp_trace_pair_t *link = XP_AT(trace->links, trace->links->nelts - 1, xp_trace_pair_t);
    size_t length = strlen(link->name);

    length -= length > 3 && strcmp(link->name + length - 3, "/..") == 0 ? 3 : 0;
    return link->value[0] == '/' && link->value[1] != '\0' &&
                   (is_under(trace->script, link->name, length) ||
                    is_under(trace->script, link->value, strlen(link->value)))
               ? link
               : NULL;
}

static bool is_in_a_name(char byte)
{
    return xp_is_word_byte(byte) || byte == '.' || byte == '-';
}

/* Only the first mention is replaced, which bounds how much a text can grow. */
static const char *follow(const xp_trace_pair_t *link, const char *text, apr_pool_t *pool)
{
    const char *found = link->value[0] == '/' ? strstr(text, link->value) : NULL;
    const char *rest = found != NULL ? found + strlen(link->value) : NULL;

    if (found == NULL || rest[0] != '/' || (found > text && is_in_a_name(found[-1]))) {
        return text;
    }
    return apr_psprintf(pool, "%.*s%s%s", (int)(found - text), text, link->name, rest);
}

/* The order matters: a plugin's link lies inside the release, whose link comes last. */
const char *xp_stable_paths(const xp_trace_t *trace, const char *text)
{
    for (int i = 0; i < trace->links->nelts && i < XP_TRACE_MAX_LINKS; i++) {
        text = follow(XP_AT(trace->links, i, xp_trace_pair_t), text, trace->pool);
    }
    return text;
}
