/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MONITOR_INVOCATION_H
#define XP_MONITOR_INVOCATION_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "engine/base/text.h"
#include "engine/redact/redact.h"

/*
 * One call of a monitored function, as queries and captures see it. engine/php/values/value.h makes
 * one from a PHP frame, and mod_xprof/request_value.h from a request. It borrows everything that it
 * points to, so it is valid only until the monitored code runs again.
 */

typedef enum {
    XP_VALUE_MISSING, /* no such argument, key or field */
    XP_VALUE_SECRET,  /* withheld: no test on it is true, and it is shown redacted */
    XP_VALUE_NULL,
    XP_VALUE_BOOL,
    XP_VALUE_INT,
    XP_VALUE_FLOAT,
    XP_VALUE_STRING,
    XP_VALUE_ARRAY,
    XP_VALUE_OBJECT,
    XP_VALUE_RESOURCE
} xp_value_type_t;

typedef struct {
    xp_value_type_t type;
    union {
        bool boolean;
        int64_t integer;
        double real;
        struct {
            const char *bytes; /* not terminated */
            size_t length;
        } string;
        const void *handle; /* array, object or resource: only its xp_value_ops_t knows it */
    };
} xp_value_t;

static inline xp_value_t xp_value_of_type(xp_value_type_t type)
{
    return (xp_value_t){.type = type};
}

static inline xp_value_t xp_value_integer(int64_t integer)
{
    return (xp_value_t){.type = XP_VALUE_INT, .integer = integer};
}

static inline xp_value_t xp_value_string(const char *bytes, size_t length)
{
    return (xp_value_t){.type = XP_VALUE_STRING, .string = {bytes, length}};
}

typedef struct xp_value_ops_t xp_value_ops_t;

typedef struct {
    const xp_value_ops_t *ops;
    const void *subject;     /* the frame or the request */
    unsigned argument_count; /* as passed; compared with a query's /N */
    xp_value_t result;       /* missing until the call has returned */
    xp_value_t exception;    /* missing unless the call has thrown */
} xp_invocation_t;

/** No operation runs the site's code, changes a value, or allocates from the site's heap. */
struct xp_value_ops_t {
    xp_value_t (*argument)(const xp_invocation_t *call, unsigned position);
    /** The result, or a secret where the call's name or arguments say that it is one. */
    xp_value_t (*result)(const xp_invocation_t *call);
    /** `key` is an integer or a string. What lies under a secret key or name is a secret. */
    xp_value_t (*element)(const xp_value_t *array, const xp_value_t *key);
    xp_value_t (*field)(const xp_value_t *object, const xp_value_t *name);
    int64_t (*count)(const xp_value_t *array);
    const char *(*class_name)(const xp_value_t *object);
    /**
     * The request's secrets, after adding those among this call's values. It reads only parameters
     * with secret names, unless `thorough` asks for all that a capture could show.
     */
    const xp_secrets_t *(*secrets)(const xp_invocation_t *call, bool thoroughly);
    /** Appends an array, an object or a resource, redacted and cut short. */
    void (*render)(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value);
    /** Appends `[1, "a"]`. */
    void (*render_arguments)(xp_text_t *text, const xp_invocation_t *call);
    /** Appends `7`, or `** RuntimeException: no`. */
    void (*render_outcome)(xp_text_t *text, const xp_invocation_t *call);
};

#endif
