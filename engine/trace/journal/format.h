/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_JOURNAL_FORMAT_H
#define XP_TRACE_JOURNAL_FORMAT_H

#include "engine/trace/trace.h"

/*
 * How a trace travels from the processes that serve a request to the collector.
 *
 * A worker may be killed at any instruction, and must never wait for the collector. So it does not
 * build a trace and send it at the end. It appends small events as things happen, and the collector
 * builds the trace from them. A worker that dies leaves a trace of all that it had published.
 *
 * TERMS
 *
 *   run      One execution of PHP. A request has none, one, or several (as with an ErrorDocument).
 *   event    One fact, such as "a query began". xp_event_type_t lists them.
 *   journal  The events of one run, or of httpd's part of a request, in order (journal.h).
 *   chunk    Up to XP_CHUNK_MAX_SIZE bytes of a journal, with an xp_chunk_header_t. The writer
 *            pushes a chunk into the ring when its buffer is full, and when the journal ends.
 *   slot     A place in the segment where a writer publishes the chunk that it has not yet pushed
 *            (slots.h). /api/inflight reads it, and the collector takes it if the writer dies.
 *   key      A number by which a later event of a run refers to an earlier call or error.
 *
 * BYTES
 *
 *   event   type (1 byte), count of numbers (high 4 bits) and of strings (low 4 bits),
 *           the numbers (LEB128), the strings (2 bytes of length, the bytes, a NUL)
 *
 * Numbers and strings that are left off the end read as 0 and "". Times are microseconds of
 * CLOCK_MONOTONIC, which all processes share. A journal lives only in the segment, so
 * XP_LAYOUT_VERSION is its version.
 *
 * AN EXAMPLE
 *
 * Stacks are not repeated in each event. The reader keeps a current stack, and the writer sends
 * only the frames that differ from it. When line 9 of index.php runs a query, the probe writes:
 *
 *   FILE 2 "/srv/index.php"            each file and function is defined once
 *   FUNCTION 1, file 2, "index.php"
 *   FRAME depth 0, function 1, line 9
 *   FUNCTION 3, no file, "PDO::query"
 *   FRAME depth 1, function 3          the current stack is now index.php > PDO::query
 *   CALL key 1, start, SQL, "SELECT 1" published at once, in case the query never returns
 *   END key 1, duration
 *
 * A second query from that line takes only a CALL and an END.
 *
 * READING
 *
 * The assembler (assembler.h) gathers chunks by trace id, until it has the last chunk of httpd's
 * journal and of every run. decode.c and decode_php.c then replay the events into an xp_trace_t.
 * A chunk comes again if its writer has since put stars over a password in it.
 * No byte is trusted. A gap in the chunks' sequence, or a broken event, makes the trace `partial`.
 */

enum {
    XP_CHUNK_LAST = 1,
    XP_CHUNK_KEEP = 2,      /* the request is slow or failed, and so is kept whatever the share */
    XP_CHUNK_DIED = 4,      /* the collector took it from a dead worker's slot */
    XP_CHUNK_LIVE = 8,      /* it is a copy of a living worker's slot */
    XP_CHUNK_SELECTED = 16, /* the request is in XProfTrace's share */
    XP_CHUNK_JOB = 32,      /* the run has no request, so no journal of httpd's will come */
};

#define XP_RUN_HTTPD 0

typedef struct {
    xp_trace_id_t id;
    uint32_t run; /* XP_RUN_HTTPD, or a number that tells one run of PHP from another */
    uint32_t sequence;
    uint32_t pid;
    uint16_t flags;
    uint16_t php_runs; /* in httpd's last chunk: how many runs of PHP began */
    uint64_t start_us;
    int64_t start_unix_us;
} xp_chunk_header_t;

/* Each with its numbers; then its strings. */
typedef enum {
    /* From httpd. */
    XP_EVENT_REQUEST = 1, /* xp_handler_t; method, origin, target, protocol, client, vhost */
    XP_EVENT_RESPONSE,    /* end, status, bytes in, bytes out, XProfTrace's share; user */
    XP_EVENT_PHASE,       /* xp_phase_t, start, end */
    XP_EVENT_PARENT,      /* ; the trace id and the parent id of a valid traceparent header */

    /* From both. */
    XP_EVENT_PAIR, /* xp_pair_list_t; name, value */
    XP_EVENT_CUT,  /* count; what */

    /* From PHP. */
    XP_EVENT_RUN,     /* sample interval, memory limit; SAPI, version, script, sampling problem */
    XP_EVENT_RUN_END, /* end, user CPU, system CPU, memory peak, memory limit, opcache, status */
    XP_EVENT_ERROR_TOTAL, /* errors that were not silenced, and that no ERROR counts */
    XP_EVENT_TARGET,      /* ; the target, where httpd could not know that it holds a secret */
    XP_EVENT_FINAL_PAIRS, /* the request's pairs follow again, now with their values */
    XP_EVENT_ENDPOINT,    /* ; name */
    XP_EVENT_LINK,        /* ; a symlink to a directory of code, its target */
    XP_EVENT_ROUTE,       /* ; route, method. A later one replaces an earlier. */
    XP_EVENT_USER,        /* ; the application's id of its user */
    XP_EVENT_ANNOTATION,  /* xp_annotation_type_t; name, value */

    /* From PHP, in a journal with XP_CHUNK_JOB. The last is also in a request's. */
    XP_EVENT_JOB,         /* is a command; name, command line, site */
    XP_EVENT_JOB_END,     /* exit code, share that is kept, heap before, heap after */
    XP_EVENT_JOB_PROBLEM, /* ; why the jobs in this run have no traces of their own */

    /* These change the current stack, which the events below them refer to. */
    XP_EVENT_FILE,     /* file; path */
    XP_EVENT_FUNCTION, /* function, file or 0; name */
    XP_EVENT_FRAME,    /* depth, function, line: becomes the innermost frame */
    XP_EVENT_RETURN,   /* depth: only so many frames remain */

    XP_EVENT_SAMPLE,  /* start, duration */
    XP_EVENT_GROWTH,  /* bytes: the heap's largest step so far */
    XP_EVENT_THROW,   /* key: an exception, which an ERROR may refer to for its stack */
    XP_EVENT_ERROR,   /* key, time, line, silenced, fatal, THROW or 0; type, message, file, class */
    XP_EVENT_REPEATS, /* key of an error, times raised */

    /* A call is unfinished until an END has its key. A later CALL or END corrects an earlier. */
    XP_EVENT_CALL, /* key, start, kind, prepared, is a sum; subject, system, operation, detail */
    XP_EVENT_CALL_TOTAL, /* kind, count, time: they add up to all the calls, listed or not */
    XP_EVENT_COMPARED,   /* key, whether the call repeats an earlier one before redaction */
    XP_EVENT_SUM,        /* key of a sum, so far its count, time, failures, repeats, hits, misses */
    XP_EVENT_END,        /* key, duration, status, true start or 0, hits, misses; error */
    XP_EVENT_SPAN_ID,    /* key, the span id of the traceparent that it carried; its trace id */

    XP_EVENT_TYPE_COUNT
} xp_event_type_t;

typedef enum {
    XP_HANDLER_OTHER,
    XP_HANDLER_MOD_PHP,
    XP_HANDLER_FASTCGI_PHP,
} xp_handler_t;

typedef enum {
    XP_PAIRS_GET,
    XP_PAIRS_POST,
    XP_PAIRS_COOKIE,
    XP_PAIRS_SERVER,
    XP_PAIRS_HEADERS,
    XP_PAIRS_WITHHELD_HEADERS, /* from httpd without a value, and from PHP with one */
    XP_PAIRS_LABELS,           /* from httpd: the virtual host's own */
    XP_PAIR_LIST_COUNT
} xp_pair_list_t;

typedef enum {
    XP_IN_READING,
    XP_IN_REWRITE,
    XP_IN_AUTH,
    XP_IN_HANDLER,
    XP_IN_SENDING,
    XP_PHASE_COUNT
} xp_phase_t;

enum {
    XP_EVENT_MAX_NUMBERS = 8,
    XP_EVENT_MAX_STRINGS = 6,
    XP_EVENT_MAX_SIZE = 10 * 1024,
    XP_CHUNK_MAX_SIZE = 32 * 1024,
    XP_MAX_RECORDED_DEPTH = 256,
    XP_MAX_RECORD_ID = 1 << 18, /* of files, functions and keys */
};

#endif
