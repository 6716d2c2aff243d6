/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/request_value.h"

#include <string.h>

#include "engine/monitor/render.h"
#include "engine/monitor/request_fields.h"
#include "mod_xprof/tracing.h"

/* The request is the handle of both compound values: itself (an object), its headers (an array). */

static const xp_secrets_t *secrets_of(const request_rec *r)
{
    /* Secrets that have no rules treat every name as secret. */
    static const xp_secrets_t without_rules;
    const xp_secrets_t *secrets = xp_request_secrets((request_rec *)r);

    return secrets != NULL ? secrets : &without_rules;
}

static xp_value_t string_or_null(const char *string)
{
    return string != NULL ? xp_value_string(string, strlen(string))
                          : xp_value_of_type(XP_VALUE_NULL);
}

static xp_value_t request_argument(const xp_invocation_t *call, unsigned position)
{
    return position == 0 ? (xp_value_t){.type = XP_VALUE_OBJECT, .handle = call->subject}
                         : xp_value_of_type(XP_VALUE_MISSING);
}

static xp_value_t request_result(const xp_invocation_t *call)
{
    return call->result;
}

static xp_value_t request_header(const xp_value_t *headers, const xp_value_t *key)
{
    const request_rec *r = headers->handle;
    char name[128];
    const char *value;

    if (key->type != XP_VALUE_STRING || key->string.length >= sizeof name) {
        return xp_value_of_type(XP_VALUE_MISSING);
    }
    memcpy(name, key->string.bytes, key->string.length);
    name[key->string.length] = '\0';
    value = apr_table_get(r->headers_in, name);
    if (value == NULL) {
        return xp_value_of_type(XP_VALUE_MISSING);
    }
    if (ap_cstr_casecmp(name, "Cookie") == 0 ||
        xp_redact_is_secret_name(secrets_of(r)->rules, name, strlen(name))) {
        return xp_value_of_type(XP_VALUE_SECRET);
    }
    return string_or_null(value);
}

static xp_value_t request_field(const xp_value_t *request, const xp_value_t *name)
{
    const request_rec *r = request->handle;

    switch (xp_request_field_find(name->string.bytes, name->string.length)) {
    case XP_REQUEST_METHOD:
        return string_or_null(r->method);
    case XP_REQUEST_URI:
        return string_or_null(r->uri);
    case XP_REQUEST_ARGS:
        return string_or_null(r->args);
    case XP_REQUEST_UNPARSED_URI:
        return string_or_null(r->unparsed_uri);
    case XP_REQUEST_HOSTNAME:
        return string_or_null(r->hostname);
    case XP_REQUEST_PROTOCOL:
        return string_or_null(r->protocol);
    case XP_REQUEST_FILENAME:
        return string_or_null(r->filename);
    case XP_REQUEST_PATH_INFO:
        return string_or_null(r->path_info);
    case XP_REQUEST_HANDLER:
        return string_or_null(r->handler);
    case XP_REQUEST_CONTENT_TYPE:
        return string_or_null(r->content_type);
    case XP_REQUEST_USER:
        return string_or_null(r->user);
    case XP_REQUEST_USERAGENT_IP:
        return string_or_null(r->useragent_ip);
    case XP_REQUEST_STATUS:
        return xp_value_integer(r->status);
    case XP_REQUEST_HEADERS_IN:
        return (xp_value_t){.type = XP_VALUE_ARRAY, .handle = r};
    default:
        return xp_value_of_type(XP_VALUE_MISSING);
    }
}

static int64_t request_header_count(const xp_value_t *headers)
{
    const request_rec *r = headers->handle;

    return apr_table_elts(r->headers_in)->nelts;
}

static const char *request_class_name(const xp_value_t *request)
{
    (void)request;
    return "request";
}

static const xp_secrets_t *request_secrets(const xp_invocation_t *call, bool thoroughly)
{
    (void)thoroughly;
    return secrets_of(call->subject);
}

static void render_headers(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *headers)
{
    const request_rec *r = headers->handle;
    const apr_array_header_t *entries = apr_table_elts(r->headers_in);
    xp_text_t *item;
    xp_list_t list;

    xp_list_open(&list, text, (size_t)entries->nelts);
    for (int i = 0; (item = xp_list_next(&list)) != NULL; i++) {
        xp_value_t name = string_or_null(APR_ARRAY_IDX(entries, i, apr_table_entry_t).key);
        xp_value_t value = request_header(headers, &name);

        xp_render_scalar(item, secrets, &name, SIZE_MAX);
        xp_text_add(item, " => ");
        xp_render_scalar(item, secrets, &value, SIZE_MAX);
    }
    xp_list_close(&list);
}

static void request_render(xp_text_t *text, const xp_secrets_t *secrets, const xp_value_t *value)
{
    const request_rec *r = value->handle;
    xp_value_t method = string_or_null(r->method != NULL ? r->method : "-");
    xp_value_t url = string_or_null(r->unparsed_uri != NULL ? r->unparsed_uri : "-");

    if (value->type == XP_VALUE_ARRAY) {
        render_headers(text, secrets, value);
        return;
    }
    xp_render_bare(text, secrets, &method);
    xp_text_add(text, " ");
    xp_render_bare(text, secrets, &url);
}

static void request_render_arguments(xp_text_t *text, const xp_invocation_t *call)
{
    xp_value_t request = request_argument(call, 0);
    xp_text_t *item;
    xp_list_t list;

    xp_list_open(&list, text, 1);
    item = xp_list_next(&list);
    if (item != NULL) {
        request_render(item, secrets_of(call->subject), &request);
    }
    xp_list_close(&list);
}

static void request_render_outcome(xp_text_t *text, const xp_invocation_t *call)
{
    switch (call->result.integer) {
    case OK:
        xp_text_add(text, "OK");
        break;
    case DECLINED:
        xp_text_add(text, "DECLINED");
        break;
    case DONE:
        xp_text_add(text, "DONE");
        break;
    case SUSPENDED:
        xp_text_add(text, "SUSPENDED");
        break;
    default:
        xp_text_printf(text, "%d", (int)call->result.integer);
        break;
    }
}

static const xp_value_ops_t request_ops = {
    .argument = request_argument,
    .result = request_result,
    .element = request_header,
    .field = request_field,
    .count = request_header_count,
    .class_name = request_class_name,
    .secrets = request_secrets,
    .render = request_render,
    .render_arguments = request_render_arguments,
    .render_outcome = request_render_outcome,
};

void xp_request_invocation_enter(xp_invocation_t *call, const request_rec *r)
{
    *call = (xp_invocation_t){.ops = &request_ops, .subject = r, .argument_count = 1};
}

void xp_request_invocation_leave(xp_invocation_t *call, const request_rec *r, int status)
{
    xp_request_invocation_enter(call, r);
    call->result = xp_value_integer(status);
}
