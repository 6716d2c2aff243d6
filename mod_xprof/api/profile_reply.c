/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/profile_reply.h"

#include <apr_cstr.h>
#include <apr_lib.h>
#include <apr_strings.h>

#include "engine/base/number.h"
#include "mod_xprof/assets.h"

const char *xp_api_count(uint64_t *count, const xp_api_request_t *request, const char *name,
                         uint64_t least, uint64_t most)
{
    const char *text = xp_api_param(request, name);
    apr_uint64_t number;

    if (text == NULL || *text == '\0') {
        return NULL;
    }
    if (!apr_isdigit(*text) || apr_cstr_strtoui64(&number, text, least, most, 10) != APR_SUCCESS) {
        return apr_psprintf(request->pool,
                            "%s must be a whole number from %" APR_UINT64_T_FMT
                            " to %" APR_UINT64_T_FMT ".",
                            name, least, most);
    }
    *count = number;
    return NULL;
}

static const char *read_size(uint32_t *size, const xp_api_request_t *request, const char *name,
                             uint32_t least, uint32_t most)
{
    uint64_t number = *size;
    const char *message = xp_api_count(&number, request, name, least, most);

    *size = (uint32_t)number;
    return message;
}

static const char *read_output(xp_output_options_t *options, const xp_api_request_t *request)
{
    const char *name = xp_api_param(request, "output");
    const char *message = "Unknown output. Choose one of: ";
    xp_output_t output;

    if (name == NULL || *name == '\0') {
        return NULL;
    }
    if (xp_output_parse(&output, name)) {
        options->output = output;
        return NULL;
    }
    for (output = 0; output < XP_OUTPUT_COUNT; output++) {
        message = apr_pstrcat(request->pool, message, xp_output_format(output)->name,
                              output + 1 < XP_OUTPUT_COUNT ? ", " : ".", NULL);
    }
    return message;
}

static const char *read_minwidth(xp_output_options_t *options, const xp_api_request_t *request)
{
    const char *text = xp_api_param(request, "minwidth");
    double pixels;

    if (text == NULL || *text == '\0') {
        return NULL;
    }
    if (!xp_number_parse(&pixels, text, XP_NUMBER_SIGN) || pixels < 0 ||
        pixels > XP_OUTPUT_MAX_WIDTH) {
        return apr_psprintf(request->pool, "minwidth must be a number of pixels from 0 to %u.",
                            XP_OUTPUT_MAX_WIDTH);
    }
    options->minwidth = pixels;
    return NULL;
}

static void read_flag(uint8_t *flag, const xp_api_request_t *request, const char *name)
{
    if (xp_api_param(request, name) != NULL) {
        *flag = xp_api_flag(request, name);
    }
}

const char *xp_api_output_options(xp_output_options_t *options, xp_api_request_t *request)
{
    const char *messages[] = {
        read_output(options, request),
        read_size(&options->depth, request, "jstackdepth", 1, INT32_MAX),
        read_size(&options->width, request, "width", 1, XP_OUTPUT_MAX_WIDTH),
        read_size(&options->height, request, "height", XP_OUTPUT_MIN_HEIGHT, XP_OUTPUT_MAX_HEIGHT),
        read_minwidth(options, request),
    };

    read_flag(&options->reverse, request, "reverse");
    read_flag(&options->simple, request, "simple");
    read_flag(&options->total, request, "total");
    for (size_t i = 0; i < sizeof messages / sizeof *messages; i++) {
        if (messages[i] != NULL) {
            return messages[i];
        }
    }
    return NULL;
}

static void set_headers(xp_api_request_t *request, xp_output_t output, const char *name)
{
    bool is_binary = output == XP_OUTPUT_JFR || output == XP_OUTPUT_PPROF;
    request_rec *r = request->r;

    apr_table_setn(
        r->headers_out, "Content-Disposition",
        apr_psprintf(request->pool, "%s; filename=\"%s.%s\"",
                     is_binary || xp_api_flag(request, "download") ? "attachment" : "inline", name,
                     xp_output_format(output)->extension));
    if (output == XP_OUTPUT_HTML || output == XP_OUTPUT_TREE) {
        apr_table_setn(
            r->headers_out, "Content-Security-Policy",
            apr_pstrcat(request->pool, xp_flame_page.policy, "; frame-ancestors 'self'", NULL));
    }
}

int xp_reply_profile_as(xp_api_request_t *request, const xp_profile_t *profile,
                        const xp_output_options_t *options, const char *name)
{
    const xp_output_format_t *format = xp_output_format(options->output);
    xp_buffer_t *body = xp_buffer_create(request->pool);

    if (xp_output_write(body, profile, options, &xp_flame_page, request->pool) != APR_SUCCESS) {
        return xp_reply_error(request, HTTP_UNPROCESSABLE_ENTITY,
                              "As %s this profile would take more than %d MiB. Ask for "
                              "output=pprof or output=flat, or for a smaller jstackdepth.",
                              format->name, (int)(XP_BUFFER_MAX >> 20));
    }
    set_headers(request, options->output, name);
    return xp_reply_bytes(request, HTTP_OK, format->content_type,
                          body->length > 0 ? body->data : "", body->length);
}

int xp_reply_profile(xp_api_request_t *request, const xp_profile_t *profile, const char *name)
{
    xp_output_options_t options = {.output = XP_OUTPUT_HTML};
    const char *message = xp_api_output_options(&options, request);

    if (message != NULL) {
        return xp_reply_error(request, HTTP_BAD_REQUEST, "%s", message);
    }
    return xp_reply_profile_as(request, profile, &options, name);
}
