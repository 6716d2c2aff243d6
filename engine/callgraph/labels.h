/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_CALLGRAPH_LABELS_H
#define XP_CALLGRAPH_LABELS_H

#include <stdbool.h>

#include <apr_pools.h>

/*
 * A set of labels is one string of "key\tvalue\n" lines in byte order; "" is the empty set. Keys
 * and values are clean names, so equal sets are equal strings, and the store keeps them as such.
 */

#define XP_LABELS_MAX 32
#define XP_LABEL_MAX_KEY 128
#define XP_LABEL_MAX_VALUE 1024

typedef struct {
    const char *line; /* A set that holds this label alone. */
    const char *key;
    const char *value;
} xp_graph_label_t;

/**
 * Add a label, or replace its value. Both texts must be clean names.
 * @return false, changing nothing, if a limit would be passed
 */
bool xp_labels_put(const char **labels, const char *key, const char *value, apr_pool_t *pool);

/** Put every label of `more`. */
bool xp_labels_put_all(const char **labels, const char *more, apr_pool_t *pool);

/** Take the first label off the set. @return false if it is empty */
bool xp_labels_next(xp_graph_label_t *label, const char **labels, apr_pool_t *pool);

/** Whether the set has every label of `wanted`. */
bool xp_labels_contain(const char *labels, const char *wanted);

/** For a set that came from another process. */
bool xp_labels_are_valid(const char *labels, apr_pool_t *pool);

/** The limits, as words for an error message. */
extern const char xp_labels_limits[];

#endif
