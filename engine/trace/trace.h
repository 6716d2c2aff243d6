/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_TRACE_H
#define XP_TRACE_TRACE_H

#include <stdbool.h>
#include <stdint.h>

#include <apr_pools.h>
#include <apr_tables.h>

#include "engine/trace/call_kinds.h"

/*
 * One request's record, decoded. It lives in one pool and belongs to one thread at a time.
 *
 * Every string is already redacted, valid UTF-8 and never NULL: what is unknown is "". Every
 * `start_us` but the trace's own counts from the
 * request's start. What can be computed from these fields (endpoint, fingerprints, components,
 * findings) is in digest.h.
 */

#define XP_TRACE_MAX_LINKS 256

#define XP_TRACE_ID_BYTES 16
#define XP_TRACE_ID_TEXT_SIZE (2 * XP_TRACE_ID_BYTES + 1)

/** Any 16 bytes; written as 32 lower-case hexadecimal digits, first byte first. */
typedef struct {
    unsigned char bytes[XP_TRACE_ID_BYTES];
} xp_trace_id_t;

/** A place in the code. A built-in function has file "" and line 0. */
typedef struct {
    const char *name; /* Ns\Class::method or Ns\function */
    const char *file; /* absolute path */
    uint32_t line;    /* the line being run in this frame, not the function's first */
    uint64_t hash;    /* xp_trace_frame_hash() */
} xp_trace_frame_t;

/* A frame whose name starts so stands for the hook or template that its caller runs. */
#define XP_HOOK_FRAME "hook:"
#define XP_TEMPLATE_FRAME "template:"

/** A stack, named by its innermost node: an index into `nodes`. */
typedef uint32_t xp_stack_t;
#define XP_STACK_NONE 0

/** Stacks share their outer frames. A node's parent always has a smaller index. */
typedef struct {
    xp_stack_t parent; /* XP_STACK_NONE for an outermost frame */
    uint32_t frame;    /* index into `frames` */
} xp_trace_node_t;

/** The stack stood here from start_us for duration_us: one period, or many if PHP was blocked. */
typedef struct {
    int64_t start_us;
    int64_t duration_us;
    xp_stack_t stack;
} xp_trace_sample_t;

/** Nested request data is flattened: the name is `user[password]`. Names may repeat. */
typedef struct {
    const char *name;
    const char *value;
} xp_trace_pair_t;

#define XP_PHASE_READING "reading"
#define XP_PHASE_REWRITE "rewrite"
#define XP_PHASE_AUTH "auth"
#define XP_PHASE_HANDLER "handler"
#define XP_PHASE_SENDING "sending"
#define XP_PHASE_FPM_WAIT "fpm-wait" /* within the handler: until a PHP-FPM worker began */
#define XP_PHASE_PHP "php"           /* within the handler: PHP's request start to its end */

/** The innermost frame of a sample whose time is also a query's. */
#define XP_FRAME_FETCHING_ROWS "(fetching rows)"

typedef struct {
    const char *name;
    int64_t start_us;
    int64_t duration_us;
} xp_trace_phase_t;

/**
 * Something that the request did for a while. A kind leaves empty what it has no use for.
 *
 * Past a kind's limit, the probe adds up calls that are alike and come from one stack. Such a sum
 * is a record too: it has the texts and the start of its first call, and the time of them all.
 */
typedef struct {
    const char *subject;   /* the masked SQL, the URL, a span's name or a key's pattern */
    const char *system;    /* the driver (mysql, pgsql, sqlite, ...) or the AWS service */
    const char *operation; /* the HTTP method or the command */
    const char *detail;    /* the AWS operation, or xp_sql_mode_name() of a query */
    const char *error;     /* "" on success; for HTTP, "" if any reply came */
    int64_t start_us;
    int64_t duration_us;
    uint64_t span_id; /* in the traceparent header that we added, or 0 */
    uint32_t kind;    /* xp_call_kind_t */
    uint32_t status;  /* the reply's, or a program's exit status; 0 without one */
    uint32_t hits;    /* keys that a cache was asked for and had */
    uint32_t misses;
    xp_stack_t stack;
    bool prepared;   /* The subject has placeholders, so equal text does not mean equal values. */
    bool unfinished; /* The request ended or died during the call. */
    bool compared;   /* The probe compared the subject before masking it, and set `repeats`. */

    /* These are 0 for a call that is listed on its own, except `repeats` with `compared`. */
    uint32_t summed;   /* how many calls the record adds up */
    uint32_t failures; /* how many of them failed */
    uint32_t repeats;  /* how many of them are known to have an earlier call's exact subject */
} xp_trace_call_t;

/** All the calls of one kind, with those that were too many to list or to add up by group. */
typedef struct {
    int64_t count;
    int64_t time_us;
} xp_call_total_t;

typedef struct {
    const char *type; /* E_WARNING, ...; an exception is E_ERROR */
    const char *message;
    const char *file;
    int64_t start_us;
    uint32_t line;
    uint32_t count; /* times raised; 0 is read as 1 */
    xp_stack_t stack;
    bool silenced;     /* by @ or error_reporting */
    bool fatal;        /* it ended the script */
    bool handled;      /* The application caught it, and the request failed. */
    const char *class; /* an exception's */
} xp_trace_error_t;

/* The numbers are stored: add, never change. */
typedef enum {
    XP_ANNOTATION_STRING = 0,
    XP_ANNOTATION_NUMBER = 1,
    XP_ANNOTATION_BOOLEAN = 2,
} xp_annotation_type_t;

typedef struct {
    const char *name;
    const char *value; /* a finite number in JSON's syntax, "true" or "false", or any text */
    uint32_t type;     /* xp_annotation_type_t */
} xp_trace_annotation_t;

/** Something left out to stay within a limit. */
typedef struct {
    const char *what; /* queries, remote, errors, spans, samples, frames, post, sql, ... */
    uint64_t count;   /* how many of them were dropped or shortened */
} xp_trace_cut_t;

/* The numbers are stored: add, never change. */
typedef enum {
    XP_OPCACHE_UNKNOWN = 0,
    XP_OPCACHE_ON = 1,
    XP_OPCACHE_OFF = 2,
    XP_OPCACHE_FULL = 3,
} xp_opcache_state_t;

/** What started a run. The numbers are stored: add, never change. */
typedef enum {
    XP_ORIGIN_HTTP = 0,
    XP_ORIGIN_JOB = 1, /* a command, or one job of a queue worker */
    XP_ORIGIN_COUNT
} xp_trace_origin_t;

/** "http" or "job"; "other" for an origin that a later release added. */
const char *xp_origin_name(int64_t origin);

typedef struct {
    apr_pool_t *pool;

    xp_trace_id_t id;
    int64_t start_us;    /* Unix time */
    int64_t response_us; /* until the response was sent; 0 is read as duration_us */
    int64_t duration_us; /* work after the response included */
    const char *method;
    const char *url; /* whole: scheme, host, path and query */
    const char *protocol;
    const char *client_ip;
    const char *user_agent;
    const char *user;     /* as httpd authenticated it */
    const char *host;     /* this machine's name */
    const char *vhost;    /* the site's name */
    const char *endpoint; /* from the application or the collector; if "", it is derived */
    uint32_t status;      /* 0 if none was sent */
    uint32_t pid;         /* the PHP worker's, or else httpd's */
    uint64_t bytes_in;
    uint64_t bytes_out;
    bool partial;    /* a worker died, or one half of the record never came */
    uint32_t origin; /* xp_trace_origin_t */
    int64_t weight;  /* how many requests this trace stands for; sanitizing makes it at least 1 */

    /* Of a job or a command. Its method is JOB or CLI, and its URL is its name or command line. */
    const char *command; /* the command line; "" for a job inside a request */
    uint32_t exit_code;  /* 1 for a job that failed */
    bool killed;
    uint64_t heap_before;    /* bytes in use when the worker's previous job ended */
    uint64_t heap_after;     /* and when this one did; 0 for a command */
    const char *job_problem; /* why this trace holds jobs that have none of their own; usually "" */

    /* From a traceparent header that came with the request, or else went out with a call. */
    const char *traceparent; /* its trace id */
    const char *parent_id;   /* only of one that came */

    /* From the probe. `sapi` is "" for a request that it did not see. */
    const char *sapi;
    const char *php_version;
    const char *script;           /* the entry script's absolute path */
    const char *route;            /* the framework's name for it: /orders/{order}, order_show */
    const char *route_method;     /* if the framework reported the method that it routed by */
    const char *user_id;          /* the application's logged-in user */
    const char *sampling_problem; /* why there can be no samples, for the user; usually "" */
    int64_t sample_interval_us;
    int64_t cpu_user_us;
    int64_t cpu_system_us;
    uint64_t memory_peak;    /* bytes, counted as memory_limit counts them */
    uint64_t memory_limit;   /* bytes; 0 for none */
    uint32_t opcache;        /* xp_opcache_state_t */
    xp_stack_t memory_stack; /* where the heap grew most at once */
    uint64_t memory_step;    /* by how many bytes */

    /* Exact totals, with what was cut. Where the lists add up to more, the lists are used. */
    xp_call_total_t totals[XP_CALL_KIND_COUNT];
    uint64_t unlisted_errors; /* raised, not silenced, and in no count of `errors` */
    uint64_t retired;         /* Release 0.1.0 stored a number here that nothing reads. */

    apr_array_header_t *get;         /* xp_trace_pair_t */
    apr_array_header_t *post;        /* xp_trace_pair_t */
    apr_array_header_t *cookie;      /* xp_trace_pair_t */
    apr_array_header_t *server;      /* xp_trace_pair_t */
    apr_array_header_t *headers;     /* xp_trace_pair_t: the response's */
    apr_array_header_t *labels;      /* xp_trace_pair_t: XProfLabel */
    apr_array_header_t *annotations; /* xp_trace_annotation_t */
    apr_array_header_t *phases;      /* xp_trace_phase_t */
    apr_array_header_t *samples;     /* xp_trace_sample_t, in time order */
    apr_array_header_t *calls;       /* xp_trace_call_t; in the order begun, then the sums */
    apr_array_header_t *errors;      /* xp_trace_error_t */
    apr_array_header_t *cuts;        /* xp_trace_cut_t */
    apr_array_header_t *links;       /* xp_trace_pair_t: a symlink and its target; see paths.h */

    /* Filled through xp_trace_frame() and xp_trace_stack() only. */
    apr_array_header_t *frames; /* xp_trace_frame_t */
    apr_array_header_t *nodes;  /* xp_trace_node_t; element 0 stands for XP_STACK_NONE */
    struct xp_trace_lookup_t *lookup;
} xp_trace_t;

/** An empty trace. The strings given to it later must live as long as the pool. */
xp_trace_t *xp_trace_create(apr_pool_t *pool);

/* Each appends an element whose numbers are 0 and strings "", valid until the next append. */
xp_trace_call_t *xp_trace_add_call(xp_trace_t *trace, xp_call_kind_t kind);
xp_trace_error_t *xp_trace_add_error(xp_trace_t *trace);

void xp_trace_add_pair(apr_array_header_t *pairs, const char *name, const char *value);
void xp_trace_add_phase(xp_trace_t *trace, const char *name, int64_t start_us, int64_t duration_us);
void xp_trace_add_sample(xp_trace_t *trace, xp_stack_t stack, int64_t start_us,
                         int64_t duration_us);

/** A later annotation of the same name replaces the earlier. */
void xp_trace_annotate(xp_trace_t *trace, const char *name, const char *value,
                       xp_annotation_type_t type);

/** Note that `count` of `what` were left out. Counts of one kind add up. */
void xp_trace_note_cut(xp_trace_t *trace, const char *what, uint64_t count);

/** Stands for all three, so that a frame's strings are hashed only once. */
uint64_t xp_trace_frame_hash(const char *name, const char *file, uint32_t line);

/** The index of this frame, added if it is new. The strings are not copied. */
uint32_t xp_trace_frame(xp_trace_t *trace, const char *name, const char *file, uint32_t line);

/** The same for a frame whose hash is known. */
uint32_t xp_trace_add_frame(xp_trace_t *trace, const xp_trace_frame_t *frame);

/**
 * The stack in which `parent` calls `frame`, added if it is new.
 * @return `parent`, or XP_STACK_NONE, if an argument is out of range
 */
xp_stack_t xp_trace_stack(xp_trace_t *trace, xp_stack_t parent, uint32_t frame);

/** The innermost frame of a stack other than XP_STACK_NONE. */
const xp_trace_frame_t *xp_trace_stack_frame(const xp_trace_t *trace, xp_stack_t stack);

/** The stack without its innermost frame. */
xp_stack_t xp_trace_stack_parent(const xp_trace_t *trace, xp_stack_t stack);

/** No time or count in a sanitized trace is larger, so that sums over a store cannot overflow. */
#define XP_TRACE_MAX ((int64_t)1 << 38)

/** The latest start that a sanitized trace can have, in the year 2112. */
#define XP_TRACE_MAX_START_US (((int64_t)1 << 52) - 1)

static inline int64_t xp_clamp(int64_t value, int64_t most)
{
    return value < 0 ? 0 : value > most ? most : value;
}

/** Bring every time, kind and stack into range, since workers and stores may give any number. */
void xp_trace_sanitize(xp_trace_t *trace);

/** Copies of one kind's calls, earliest first, without the sums. */
apr_array_header_t *xp_trace_listed_calls(const xp_trace_t *trace, xp_call_kind_t kind);

/** How many calls the record stands for. */
static inline int64_t xp_call_count(const xp_trace_call_t *call)
{
    return call->summed > 0 ? call->summed : 1;
}

/** How many of them ended with an error or a status of 500 or more. */
static inline int64_t xp_call_failures(const xp_trace_call_t *call)
{
    return call->summed > 0 ? call->failures : call->error[0] != '\0' || call->status >= 500;
}

/** Whether PHP waits during the call. During a custom span it keeps running. */
static inline bool xp_call_is_wait(const xp_trace_call_t *call)
{
    return xp_call_kinds[call->kind].layer != XP_LAYER_PHP;
}

/** The first value of that name, or NULL. */
const char *xp_trace_pair_get(const apr_array_header_t *pairs, const char *name);

/** The Unix second in which the id was made, if mod_xprof made it. */
static inline int64_t xp_trace_id_time(const xp_trace_id_t *id)
{
    return (int64_t)id->bytes[0] << 24 | id->bytes[1] << 16 | id->bytes[2] << 8 | id->bytes[3];
}

/** Whether the id's random bytes put it in a share of XP_SHARE_ALL. */
bool xp_trace_id_is_in_share(const xp_trace_id_t *id, uint32_t share);

bool xp_trace_id_parse(xp_trace_id_t *id, const char *text);
void xp_trace_id_format(char text[XP_TRACE_ID_TEXT_SIZE], const xp_trace_id_t *id);

/** Element `i` of one of the lists above, as a pointer. */
#define XP_AT(list, i, type) (&APR_ARRAY_IDX(list, i, type))

#endif
