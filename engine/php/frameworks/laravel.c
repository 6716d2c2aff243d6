/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/frameworks/framework.h"

/* Blade names a compiled view by a hash of at least so many hexadecimal digits. */
#define MIN_HASH_LENGTH 32

/* A guard has a user only if the application asked for one. */
static const zval *find_user_id(const zval *guards)
{
    const zval *guard;

    if (!xp_as_array(guards)) {
        return NULL;
    }
    ZEND_HASH_FOREACH_VAL(Z_ARRVAL_P(guards), guard) {
        const zval *user = XP_PEEK(guard, "user");
        const zend_string *key = xp_as_string(XP_PEEK(user, "primaryKey"));
        const zval *id = XP_PEEK(user, "attributes", key ? ZSTR_VAL(key) : "id");

        if (id) {
            return id;
        }
    }
    ZEND_HASH_FOREACH_END();
    return NULL;
}

static void read_container(xp_facts_t *facts, const zend_execute_data *frame)
{
    const zval *services =
        XP_PEEK(xp_peek_static("illuminate\\container\\container", "instance"), "instances");
    const zval *uri = XP_PEEK(services, "router", "current", "uri");

    (void)frame;
    if (xp_as_string(uri)) {
        xp_route_add(facts, Z_STRVAL_P(uri)[0] == '/' ? "" : "/", uri);
        facts->method = xp_as_string(XP_PEEK(services, "router", "currentRequest", "method"));
        facts->user_id = find_user_id(XP_PEEK(services, "auth", "guards"));
    }
}

static bool is_named_by_hash(const zend_string *file)
{
    size_t tail = MIN_HASH_LENGTH + strlen(".php");

    return ZSTR_LEN(file) > tail &&
           strspn(ZSTR_VAL(file) + ZSTR_LEN(file) - tail, "0123456789abcdef") == MIN_HASH_LENGTH;
}

/* Blade keeps no line numbers. The source's path is the argument of CompilerEngine::get(). */
static bool find_template(xp_template_t *template, const zend_execute_data *frame)
{
    bool is_closure = frame->func->common.fn_flags & ZEND_ACC_CLOSURE;

    if ((frame->func->common.function_name && !is_closure) ||
        !is_named_by_hash(frame->func->op_array.filename)) {
        return false;
    }
    const zend_execute_data *view = xp_peek_frame(frame, "evaluatePath", is_closure ? 32 : 4);
    const zend_execute_data *get = xp_peek_frame(view, "get", 4);

    *template = (xp_template_t){.file = xp_as_string(xp_peek_argument(get, 1))};
    return template->file != NULL;
}

const xp_framework_t xp_laravel = {
    .at_end = read_container,
    .find_template = find_template,
    .functions =
        (const xp_known_function_t[]){
            {"Illuminate\\Events\\Dispatcher::dispatch", XP_RUNS_HOOK, .argument = 1},
            {"Illuminate\\View\\View::render", XP_RENDERS_TEMPLATE, .members = {"view"}},
            {"Illuminate\\Routing\\Router::runRoute", .read = read_container},
            {NULL},
        },
    .error_handlers = (const char *const[]){"Illuminate\\Pipeline\\Pipeline",
                                            "Illuminate\\Foundation\\Http\\Kernel",
                                            "Illuminate\\Foundation\\Console\\Kernel", NULL},
};
