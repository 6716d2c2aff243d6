/* SPDX-License-Identifier: Apache-2.0 */
/* Requests made with curl. It is asked through its PHP functions, so nothing here links to it. */
#include "engine/php/tracing/builtins.h"
#include "engine/php/tracing/curl_headers.h"
#include "engine/php/tracing/propagation.h"
#include "engine/php/tracing/remote.h"
#include "engine/php/core/builtin.h"

/* From libcurl's stable ABI. */
enum {
    OPTION_NOBODY = 44,
    OPTION_UPLOAD = 46,
    OPTION_POST = 47,
    OPTION_PUT = 54,
    OPTION_HTTPGET = 80,
    OPTION_USERPWD = 10005,
    OPTION_PROXYUSERPWD = 10006,
    OPTION_POSTFIELDS = 10015,
    OPTION_HTTPHEADER = 10023,
    OPTION_CUSTOMREQUEST = 10036,
    OPTION_PASSWORD = 10174,
    OPTION_PROXYPASSWORD = 10176,
    OPTION_XOAUTH2_BEARER = 10220,
    OPTION_AWS_SIGV4 = 10305,
    INFO_EFFECTIVE_URL = 0x100001,
    INFO_RESPONSE_CODE = 0x200002,
    INFO_TOTAL_TIME = 0x300003,
};

#define MAX_HANDLES 1024

/* What curl cannot be asked about a handle. */
typedef struct {
    const char *method; /* NULL for GET */
    bool has_no_body;   /* makes it HEAD, whatever `method` is */
    char custom_method[24];
    xp_aws_call_t aws;
} options_t;

typedef struct {
    options_t options;
    xp_curl_headers_t headers;
    bool is_in_multi;
    uint64_t started_us; /* by the first curl_multi_exec() after it was added; 0 until then */
    xp_pending_call_t activity;
} handle_t;

static xp_builtin_t get_info;
static xp_builtin_t get_error;
static const zend_class_entry *handle_class;
static zend_object_handlers handlers; /* curl's, but for cloning */
static zend_object_clone_obj_t clone_handle;

static struct {
    bool has_handles;
    bool has_unstarted;
    bool has_running;  /* as the latest curl_multi_exec() said */
    HashTable handles; /* by object id, which PHP reuses */
} run;

static void free_handle(zval *entry)
{
    handle_t *handle = Z_PTR_P(entry);

    xp_curl_headers_clear(&handle->headers, false);
    free(handle);
}

static bool is_curl_handle(const zval *value)
{
    return value && Z_TYPE_P(value) == IS_OBJECT && Z_OBJCE_P(value) == handle_class;
}

/* NULL for anything but a curl handle, and past the limit. */
static handle_t *handle_of(const zval *object)
{
    if (!xp_run.is_recording || !is_curl_handle(object)) {
        return NULL;
    }
    if (!run.has_handles) {
        zend_hash_init(&run.handles, 8, NULL, free_handle, true);
        run.has_handles = true;
    }
    handle_t *handle = zend_hash_index_find_ptr(&run.handles, Z_OBJ_HANDLE_P(object));

    if (!handle && zend_hash_num_elements(&run.handles) < MAX_HANDLES &&
        (handle = calloc(1, sizeof *handle)) != NULL) {
        zend_hash_index_add_ptr(&run.handles, Z_OBJ_HANDLE_P(object), handle);
    }
    return handle;
}

static zval *argument(const xp_wrapped_call_t *call, uint32_t position)
{
    return xp_frame_argument(call->frame, position, IS_OBJECT);
}

static void read_headers(options_t *options, const zval *headers)
{
    zval *header;

    ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(headers), header) {
        ZVAL_DEREF(header);
        if (Z_TYPE_P(header) == IS_STRING) {
            xp_remote_read_header(&options->aws, Z_STRVAL_P(header), Z_STRLEN_P(header));
        }
    }
    ZEND_HASH_FOREACH_END();
}

/* @param login `user:password` */
static void learn_password(const zend_string *login)
{
    const char *colon = strchr(ZSTR_VAL(login), ':');

    if (colon) {
        xp_secrets_add(xp_php_secrets(), colon + 1, strlen(colon + 1));
    }
}

static void set_method(options_t *options, const char *method)
{
    options->method = method;
    options->has_no_body = false;
}

static void read_option(handle_t *handle, zend_long option, const zval *value)
{
    options_t *options = &handle->options;

    value = Z_ISREF_P(value) ? Z_REFVAL_P(value) : value;

    bool is_on = Z_TYPE_P(value) == IS_TRUE || (Z_TYPE_P(value) == IS_LONG && Z_LVAL_P(value) != 0);
    const zend_string *text = Z_TYPE_P(value) == IS_STRING ? Z_STR_P(value) : ZSTR_EMPTY_ALLOC();

    switch (option) {
    case OPTION_HTTPGET:
        if (is_on) {
            set_method(options, NULL);
        }
        break;
    case OPTION_POST:
    case OPTION_UPLOAD:
    case OPTION_PUT:
        if (is_on) {
            set_method(options, option == OPTION_POST ? "POST" : "PUT");
        } else {
            options->method = NULL;
        }
        break;
    case OPTION_NOBODY:
        options->method = is_on ? NULL : options->method;
        options->has_no_body = is_on;
        break;
    case OPTION_POSTFIELDS:
        options->method = "POST";
        xp_aws_read_form(&options->aws, ZSTR_VAL(text), ZSTR_LEN(text));
        break;
    case OPTION_CUSTOMREQUEST:
        strlcpy(options->custom_method, ZSTR_VAL(text), sizeof options->custom_method);
        /* For FTP and mail it is a whole command, with its arguments. */
        options->custom_method[strcspn(options->custom_method, " \r\n")] = '\0';
        break;
    case OPTION_USERPWD:
    case OPTION_PROXYUSERPWD:
        learn_password(text);
        break;
    case OPTION_PASSWORD:
    case OPTION_PROXYPASSWORD:
    case OPTION_XOAUTH2_BEARER:
        xp_secrets_add(xp_php_secrets(), ZSTR_VAL(text), ZSTR_LEN(text));
        break;
    case OPTION_AWS_SIGV4:
        xp_aws_read_provider(&options->aws, ZSTR_VAL(text), ZSTR_LEN(text));
        break;
    case OPTION_HTTPHEADER:
        if (Z_TYPE_P(value) == IS_ARRAY) {
            read_headers(options, value);
            xp_curl_headers_follow(&handle->headers, value);
        }
        break;
    default:
        break;
    }
}

static void follow_setopt(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);

    handle_t *handle = handle_of(argument(call, 1));
    const zval *option = xp_frame_argument(call->frame, 2, IS_LONG);
    const zval *options = xp_frame_argument(call->frame, 2, IS_ARRAY);
    zend_ulong number;
    zval *value;

    if (handle && Z_TYPE_P(call->result) != IS_TRUE) {
        /* The options before the one that failed are set. */
        if (options && zend_hash_index_exists(Z_ARRVAL_P(options), OPTION_HTTPHEADER)) {
            xp_curl_headers_clear(&handle->headers, false);
        }
    } else if (handle && option && ZEND_CALL_NUM_ARGS(call->frame) == 3) {
        read_option(handle, Z_LVAL_P(option), ZEND_CALL_ARG(call->frame, 3));
    } else if (handle && options) {
        ZEND_HASH_FOREACH_NUM_KEY_VAL(Z_ARRVAL_P(options), number, value)
        {
            read_option(handle, (zend_long)number, value);
        }
        ZEND_HASH_FOREACH_END();
    } else if (handle) {
        xp_curl_headers_clear(&handle->headers, false); /* The option was given as a string. */
    }
}

static zend_object *follow_clone(zend_object *object);

/* PHP gives a new handle the id of a freed one, so nothing of that may stay. */
static void start_handle(const zval *object, const handle_t *original, bool is_new)
{
    handle_t *handle = handle_of(object);

    if (!handle) {
        return;
    }
    xp_curl_headers_clear(&handle->headers, false);
    *handle = (handle_t){.options = original ? original->options : (options_t){0}};
    if (original) {
        xp_curl_headers_copy(&handle->headers, &original->headers);
    } else {
        xp_curl_headers_clear(&handle->headers, is_new);
    }

    /* `clone` calls no function. The object's own table is replaced, so curl's needs no undoing. */
    if (Z_OBJ_HT_P(object)->clone_obj && Z_OBJ_HT_P(object)->clone_obj != follow_clone) {
        handlers = *Z_OBJ_HT_P(object);
        clone_handle = handlers.clone_obj;
        handlers.clone_obj = follow_clone;
        Z_OBJ_P(object)->handlers = &handlers;
    }
}

static zend_object *follow_clone(zend_object *object)
{
    zval original;
    zval copy;

    ZVAL_OBJ(&original, object);
    ZVAL_OBJ(&copy, clone_handle(object));
    start_handle(&copy, handle_of(&original), false);
    return Z_OBJ(copy);
}

/* For curl_init(), curl_copy_handle() and curl_reset(). */
static void follow_renewal(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);

    handle_t *given = handle_of(argument(call, 1));

    if (is_curl_handle(call->result)) {
        start_handle(call->result, given, !is_curl_handle(argument(call, 1)));
    } else if (given && !EG(exception) && Z_TYPE_P(call->result) == IS_NULL) {
        given->options = (options_t){0};
        xp_curl_headers_clear(&given->headers, true);
    }
}

static void ask(zval *answer, const zval *object, zend_long question)
{
    zval arguments[2];

    ZVAL_COPY_VALUE(&arguments[0], object);
    ZVAL_LONG(&arguments[1], question);
    xp_builtin_call(answer, &get_info, arguments, 2);
}

/* curl takes `user:password@host` for a URL, but redaction knows a password by the scheme. */
static void add_missing_scheme(zval *url)
{
    zend_string *given = Z_TYPE_P(url) == IS_STRING ? Z_STR_P(url) : NULL;

    if (given && memchr(ZSTR_VAL(given), '@', strcspn(ZSTR_VAL(given), "/?"))) {
        ZVAL_STR(url, zend_string_concat2(ZEND_STRL("http://"), ZSTR_VAL(given), ZSTR_LEN(given)));
        zend_string_release(given);
    }
}

static void begin_transfer(xp_pending_call_t *activity, handle_t *handle, const zval *object)
{
    const options_t *options = &handle->options;
    const char *method = options->has_no_body ? "HEAD" : options->method ? options->method : "GET";
    zval url;

    ask(&url, object, INFO_EFFECTIVE_URL);
    add_missing_scheme(&url);

    const zend_string *text = Z_TYPE(url) == IS_STRING ? Z_STR(url) : ZSTR_EMPTY_ALLOC();
    xp_remote_request_t request = {options->custom_method[0] ? options->custom_method : method,
                                   ZSTR_VAL(text), ZSTR_LEN(text), &options->aws};

    xp_remote_begin(activity, &request, 0);

    /* A transfer that is under way reads its headers from the list. */
    if (!handle->is_in_multi) {
        xp_propagation_record(activity,
                              xp_curl_headers_extend(&handle->headers, object, ZSTR_VAL(text)));
    }
    zval_ptr_dtor(&url);
}

static void end_transfer(xp_pending_call_t *activity, const zval *object, xp_outcome_t outcome)
{
    zval status;
    zval error;

    ask(&status, object, INFO_RESPONSE_CODE);
    xp_builtin_call(&error, &get_error, object, 1);
    outcome.status = Z_TYPE(status) == IS_LONG ? (uint32_t)Z_LVAL(status) : 0;
    if (Z_TYPE(error) == IS_STRING && Z_STRLEN(error) > 0) {
        outcome.error = Z_STRVAL(error);
    } else if (outcome.status != 0) {
        outcome.error = NULL;
    }
    xp_remote_end(activity, outcome);
    zval_ptr_dtor(&error);
}

/*
 * A worker may use the handle again while nothing is recorded. After an error, which the script
 * must still be able to read, the headers stay until the next transfer.
 */
static void restore_headers(const zval *object)
{
    handle_t *handle = handle_of(object);
    zval error;

    if (handle && handle->headers.is_extended && !handle->is_in_multi && !EG(exception)) {
        xp_builtin_call(&error, &get_error, object, 1);
        if (Z_TYPE(error) == IS_STRING && Z_STRLEN(error) == 0) {
            xp_curl_headers_restore(&handle->headers, object);
        }
        zval_ptr_dtor(&error);
    }
}

static void record_exec(const xp_wrapped_call_t *call)
{
    const zval *object = argument(call, 1);
    handle_t *handle = handle_of(object);
    xp_pending_call_t activity;

    if (!is_curl_handle(object)) {
        xp_wrapped_run(call);
        return;
    }
    begin_transfer(&activity, handle ? handle : &(handle_t){0}, object);
    xp_wrapped_run(call);
    end_transfer(&activity, object, (xp_outcome_t){0});
    restore_headers(object);
}

static void record_add(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);

    bool is_added = Z_TYPE_P(call->result) == IS_LONG && Z_LVAL_P(call->result) == 0;
    handle_t *handle = is_added ? handle_of(argument(call, 2)) : NULL;

    if (handle) {
        handle->is_in_multi = false;
        begin_transfer(&handle->activity, handle, argument(call, 2));
        handle->is_in_multi = run.has_unstarted = true;
        handle->started_us = 0;
    }
}

static void record_progress(const xp_wrapped_call_t *call)
{
    handle_t *handle;

    if (run.has_unstarted) {
        uint64_t now_us = xp_run_now();

        run.has_unstarted = false;
        ZEND_HASH_FOREACH_PTR(&run.handles, handle) {
            handle->started_us = handle->started_us != 0 ? handle->started_us : now_us;
        }
        ZEND_HASH_FOREACH_END();
    }
    xp_wrapped_run(call);

    const zval *running =
        ZEND_CALL_NUM_ARGS(call->frame) > 1 ? ZEND_CALL_ARG(call->frame, 2) : NULL;
    run.has_running = running && Z_ISREF_P(running) && Z_TYPE_P(Z_REFVAL_P(running)) == IS_LONG &&
                      Z_LVAL_P(Z_REFVAL_P(running)) > 0;
}

/* The script may come for a transfer long after its end, so curl's own clock says when that was. */
static void end_multi_transfer(const zval *object)
{
    handle_t *handle = handle_of(object);
    zval seconds;

    if (!handle || !handle->is_in_multi) {
        return;
    }
    handle->is_in_multi = false;
    ask(&seconds, object, INFO_TOTAL_TIME);

    uint64_t start_us = handle->started_us != 0 ? handle->started_us : handle->activity.start_us;
    double duration = Z_TYPE(seconds) == IS_DOUBLE && Z_DVAL(seconds) > 0 ? Z_DVAL(seconds) : 0;

    end_transfer(
        &handle->activity, object,
        (xp_outcome_t){start_us, start_us + (uint64_t)(duration * 1e6), .error = "No reply came."});
}

static void record_message(const xp_wrapped_call_t *call)
{
    xp_wrapped_run(call);
    if (Z_TYPE_P(call->result) == IS_ARRAY) {
        end_multi_transfer(zend_hash_str_find(Z_ARRVAL_P(call->result), ZEND_STRL("handle")));
    }
}

static void record_removal(const xp_wrapped_call_t *call)
{
    end_multi_transfer(argument(call, 2));
    xp_wrapped_run(call);
    if (Z_TYPE_P(call->result) == IS_LONG && Z_LVAL_P(call->result) == 0) {
        restore_headers(argument(call, 2));
    }
}

/* For curl_multi_getcontent() and curl_close(): a simple script calls nothing else at the end. */
static void record_use(const xp_wrapped_call_t *call)
{
    end_multi_transfer(argument(call, 1));
    xp_wrapped_run(call);
}

/* A script may also ask for the content so far. */
static void record_reading(const xp_wrapped_call_t *call)
{
    if (run.has_running) {
        xp_wrapped_run(call);
    } else {
        record_use(call);
    }
}

static void install(void)
{
    static const xp_wrapping_t wrappings[] = {
        {NULL, "curl_init", follow_renewal, 0},
        {NULL, "curl_copy_handle", follow_renewal, 0},
        {NULL, "curl_reset", follow_renewal, 0},
        {NULL, "curl_setopt", follow_setopt, 0},
        {NULL, "curl_setopt_array", follow_setopt, 0},
        {NULL, "curl_exec", record_exec, 0},
        {NULL, "curl_multi_add_handle", record_add, 0},
        {NULL, "curl_multi_exec", record_progress, 0},
        {NULL, "curl_multi_info_read", record_message, 0},
        {NULL, "curl_multi_remove_handle", record_removal, 0},
        {NULL, "curl_multi_getcontent", record_reading, 0},
        {NULL, "curl_close", record_use, 0},
    };

    handle_class = zend_hash_str_find_ptr(CG(class_table), ZEND_STRL("curlhandle"));
    get_info = xp_builtin_find("curl_getinfo");
    get_error = xp_builtin_find("curl_error");
    xp_curl_headers_install();
    XP_BUILTINS_WRAP(wrappings);
}

static void end(void)
{
    if (run.has_handles) {
        zend_hash_destroy(&run.handles);
    }
    memset(&run, 0, sizeof run);
}

const xp_recorder_t xp_curl_recorder = {.install = install, .end = end};
