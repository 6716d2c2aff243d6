/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/builtins.h"

#include "engine/base/hot.h"
#include "engine/php/tracing/run.h"
#include "engine/php/core/builtin.h"

/* Extensions for caches have several hundred methods. EACH_INDEX below must count this far. */
#define MAX_WRAPPED 1024

static struct wrapped {
    const xp_wrapping_t *wrapping;
    zif_handler original;
    xp_wrapper_fn *wrapper; /* These two are copies, so that a call reads one cache line. */
    int detail;
} wrapped[MAX_WRAPPED];
static size_t wrapped_count;

static uintptr_t *addresses; /* of every built-in function, sorted */
static size_t address_count;

static XP_HOT __attribute__((noinline)) void enter(zend_execute_data *frame, zval *result,
                                                   size_t index)
{
    const struct wrapped *entry = &wrapped[index];

    if (xp_run.is_recording) {
        entry->wrapper(&(xp_wrapped_call_t){frame, result, entry->original, entry->detail});
    } else {
        entry->original(frame, result);
    }
}

static struct wrapped entry_for(const xp_wrapping_t *wrapping, zif_handler original)
{
    return (struct wrapped){wrapping, original, wrapping->wrapper, wrapping->detail};
}

/*
 * Closures and subclasses copy a function, and its handler is the only part that every copy keeps.
 * So each wrapped function gets a handler of its own, which knows its index. The macros spell the
 * indexes in octal, from 00000 to 01777.
 */
// clang-format off
#define TIMES_8(X, n) X(n##0) X(n##1) X(n##2) X(n##3) X(n##4) X(n##5) X(n##6) X(n##7)
#define TIMES_64(X, n) TIMES_8(X, n##0) TIMES_8(X, n##1) TIMES_8(X, n##2) TIMES_8(X, n##3) \
                       TIMES_8(X, n##4) TIMES_8(X, n##5) TIMES_8(X, n##6) TIMES_8(X, n##7)
#define TIMES_512(X, n) TIMES_64(X, n##0) TIMES_64(X, n##1) TIMES_64(X, n##2) TIMES_64(X, n##3) \
                        TIMES_64(X, n##4) TIMES_64(X, n##5) TIMES_64(X, n##6) TIMES_64(X, n##7)
#define EACH_INDEX(X) TIMES_512(X, 00) TIMES_512(X, 01)
#define DEFINE_HANDLER(index) \
    static ZEND_NAMED_FUNCTION(handler_##index) { enter(execute_data, return_value, index); }
#define NAME_HANDLER(index) handler_##index,

EACH_INDEX(DEFINE_HANDLER)
static const zif_handler handlers[] = {EACH_INDEX(NAME_HANDLER)};
// clang-format on
_Static_assert(sizeof handlers / sizeof *handlers == MAX_WRAPPED, "one handler for each index");

static void replace_in(const HashTable *table, const char *name, zif_handler from, zif_handler to)
{
    zend_internal_function *function = xp_builtin_in(table, name);

    if (function && function->handler == from) {
        function->handler = to;
    }
}

static const zend_class_entry *class_of(const xp_wrapping_t *wrapping)
{
    return zend_hash_str_find_ptr(CG(class_table), wrapping->class_name,
                                  strlen(wrapping->class_name));
}

static bool is_or_extends(const zend_class_entry *class, const zend_class_entry *base)
{
    while (class && class != base) {
        class = class->parent;
    }
    return class != NULL;
}

static void replace(const xp_wrapping_t *wrapping, zif_handler from, zif_handler to)
{
    zend_class_entry *class;

    if (!wrapping->class_name) {
        replace_in(CG(function_table), wrapping->name, from, to);
        return;
    }
    const zend_class_entry *base = class_of(wrapping);

    /* Built-in subclasses, such as Pdo\Sqlite, have their own copies. */
    ZEND_HASH_FOREACH_PTR(CG(class_table), class) {
        if (class->type == ZEND_INTERNAL_CLASS && is_or_extends(class, base)) {
            replace_in(&class->function_table, wrapping->name, from, to);
        }
    }
    ZEND_HASH_FOREACH_END();
}

static const zend_internal_function *find_wrapped(const xp_wrapping_t *wrapping)
{
    if (!wrapping->class_name) {
        return xp_builtin_in(CG(function_table), wrapping->name);
    }
    const zend_class_entry *class = class_of(wrapping);

    return class ? xp_builtin_in(&class->function_table, wrapping->name) : NULL;
}

static void log_no_room(const xp_wrapping_t *wrapping)
{
    char message[256];

    snprintf(message, sizeof message,
             "xprof: %s%s%s() is not recorded: the limit of %d wrapped functions is reached",
             wrapping->class_name ? wrapping->class_name : "", wrapping->class_name ? "::" : "",
             wrapping->name, MAX_WRAPPED);
    php_log_err(message);
}

void xp_builtins_wrap(const xp_wrapping_t *wrappings, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const zend_internal_function *function = find_wrapped(&wrappings[i]);

        if (function && wrapped_count == MAX_WRAPPED) {
            log_no_room(&wrappings[i]);
        } else if (function) {
            wrapped[wrapped_count] = entry_for(&wrappings[i], function->handler);
            replace(&wrappings[i], function->handler, handlers[wrapped_count]);
            wrapped_count++;
        }
    }
}

void xp_builtin_wrap_unlisted(zend_internal_function *function, const xp_wrapping_t *wrapping)
{
    for (size_t i = 0; i < wrapped_count; i++) {
        if (wrapped[i].wrapping == wrapping &&
            (function->handler == wrapped[i].original || function->handler == handlers[i])) {
            function->handler = handlers[i];
            return;
        }
    }
    if (wrapped_count < MAX_WRAPPED) {
        wrapped[wrapped_count] = entry_for(wrapping, function->handler);
        function->handler = handlers[wrapped_count++];
    }
}

void xp_builtins_restore(void)
{
    while (wrapped_count > 0) {
        wrapped_count--;
        replace(wrapped[wrapped_count].wrapping, handlers[wrapped_count],
                wrapped[wrapped_count].original);
    }
    free(addresses);
    addresses = NULL;
    address_count = 0;
}

static int compare_addresses(const void *a, const void *b)
{
    uintptr_t first = *(const uintptr_t *)a;
    uintptr_t second = *(const uintptr_t *)b;

    return (first > second) - (first < second);
}

/* Counts the table's built-in functions, and stores them once there is a place for them. */
static void index_table(HashTable *table)
{
    zend_function *function;

    ZEND_HASH_FOREACH_PTR(table, function) {
        if (function->type == ZEND_INTERNAL_FUNCTION && addresses) {
            addresses[address_count] = (uintptr_t)function;
        }
        address_count += function->type == ZEND_INTERNAL_FUNCTION;
    }
    ZEND_HASH_FOREACH_END();
}

static void index_tables(void)
{
    zend_class_entry *class;

    address_count = 0;
    index_table(CG(function_table));
    ZEND_HASH_FOREACH_PTR(CG(class_table), class) {
        if (class->type == ZEND_INTERNAL_CLASS) {
            index_table(&class->function_table);
        }
    }
    ZEND_HASH_FOREACH_END();
}

void xp_builtins_index(void)
{
    index_tables();
    addresses = calloc(address_count + 1, sizeof *addresses);
    if (addresses) {
        index_tables();
        qsort(addresses, address_count, sizeof *addresses, compare_addresses);
    }
}

bool xp_builtin_exists_at(const void *address)
{
    uintptr_t wanted = (uintptr_t)address;

    if (!addresses) {
        xp_builtins_index();
    }
    return addresses &&
           bsearch(&wanted, addresses, address_count, sizeof *addresses, compare_addresses);
}
