/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_JSON_INVOCATION_H
#define XP_JSON_INVOCATION_H

/*
 * A call whose arguments are a JSON array, so that queries can be tested without PHP. A JSON
 * object is an array with string keys, or an object if it has a "class". "hunter2hunter2" is a
 * secret of the request.
 */

#include <string.h>

#include <jansson.h>

#include "engine/monitor/invocation.h"

static xp_value_t value_of_json(const json_t *json)
{
    if (json == NULL) {
        return xp_value_of_type(XP_VALUE_MISSING);
    }
    switch (json_typeof(json)) {
    case JSON_NULL:
        return xp_value_of_type(XP_VALUE_NULL);
    case JSON_TRUE:
    case JSON_FALSE:
        return (xp_value_t){.type = XP_VALUE_BOOL, .boolean = json_is_true(json)};
    case JSON_INTEGER:
        return xp_value_integer(json_integer_value(json));
    case JSON_REAL:
        return (xp_value_t){.type = XP_VALUE_FLOAT, .real = json_real_value(json)};
    case JSON_STRING:
        return xp_value_string(json_string_value(json), json_string_length(json));
    default:
        return (xp_value_t){.type =
                                json_object_get(json, "class") ? XP_VALUE_OBJECT : XP_VALUE_ARRAY,
                            .handle = json};
    }
}

static xp_value_t call_argument(const xp_invocation_t *call, unsigned position)
{
    return value_of_json(json_array_get(call->subject, position));
}

static xp_value_t call_result(const xp_invocation_t *call)
{
    return call->result;
}

static xp_value_t call_member(const xp_value_t *container, const xp_value_t *key)
{
    char name[256];

    if (key->type == XP_VALUE_INT) {
        return value_of_json(json_array_get(container->handle, (size_t)key->integer));
    }
    (void)snprintf(name, sizeof name, "%.*s", (int)key->string.length, key->string.bytes);
    return value_of_json(json_object_get(container->handle, name));
}

static int64_t call_count(const xp_value_t *array)
{
    return (int64_t)(json_array_size(array->handle) + json_object_size(array->handle));
}

static const char *call_class_name(const xp_value_t *object)
{
    return json_string_value(json_object_get(object->handle, "class"));
}

static const xp_secrets_t *call_secrets(const xp_invocation_t *call, bool thoroughly)
{
    static xp_secrets_t secrets;

    (void)call;
    (void)thoroughly;
    if (secrets.rules == NULL) {
        xp_secrets_init(&secrets, xp_redact_rules_create(NULL));
        xp_secrets_add(&secrets, "hunter2hunter2", strlen("hunter2hunter2"));
    }
    return &secrets;
}

static void call_render(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value)
{
    (void)secrets;
    xp_text_add(text, value->type == XP_VALUE_ARRAY ? "array" : "object");
}

static void call_render_all(xp_text_t *text, const xp_invocation_t *call)
{
    (void)call;
    xp_text_add(text, "[all]");
}

static xp_invocation_t invocation_of_json(const json_t *arguments)
{
    static const xp_value_ops_t ops = {
        .argument = call_argument,
        .result = call_result,
        .element = call_member,
        .field = call_member,
        .count = call_count,
        .class_name = call_class_name,
        .secrets = call_secrets,
        .render = call_render,
        .render_arguments = call_render_all,
        .render_outcome = call_render_all,
    };

    return (xp_invocation_t){
        .ops = &ops, .subject = arguments, .argument_count = (unsigned)json_array_size(arguments)};
}

#endif
