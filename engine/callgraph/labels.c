/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/labels.h"

#include <string.h>

#include <apr_general.h>
#include <apr_strings.h>

#include "engine/callgraph/name.h"

// clang-format off
const char xp_labels_limits[] =
    "at most " APR_STRINGIFY(XP_LABELS_MAX) " labels are allowed, with keys of up to "
    APR_STRINGIFY(XP_LABEL_MAX_KEY) " bytes and values of up to " APR_STRINGIFY(XP_LABEL_MAX_VALUE);
// clang-format on

static size_t line_length(const char *line)
{
    size_t length = strcspn(line, "\n");

    return length + (line[length] == '\n');
}

static int count_lines(const char *labels)
{
    int count = 0;

    for (; *labels; labels += line_length(labels)) {
        count++;
    }
    return count;
}

bool xp_labels_put(const char **labels, const char *key, const char *value, apr_pool_t *pool)
{
    if (strlen(key) > XP_LABEL_MAX_KEY || strlen(value) > XP_LABEL_MAX_VALUE) {
        return false;
    }
    const char *line = apr_pstrcat(pool, key, "\t", value, "\n", NULL);
    size_t prefix = strlen(key) + 1;
    const char *rest = *labels;
    while (*rest && strncmp(rest, line, prefix) < 0) {
        rest += line_length(rest);
    }
    const char *before = apr_pstrmemdup(pool, *labels, (size_t)(rest - *labels));
    if (strncmp(rest, line, prefix) == 0) {
        rest += line_length(rest);
    } else if (count_lines(*labels) >= XP_LABELS_MAX) {
        return false;
    }
    *labels = apr_pstrcat(pool, before, line, rest, NULL);
    return true;
}

bool xp_labels_put_all(const char **labels, const char *more, apr_pool_t *pool)
{
    xp_graph_label_t label;

    while (xp_labels_next(&label, &more, pool)) {
        if (!xp_name_is_clean(label.key, strlen(label.key)) ||
            !xp_name_is_clean(label.value, strlen(label.value)) ||
            !xp_labels_put(labels, label.key, label.value, pool)) {
            return false;
        }
    }
    return true;
}

bool xp_labels_next(xp_graph_label_t *label, const char **labels, apr_pool_t *pool)
{
    const char *line = *labels;
    size_t key_length = strcspn(line, "\t\n");
    const char *value = line + key_length + (line[key_length] == '\t');

    if (!*line) {
        return false;
    }
    label->line = apr_pstrmemdup(pool, line, line_length(line));
    label->key = apr_pstrmemdup(pool, line, key_length);
    label->value = apr_pstrmemdup(pool, value, strcspn(value, "\n"));
    *labels += line_length(line);
    return true;
}

bool xp_labels_contain(const char *labels, const char *wanted)
{
    for (; *labels && *wanted; labels += line_length(labels)) {
        if (strncmp(labels, wanted, line_length(wanted)) == 0) {
            wanted += line_length(wanted);
        }
    }
    return !*wanted;
}

bool xp_labels_are_valid(const char *labels, apr_pool_t *pool)
{
    const char *rebuilt = "";

    return count_lines(labels) <= XP_LABELS_MAX && xp_labels_put_all(&rebuilt, labels, pool) &&
           strcmp(rebuilt, labels) == 0;
}
