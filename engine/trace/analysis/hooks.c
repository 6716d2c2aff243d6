/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/analysis/hooks.h"

#include <string.h>

/* These stand between a hook and its callbacks. */
static const char *const DISPATCHERS[] = {
    "WP_Hook::",
    "_wp_call_all_hook",
    "call_user_func",
    "Illuminate\\Events\\",
    "Symfony\\Component\\EventDispatcher\\",
    "MediaWiki\\HookContainer\\",
    "Drupal\\Core\\Extension\\ModuleHandler::",
    "Magento\\Framework\\Event\\",
    NULL,
};

typedef struct {
    int64_t time_us;   /* sampled at this stack or below it */
    uint64_t group_id; /* of the group that begins at this stack, or 0 */
    xp_stack_t opener; /* the hook or template whose callback or file is yet to come */
} node_t;

static const char *after(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

bool xp_is_hook_or_template(const char *name)
{
    return after(name, XP_HOOK_FRAME) != NULL || after(name, XP_TEMPLATE_FRAME) != NULL;
}

static bool is_callback(const xp_trace_frame_t *frame)
{
    for (const char *const *prefix = DISPATCHERS; *prefix != NULL; prefix++) {
        if (after(frame->name, *prefix) != NULL) {
            return false;
        }
    }
    /* The dispatcher's own helpers and the autoloader cannot be told from callbacks. */
    return frame->file[0] != '\0';
}

/* A file's top level is named by the file, and a compiled template has its source as its file. */
static bool is_template_file(const xp_trace_frame_t *frame)
{
    const char *slash = strrchr(frame->file, '/');

    return frame->file[0] != '\0' && (xp_is_hook_or_template(frame->name) ||
                                      (slash != NULL && strcmp(slash + 1, frame->name) == 0));
}

/* A view engine may load classes before it includes the template's own file. */
static bool is_autoloader(const xp_trace_frame_t *frame)
{
    const char *slash = strrchr(frame->file, '/');

    return after(frame->name, "Composer\\Autoload\\") != NULL ||
           (slash != NULL && strcmp(slash, "/autoload.php") == 0);
}

static node_t *sum_samples(const xp_trace_t *trace)
{
    node_t *nodes = apr_pcalloc(trace->pool, (size_t)trace->nodes->nelts * sizeof *nodes);

    for (int i = 0; i < trace->samples->nelts; i++) {
        const xp_trace_sample_t *sample = XP_AT(trace->samples, i, xp_trace_sample_t);

        xp_accumulate(&nodes[sample->stack].time_us, sample->duration_us);
    }
    for (xp_stack_t stack = (xp_stack_t)trace->nodes->nelts - 1; stack > 0; stack--) {
        xp_accumulate(&nodes[xp_trace_stack_parent(trace, stack)].time_us, nodes[stack].time_us);
    }
    return nodes;
}

static bool is_within_itself(const node_t *nodes, const xp_trace_t *trace, xp_stack_t stack)
{
    xp_stack_t outer = xp_trace_stack_parent(trace, stack);

    for (int depth = 0; outer != XP_STACK_NONE && depth < 1024; depth++) {
        if (nodes[outer].group_id == nodes[stack].group_id) {
            return true;
        }
        outer = xp_trace_stack_parent(trace, outer);
    }
    return false;
}

const apr_array_header_t *xp_hook_groups(const xp_trace_t *trace, xp_attribution_t *attribution)
{
    apr_array_header_t *groups = apr_array_make(trace->pool, 0, sizeof(xp_group_t));
    node_t *nodes = sum_samples(trace);

    for (xp_stack_t stack = 1; stack < (xp_stack_t)trace->nodes->nelts; stack++) {
        const xp_trace_frame_t *frame = xp_trace_stack_frame(trace, stack);
        node_t *node = &nodes[stack];

        if (node->time_us == 0) {
            continue;
        }
        node->opener = xp_is_hook_or_template(frame->name)
                           ? stack
                           : nodes[xp_trace_stack_parent(trace, stack)].opener;
        if (node->opener == XP_STACK_NONE) {
            continue;
        }
        const char *opener = xp_trace_stack_frame(trace, node->opener)->name;
        const char *hook = after(opener, XP_HOOK_FRAME);

        if (hook == NULL && is_autoloader(frame)) {
            node->opener = XP_STACK_NONE;
            continue;
        }
        if (hook != NULL ? !is_callback(frame) : !is_template_file(frame)) {
            continue;
        }
        xp_group_t group = hook != NULL ? xp_group_make(XP_GROUP_HOOK, "hook", hook)
                                        : xp_group_make(XP_GROUP_HOOK, "template",
                                                        after(opener, XP_TEMPLATE_FRAME));

        group.location = xp_attribution_frame(attribution, frame);
        group.location.function = hook != NULL ? frame->name : "";
        group.count = 1;
        group.time_us = node->time_us;
        xp_group_identify(&group);
        node->opener = XP_STACK_NONE;
        node->group_id = group.id;
        if (!is_within_itself(nodes, trace, stack)) {
            APR_ARRAY_PUSH(groups, xp_group_t) = group;
        }
    }
    return groups;
}
