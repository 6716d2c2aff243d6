/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/value_render.h"

#include <zend_enum.h>
#include <zend_exceptions.h>

#include "engine/monitor/render.h"

typedef struct {
    xp_text_t *text;
    const xp_secrets_t *secrets;
    const void *ancestors[XP_RENDER_DEPTH_MAX];
    unsigned depth;
} renderer_t;

static void render(renderer_t *renderer, const xp_value_t *value);

static bool is_ancestor(const renderer_t *renderer, const void *handle)
{
    for (unsigned i = 0; i < renderer->depth; i++) {
        if (renderer->ancestors[i] == handle) {
            return true;
        }
    }
    return false;
}

/* An array's keys are left out for as long as they count from 0. */
static void render_key(renderer_t *renderer, bool *is_list, const xp_value_t *container,
                       const xp_value_t *key, int64_t position)
{
    if (container->type == XP_VALUE_OBJECT && key->type == XP_VALUE_STRING) {
        xp_render_bare(renderer->text, renderer->secrets, key);
        xp_text_add(renderer->text, ": ");
        return;
    }
    *is_list = *is_list && key->type == XP_VALUE_INT && key->integer == position;
    if (!*is_list) {
        xp_render_scalar(renderer->text, renderer->secrets, key, XP_RENDER_STRING_MAX);
        xp_text_add(renderer->text, " => ");
    }
}

static void render_members(renderer_t *renderer, const xp_value_t *container)
{
    bool is_list = container->type == XP_VALUE_ARRAY;
    xp_text_t *text = renderer->text;
    xp_members_t members;
    xp_php_member_t member;

    xp_members_of_value(&members, container);
    for (int64_t shown = 0; !text->cut && xp_members_next(&member, &members); shown++) {
        xp_value_t value = xp_member_visible(&member);

        xp_text_add(text, shown > 0 ? ", " : "");
        if (shown == XP_RENDER_MEMBERS_MAX || renderer->depth == XP_RENDER_DEPTH_MAX) {
            xp_text_add(text, XP_RENDER_MORE);
            if (container->type == XP_VALUE_ARRAY) {
                const HashTable *array = container->handle;

                xp_text_printf(text, "%u more", zend_hash_num_elements(array) - (unsigned)shown);
            }
            return;
        }
        render_key(renderer, &is_list, container, &member.key, shown);
        renderer->ancestors[renderer->depth++] = container->handle;
        render(renderer, &value);
        renderer->depth--;
    }
}

static xp_value_t property_of(const zend_object *object, const char *name)
{
    xp_value_t key = xp_value_string(name, strlen(name));
    xp_php_member_t member;

    xp_php_property(&member, object, &key);
    return member.value;
}

static void render_object(renderer_t *renderer, const xp_value_t *value)
{
    const zend_object *object = value->handle;
    xp_value_t detail;

    /* An anonymous class's name goes on, after a NUL, with its file. */
    xp_text_add(renderer->text, ZSTR_VAL(object->ce->name));
    if (object->ce->ce_flags & ZEND_ACC_ENUM) {
        detail = property_of(object, "name");
        xp_text_add(renderer->text, "::");
        xp_text_add_bytes(renderer->text, detail.string.bytes, detail.string.length);
    } else if (instanceof_function(object->ce, zend_ce_throwable)) {
        detail = property_of(object, "message");
        xp_text_add(renderer->text, "(");
        xp_render_scalar(renderer->text, renderer->secrets, &detail, XP_RENDER_STRING_MAX);
        xp_text_add(renderer->text, ")");
    } else {
        xp_text_add(renderer->text, "{");
        render_members(renderer, value);
        xp_text_add(renderer->text, "}");
    }
}

static void render(renderer_t *renderer, const xp_value_t *value)
{
    xp_text_t *text = renderer->text;

    if (value->type < XP_VALUE_ARRAY) {
        xp_render_scalar(text, renderer->secrets, value,
                         renderer->depth > 0 ? XP_RENDER_STRING_MAX : SIZE_MAX);
    } else if (value->type == XP_VALUE_RESOURCE) {
        const char *type = zend_rsrc_list_get_rsrc_type((zend_resource *)value->handle);

        xp_text_printf(text, "resource(%s)", type != NULL ? type : "closed");
    } else if (is_ancestor(renderer, value->handle)) {
        xp_text_add(text, "*RECURSION*");
    } else if (value->type == XP_VALUE_OBJECT) {
        render_object(renderer, value);
    } else {
        xp_text_add(text, "[");
        render_members(renderer, value);
        xp_text_add(text, "]");
    }
}

void xp_php_render_value(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value)
{
    renderer_t renderer = {.text = text, .secrets = secrets};

    render(&renderer, value);
}

void xp_php_render_arguments(xp_text_t *text, const xp_secrets_t *secrets,
                             const zend_execute_data *frame)
{
    xp_members_t arguments;
    xp_php_member_t argument;
    xp_text_t *item;
    xp_list_t list;

    xp_members_of_call(&arguments, frame);
    xp_list_open(&list, text, xp_php_argument_count(frame));
    while (xp_members_next(&argument, &arguments) && (item = xp_list_next(&list)) != NULL) {
        xp_value_t value = xp_member_visible(&argument);

        if (argument.key.type == XP_VALUE_STRING) {
            xp_render_bare(item, secrets, &argument.key);
            xp_text_add(item, ": ");
        }
        xp_php_render_value(item, secrets, &value);
    }
    xp_list_close(&list);
}

void xp_php_render_exception(xp_text_t *text, const xp_secrets_t *secrets,
                             const zend_object *exception)
{
    xp_value_t message = property_of(exception, "message");

    xp_text_add(text, "** ");
    xp_text_add(text, ZSTR_VAL(exception->ce->name));
    if (message.type == XP_VALUE_STRING && message.string.length > 0) {
        xp_text_add(text, ": ");
        xp_render_bare(text, secrets, &message);
    }
}
