/* SPDX-License-Identifier: Apache-2.0 */

/*
 * Publishes PHP's functions and classes in the catalog. A file that no worker has published yet is
 * read at the request's end, when its classes are linked.
 *
 * New code is code that was just compiled, so most requests look nothing up. Only now and then does
 * one check all its files, for those that opcache held before there was this catalog.
 */

#include <sys/stat.h>

#include "engine/base/hot.h"
#include "engine/php/monitors/call_sites.h"
#include "engine/php/core/probe.h"

/* A request publishes at most half this many files; the next one goes on. */
#define NEW_FILE_SLOTS 4096
#define NESTING_MAX 8

#define FIRST_CHECKS 8 /* of a worker's requests with a new segment */
#define CHECK_INTERVAL_NS XP_NS_PER_SECOND

static struct {
    bool is_due; /* in this request */
    uint64_t epoch;
    unsigned count;
    uint64_t next;
} check XP_HOT_DATA;

static zend_ast_process_t next_ast_process;

/* Code from there may be loaded to a new address in each request. */
static bool has_file_cache;

/* The files that this request is to publish, by the hash of their name. */
static struct {
    zend_ulong name_hash;
    uint64_t key;
} new_files[NEW_FILE_SLOTS];
static size_t new_file_count;

/* Not 0 if the built-in and preloaded code must be published too. */
static uint64_t new_engine_key;

static uint64_t mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9E3779B97F4A7C15ULL;
    return hash ^ (hash >> 32);
}

/* Changes when the file's code does. */
static uint64_t key_of(const zend_op_array *file)
{
    uint64_t key = mix(zend_string_hash_val(file->filename), file->line_end);
    struct stat status;

    /* opcache puts each version elsewhere, and stores a file's own opcodes after its functions. */
    if (xp_code_is_cached(file) && !has_file_cache) {
        return mix(key, (uintptr_t)file->opcodes);
    }
    /* The file was just compiled, so one stat() adds little. */
    if (stat(ZSTR_VAL(file->filename), &status) == 0) {
        key = mix(mix(key, (uint64_t)status.st_mtim.tv_sec), (uint64_t)status.st_mtim.tv_nsec);
        key = mix(key, (uint64_t)status.st_size);
    }
    return key;
}

static size_t slot_of(zend_string *filename)
{
    zend_ulong hash = zend_string_hash_val(filename);
    size_t slot = mix(hash, 0) % NEW_FILE_SLOTS;

    while (new_files[slot].name_hash != 0 && new_files[slot].name_hash != hash) {
        slot = (slot + 1) % NEW_FILE_SLOTS;
    }
    return slot;
}

static bool is_new(zend_string *filename)
{
    return new_engine_key != 0 || (filename != NULL && new_files[slot_of(filename)].name_hash != 0);
}

static xp_symbol_t declare(xp_segment_t *segment, xp_symbol_info_t info, const zend_string *name,
                           const xp_links_t *links)
{
    xp_symbol_t symbol;

    info.name = ZSTR_VAL(name);
    info.length = ZSTR_LEN(name);
    info.links = links->symbols;
    info.link_count = links->count;
    symbol = xp_catalog_declare(xp_catalog_of(segment), &info);
    if (symbol == 0) {
        xp_count(segment, XP_COUNTER_CATALOG_NAMES, 1);
    }
    return symbol;
}

static void publish_function(xp_segment_t *segment, const zend_function *function,
                             xp_symbol_t class)
{
    xp_symbol_info_t info = {.kind = class != 0 ? XP_SYMBOL_METHOD : XP_SYMBOL_FUNCTION,
                             .owner = class};
    xp_links_t links;

    links.count = 0;
    if (function->common.fn_flags & ZEND_ACC_ABSTRACT) {
        info.flags = XP_SYMBOL_ABSTRACT;
    } else if (function->type != ZEND_USER_FUNCTION) {
        info.flags = XP_SYMBOL_BUILT_IN;
    } else {
        xp_call_sites_find(&links, xp_catalog_of(segment), &function->op_array);
    }
    declare(segment, info, function->common.function_name, &links);
}

/* Functions declared inside an `if` or another function, which this request may never reach. */
static void publish_nested(xp_segment_t *segment, const zend_op_array *code, unsigned depth)
{
    for (uint32_t i = 0; i < code->num_dynamic_func_defs && depth < NESTING_MAX; i++) {
        const zend_op_array *nested = code->dynamic_func_defs[i];
        const zend_string *name = nested->function_name;

        /* One of that name may exist already: the real one that a polyfill stands in for. */
        if (!(nested->fn_flags & ZEND_ACC_CLOSURE) && ZSTR_LEN(name) <= XP_CATALOG_NAME_MAX &&
            !zend_hash_str_find_ptr_lc(EG(function_table), ZSTR_VAL(name), ZSTR_LEN(name))) {
            publish_function(segment, (const zend_function *)nested, 0);
        }
        publish_nested(segment, nested, depth + 1);
    }
}

static void link_class(xp_links_t *links, xp_segment_t *segment, const zend_string *name)
{
    if (name != NULL) {
        xp_links_add(links, xp_catalog_intern(xp_catalog_of(segment), XP_SYMBOL_CLASS, 0,
                                              ZSTR_VAL(name), ZSTR_LEN(name)));
    }
}

static void link_ancestors(xp_links_t *links, xp_segment_t *segment, const zend_class_entry *class)
{
    links->count = 0;
    for (uint32_t i = 0; i < class->num_traits; i++) {
        link_class(links, segment, class->trait_names[i].name);
    }
    link_class(links, segment, xp_parent_name(class));
    for (uint32_t i = 0; i < class->num_interfaces; i++) {
        link_class(links, segment,
                   class->ce_flags & ZEND_ACC_RESOLVED_INTERFACES ? class->interfaces[i]->name
                                                                  : class->interface_names[i].name);
    }
}

static void publish_class(xp_segment_t *segment, zend_class_entry *class)
{
    xp_symbol_info_t info = {.kind = XP_SYMBOL_CLASS, .flags = XP_SYMBOL_ABSTRACT};
    xp_symbol_t symbol = xp_catalog_intern(xp_catalog_of(segment), XP_SYMBOL_CLASS, 0,
                                           ZSTR_VAL(class->name), ZSTR_LEN(class->name));
    const zend_function *method;
    xp_links_t links;

    ZEND_HASH_FOREACH_PTR(&class->function_table, method) {
        /* An inherited method belongs to the class that declares it. */
        if (symbol != 0 && method->common.scope == class) {
            publish_function(segment, method, symbol);
            info.flags &= method->common.fn_flags & ZEND_ACC_ABSTRACT ? XP_SYMBOL_ABSTRACT : 0;
        }
    }
    ZEND_HASH_FOREACH_END();
    link_ancestors(&links, segment, class);
    declare(segment, info, class->name, &links);
}

/* A class inside an `if` is in the table before it is declared, and also if it never is. */
static bool is_shadowed(const zend_class_entry *class)
{
    return !(class->ce_flags & ZEND_ACC_LINKED) &&
           (ZSTR_LEN(class->name) > XP_CATALOG_NAME_MAX ||
            zend_hash_str_find_ptr_lc(EG(class_table), ZSTR_VAL(class->name),
                                      ZSTR_LEN(class->name)));
}

static void publish_new_code(xp_segment_t *segment)
{
    const zend_function *function;
    zend_class_entry *class;

    ZEND_HASH_FOREACH_PTR(EG(function_table), function) {
        bool is_user = function->type == ZEND_USER_FUNCTION;

        if (is_new(is_user ? function->op_array.filename : NULL)) {
            publish_function(segment, function, 0);
            if (is_user) {
                publish_nested(segment, &function->op_array, 0);
            }
        }
    }
    ZEND_HASH_FOREACH_END();
    ZEND_HASH_FOREACH_PTR(EG(class_table), class) {
        if (is_new(class->type == ZEND_USER_CLASS ? class->info.user.filename : NULL) &&
            !(class->ce_flags & ZEND_ACC_ANON_CLASS) && !is_shadowed(class)) {
            publish_class(segment, class);
        }
    }
    ZEND_HASH_FOREACH_END();
}

static bool is_time_to_check(void)
{
    uint64_t now = xp_clock_coarse();

    if (check.epoch != xp_probe_epoch()) {
        check.epoch = xp_probe_epoch();
        check.count = 0;
    }
    if (check.count < FIRST_CHECKS) {
        check.count++;
    } else if (now < check.next) {
        return false;
    }
    check.next = now + CHECK_INTERVAL_NS;
    return true;
}

static void forget_new_files(void)
{
    if (new_file_count > 0) {
        memset(new_files, 0, sizeof new_files);
        new_file_count = 0;
    }
}

static void request_start(void)
{
    xp_segment_t *segment = xp_probe_segment();
    uint64_t key = mix(mix(PHP_VERSION_ID, zend_hash_num_elements(EG(function_table))),
                       zend_hash_num_elements(EG(class_table)));

    check.is_due = segment != NULL && is_time_to_check();
    new_engine_key = check.is_due && !xp_catalog_has_file(xp_catalog_of(segment), key) ? key : 0;
    forget_new_files();
}

/* PHP calls this when it really compiles, and not when opcache answers. */
static void notice_compiling(zend_ast *tree)
{
    check.is_due = true;
    if (next_ast_process != NULL) {
        next_ast_process(tree);
    }
}

static XP_HOT void file_compiled(zend_op_array *file, const zend_string *name)
{
    xp_segment_t *segment = check.is_due ? xp_probe_segment() : NULL;
    uint64_t key;
    size_t slot;

    (void)name;
    if (segment == NULL) {
        return;
    }
    key = key_of(file);
    if (xp_catalog_has_file(xp_catalog_of(segment), key) || new_file_count == NEW_FILE_SLOTS / 2) {
        return;
    }
    slot = slot_of(file->filename);
    if (new_files[slot].name_hash == 0) {
        new_files[slot].name_hash = zend_string_hash_val(file->filename);
        new_files[slot].key = key;
        new_file_count++;
        publish_nested(segment, file, 0);
    }
}

static void request_end(void)
{
    xp_segment_t *segment = xp_probe_segment();

    /* A fatal error can leave a function half compiled, or a class half linked. */
    if (segment == NULL || (new_file_count == 0 && new_engine_key == 0) || CG(unclean_shutdown)) {
        return;
    }
    publish_new_code(segment);

    /*
     * Mark the files as published last, so that another worker repeats the work if this one dies.
     */
    for (size_t slot = 0; slot < NEW_FILE_SLOTS; slot++) {
        if (new_files[slot].name_hash != 0) {
            xp_catalog_add_file(xp_catalog_of(segment), new_files[slot].key);
        }
    }
    if (new_engine_key != 0) {
        xp_catalog_add_file(xp_catalog_of(segment), new_engine_key);
    }
}

/* A command may run for days, so it publishes what it has loaded so far. */
static void publish_so_far(void)
{
    if (xp_probe_segment() == NULL) {
        return;
    }
    if (check.epoch != xp_probe_epoch()) {
        request_start();
    }
    request_end();
    new_engine_key = 0;
    forget_new_files();
    check.is_due = true;
}

static void startup(void)
{
    next_ast_process = zend_ast_process;
    zend_ast_process = notice_compiling;
}

static void post_startup(void)
{
    const char *directory = INI_STR("opcache.file_cache");

    has_file_cache = directory != NULL && directory[0] != '\0';
}

static void shut_down(void)
{
    if (zend_ast_process == notice_compiling) {
        zend_ast_process = next_ast_process;
    }
}

const xp_part_t xp_cataloguer_part = {.startup = startup,
                                      .post_startup = post_startup,
                                      .request_start = request_start,
                                      .file_compiled = file_compiled,
                                      .work_start = publish_so_far,
                                      .work_end = publish_so_far,
                                      .request_end = request_end,
                                      .shutdown = shut_down};
