/* SPDX-License-Identifier: Apache-2.0 */
/* The extensions memcached and memcache. Neither sends its commands through PHP's streams. */
#include "engine/php/core/builtin.h"
#include "engine/php/tracing/activity.h"
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/key_patterns.h"

/* A wrapping's detail is a command, and flags that say where its key is. */
enum {
    GET,
    GET_MULTI,
    SET,
    ADD,
    REPLACE,
    APPEND,
    PREPEND,
    CAS,
    DELETE,
    INCR,
    DECR,
    TOUCH,
    FLUSH,
    FETCH,
    COMMAND_MASK = 15,
    KEY_IS_SECOND = 16,
    KEY_IS_THIRD = 32,
    TAKES_PAIRS = 64, /* Its argument maps keys to values. */
    IS_MEMCACHE = 128,
};

static const char *const COMMANDS[] = {"GET",    "GET",     "SET",   "ADD",    "REPLACE",
                                       "APPEND", "PREPEND", "CAS",   "DELETE", "INCR",
                                       "DECR",   "TOUCH",   "FLUSH", "FETCH"};

/* Result codes of libmemcached that are no failure. */
enum {
    RESULT_SUCCESS = 0,
    RESULT_DATA_EXISTS = 12,
    RESULT_NOT_STORED = 14,
    RESULT_NOT_FOUND = 16,
    RESULT_END = 21,
    RESULT_BUFFERED = 32,
};

static xp_builtin_t get_result_code;

static uint32_t key_position(const xp_wrapped_call_t *call)
{
    return 1 + ((call->detail & KEY_IS_SECOND) != 0) + 2 * ((call->detail & KEY_IS_THIRD) != 0);
}

/* Of several keys, the first. A key that is a number has no pattern. */
static const zend_string *key_of(const xp_wrapped_call_t *call)
{
    const zval *key = xp_frame_argument(call->frame, key_position(call), IS_STRING);
    const zval *keys = xp_frame_argument(call->frame, key_position(call), IS_ARRAY);
    const zend_string *name;

    if (keys) {
        ZEND_HASH_FOREACH_STR_KEY_VAL(Z_ARRVAL_P(keys), name, key) {
            if (call->detail & TAKES_PAIRS) {
                return name;
            }
            break;
        }
        ZEND_HASH_FOREACH_END();
    }
    return key && Z_TYPE_P(key) == IS_STRING ? Z_STR_P(key) : NULL;
}

static void describe(const xp_pending_call_t *pending, void *subject)
{
    const xp_wrapped_call_t *call = subject;
    const zend_string *key = key_of(call);

    xp_activity_write(pending, false);
    xp_key_pattern_write(key ? ZSTR_VAL(key) : "", key ? ZSTR_LEN(key) : 0);
    xp_journal_string(&xp_run.journal, "memcached");
    xp_journal_string(&xp_run.journal, COMMANDS[call->detail & COMMAND_MASK]);
}

/* False is also a value that can be stored, so the client is asked what it meant. */
static zend_long result_code(const xp_wrapped_call_t *call)
{
    zval code;

    if (Z_TYPE_P(call->result) != IS_FALSE) {
        return RESULT_SUCCESS;
    }
    if (call->detail & IS_MEMCACHE) {
        return RESULT_NOT_FOUND;
    }
    xp_builtin_call_method(&code, &get_result_code, Z_OBJ(call->frame->This));
    return Z_TYPE(code) == IS_LONG ? Z_LVAL(code) : RESULT_NOT_FOUND;
}

static bool is_failure(zend_long code)
{
    return code != RESULT_SUCCESS && code != RESULT_DATA_EXISTS && code != RESULT_NOT_STORED &&
           code != RESULT_NOT_FOUND && code != RESULT_END && code != RESULT_BUFFERED;
}

static void count_hits(xp_outcome_t *outcome, const xp_wrapped_call_t *call, zend_long code)
{
    const zval *keys = xp_frame_argument(call->frame, key_position(call), IS_ARRAY);
    const zval *value;

    outcome->hits = !keys && code == RESULT_SUCCESS;
    if (keys && Z_TYPE_P(call->result) == IS_ARRAY) {
        /* With GET_PRESERVE_ORDER, a miss is there as null. */
        ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(call->result), value) {
            outcome->hits += Z_TYPE_P(value) != IS_NULL;
        }
        ZEND_HASH_FOREACH_END();
    }
    uint64_t wanted = keys ? zend_hash_num_elements(Z_ARRVAL_P(keys)) : 1;

    outcome->misses = wanted - MIN(outcome->hits, wanted);
}

/* Such a get() computes a missing value, and that time is not the cache's. */
static bool has_callback(const xp_wrapped_call_t *call)
{
    uint32_t position = key_position(call) + 1;

    return (call->detail & (COMMAND_MASK | IS_MEMCACHE)) == GET &&
           position <= ZEND_CALL_NUM_ARGS(call->frame) &&
           Z_TYPE_P(ZEND_CALL_ARG(call->frame, position)) > IS_NULL;
}

static void record(const xp_wrapped_call_t *call)
{
    int command = call->detail & COMMAND_MASK;
    xp_outcome_t outcome = {0};
    xp_pending_call_t pending;
    char error[sizeof "Result code " + MAX_LENGTH_OF_LONG];

    if (has_callback(call)) {
        xp_wrapped_run(call);
        return;
    }
    xp_activity_begin(&pending, XP_CALL_CACHE, 0, describe, (void *)call);
    xp_wrapped_run(call);
    if (!EG(exception)) {
        zend_long code = result_code(call);

        if (is_failure(code)) {
            snprintf(error, sizeof error, "Result code " ZEND_LONG_FMT ".", code);
            outcome.error = error;
        } else if (command == GET || command == GET_MULTI) {
            count_hits(&outcome, call, code);
        }
    }
    xp_activity_end(&pending, &outcome);
}

// clang-format off
#define MEMCACHED(name, detail) \
    {"memcached", name, record, detail}, {"memcached", name "bykey", record, (detail) | KEY_IS_SECOND}
#define MEMCACHE(name, detail) \
    {"memcachepool", name, record, (detail) | IS_MEMCACHE}, \
    {NULL, "memcache_" name, record, (detail) | IS_MEMCACHE | KEY_IS_SECOND}

static const xp_wrapping_t WRAPPINGS[] = {
    MEMCACHED("get", GET), MEMCACHED("getmulti", GET_MULTI), MEMCACHED("set", SET),
    MEMCACHED("setmulti", SET | TAKES_PAIRS), MEMCACHED("add", ADD), MEMCACHED("replace", REPLACE),
    MEMCACHED("append", APPEND), MEMCACHED("prepend", PREPEND), MEMCACHED("delete", DELETE),
    MEMCACHED("deletemulti", DELETE), MEMCACHED("increment", INCR), MEMCACHED("decrement", DECR),
    MEMCACHED("touch", TOUCH),
    {"memcached", "cas", record, CAS | KEY_IS_SECOND},
    {"memcached", "casbykey", record, CAS | KEY_IS_THIRD},
    {"memcached", "flush", record, FLUSH},
    {"memcached", "fetch", record, FETCH},
    {"memcached", "fetchall", record, FETCH},
    MEMCACHE("get", GET), MEMCACHE("set", SET | TAKES_PAIRS), MEMCACHE("add", ADD | TAKES_PAIRS),
    MEMCACHE("replace", REPLACE | TAKES_PAIRS), MEMCACHE("append", APPEND | TAKES_PAIRS),
    MEMCACHE("prepend", PREPEND | TAKES_PAIRS), MEMCACHE("cas", CAS | TAKES_PAIRS),
    MEMCACHE("delete", DELETE), MEMCACHE("increment", INCR), MEMCACHE("decrement", DECR),
    MEMCACHE("flush", FLUSH),
};
// clang-format on

static void install(void)
{
    get_result_code = xp_builtin_find_method("memcached", "getresultcode");
    XP_BUILTINS_WRAP(WRAPPINGS);
}

const xp_recorder_t xp_memcached_recorder = {.install = install};
