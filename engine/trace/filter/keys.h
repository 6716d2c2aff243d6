/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_FILTER_KEYS_H
#define XP_TRACE_FILTER_KEYS_H

#include <stddef.h>

#include "engine/trace/analysis/digest.h"

/* The keys of the filter language, and how each is read from a trace. */

typedef enum {
    XP_KEY_BOOLEAN,
    XP_KEY_NUMBER,
    XP_KEY_TIME, /* written in seconds, held in microseconds */
    XP_KEY_SIZE,
    XP_KEY_STRING,
    XP_KEY_ANY, /* an annotation has the type of its value */
} xp_key_type_t;

/** How a trace's text may differ from what a person types to find it. */
typedef enum {
    XP_FORM_PLAIN,
    XP_FORM_ONE_CASE, /* all in upper case, or all in lower */
    XP_FORM_VALUE,    /* redacted as request data is */
    XP_FORM_MESSAGE,  /* redacted as an error's message is */
    XP_FORM_SQL,      /* redacted as a statement is */
    XP_FORM_URL,      /* percent-encoded and redacted */
    XP_FORM_ADDRESS,
} xp_key_form_t;

/** What must be loaded to read a key, cheapest first. */
typedef enum {
    XP_NEEDS_SUMMARY,
    XP_NEEDS_GROUPS,
    XP_NEEDS_TRACE,
} xp_needs_t;

/** One trace as a filter sees it. The costly parts are loaded only when a key asks for them. */
typedef struct xp_subject_t xp_subject_t;
struct xp_subject_t {
    const xp_summary_t *summary;
    const apr_array_header_t *(*groups)(xp_subject_t *subject); /* NULL on failure */
    const xp_trace_t *(*trace)(xp_subject_t *subject);          /* NULL on failure */
};

typedef struct {
    xp_key_type_t type; /* never XP_KEY_ANY */
    const char *text;   /* NULL for a number of the summary */
    double number;
} xp_key_value_t;

/** @return true to stop */
typedef bool xp_value_visitor_t(const xp_key_value_t *value, void *context);

typedef struct xp_key_t xp_key_t;
struct xp_key_t {
    const char *name; /* A name that ends in a dot is followed by the user's own: label.NAME. */
    xp_key_type_t type;
    const char *help;
    const char *example;

    /** If set, a boolean stands for this expression, and a string for this other key. */
    const char *expansion;

    xp_key_form_t form;
    xp_needs_t needs;
    size_t offset;         /* In xp_summary_t, xp_group_t or an event, as `visit` reads it. */
    xp_group_kind_t group; /* With XP_NEEDS_GROUPS. */
    size_t nonzero;        /* If set, a group counts only if its member at this offset is not 0. */
    const char *prefix;    /* Of the frames that the key reads. */
    bool php_only;         /* Missing from a request that the probe did not see. */

    /**
     * Show the visitor each value: none if the key is missing, and for some keys several.
     * @param suffix the NAME of label.NAME
     * @return whether the visitor stopped it
     */
    bool (*visit)(const xp_key_t *key, const char *suffix, xp_subject_t *subject,
                  xp_value_visitor_t *visitor, void *context);
};

/** Ends with a NULL name. */
extern const xp_key_t xp_keys[];

/** Ignores the key's case, but not that of its suffix. @return NULL if there is no such key */
const xp_key_t *xp_key_find(const char **suffix, const char *name);

const char *xp_key_type_name(xp_key_type_t type);

#endif
