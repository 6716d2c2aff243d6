/* SPDX-License-Identifier: Apache-2.0 */
/* A result file is one line of JSON that describes it, then the profile's archive. */
#include "engine/sampler/results.h"

#include <stdlib.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_general.h>
#include <apr_lib.h>
#include <apr_strings.h>

#include "engine/base/file.h"
#include "engine/encoding/json.h"
#include "engine/profile/archive.h"

#define RESULT_VERSION 1
#define SUFFIX ".xprof"
#define MAX_REASON 512
#define MAX_DESCRIPTION 8192
#define EXPIRY_PERIOD_NS (10 * XP_NS_PER_SECOND)

typedef struct {
    const char *name;
    uint64_t size;
    apr_time_t modified;
} entry_t;

void xp_result_name(xp_result_ticket_t *ticket, const char *event, apr_time_t now)
{
    apr_time_exp_t utc;
    uint32_t salt = (uint32_t)now;

    apr_time_exp_gmt(&utc, now);
    apr_generate_random_bytes((unsigned char *)&salt, sizeof salt);
    apr_snprintf(ticket->name, sizeof ticket->name, "%04d%02d%02d-%02d%02d%02d-",
                 utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_mday, utc.tm_hour, utc.tm_min,
                 utc.tm_sec);

    char *at = ticket->name + strlen(ticket->name);
    for (int i = 0; i < 32 && event[i] != '\0'; i++) {
        *at++ = (char)(apr_isalnum(event[i]) ? apr_tolower(event[i]) : '_');
    }
    apr_snprintf(at, sizeof "-00000000", "-%08x", salt);
}

/* Names come from URLs and from the segment. This check keeps their paths inside results/. */
static bool is_name(const char *name)
{
    size_t length = strnlen(name, XP_RESULT_NAME_SIZE);

    return length > 0 && length < XP_RESULT_NAME_SIZE &&
           strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789_-") == length;
}

static const char *directory_of(const xp_settings_t *settings, apr_pool_t *pool)
{
    return apr_pstrcat(pool, settings->state_dir, "/results", NULL);
}

static const char *path_of(const xp_settings_t *settings, const char *name, apr_pool_t *pool)
{
    return apr_pstrcat(pool, directory_of(settings, pool), "/", name, SUFFIX, NULL);
}

static int newest_first(const void *first, const void *second)
{
    return strcmp(((const entry_t *)second)->name, ((const entry_t *)first)->name);
}

static apr_array_header_t *list_files(const xp_settings_t *settings, apr_pool_t *pool)
{
    const apr_int32_t wanted = APR_FINFO_NAME | APR_FINFO_TYPE | APR_FINFO_SIZE | APR_FINFO_MTIME;
    apr_array_header_t *entries = apr_array_make(pool, 16, sizeof(entry_t));
    apr_dir_t *directory;
    apr_finfo_t file;
    apr_status_t rv;

    if (apr_dir_open(&directory, directory_of(settings, pool), pool) != APR_SUCCESS) {
        return entries;
    }
    /* APR_INCOMPLETE is a file that was deleted meanwhile. */
    while ((rv = apr_dir_read(&file, wanted, directory)) == APR_SUCCESS || rv == APR_INCOMPLETE) {
        const char *dot = rv == APR_SUCCESS ? strchr(file.name, '.') : NULL;

        if (dot != NULL && strcmp(dot, SUFFIX) == 0 && file.filetype == APR_REG) {
            APR_ARRAY_PUSH(entries, entry_t) =
                (entry_t){apr_pstrndup(pool, file.name, (size_t)(dot - file.name)),
                          (uint64_t)file.size, file.mtime};
        }
    }
    apr_dir_close(directory);
    qsort(entries->elts, (size_t)entries->nelts, sizeof(entry_t), newest_first);
    return entries;
}

static void expire(const xp_settings_t *settings, apr_pool_t *scratch)
{
    const apr_array_header_t *entries = list_files(settings, scratch);
    uint64_t share = settings->retention_bytes / 100 * XP_RESULTS_SHARE_PERCENT;
    uint64_t used = 0;
    apr_time_t now = apr_time_now();

    for (int i = 0; i < entries->nelts; i++) {
        const entry_t *entry = &APR_ARRAY_IDX(entries, i, entry_t);
        bool too_old = now > entry->modified &&
                       (uint64_t)apr_time_sec(now - entry->modified) >= settings->retention_seconds;

        used += entry->size;
        if (too_old || i >= XP_RESULTS_MAX_COUNT || (i > 0 && used > share)) {
            apr_file_remove(path_of(settings, entry->name, scratch), scratch);
        }
    }
}

static void describe(xp_buffer_t *out, const xp_result_t *result)
{
    const xp_output_options_t *options = &result->ticket.options;
    json_t *line = json_pack(
        "{si so so sI sI sI sI sI s{ss sI sI sI sf sb sb sb}}", "version", RESULT_VERSION, "event",
        xp_json_text(result->event), "failure", xp_json_text(result->failure), "start",
        (json_int_t)result->start, "finished", (json_int_t)result->finished, "duration_ns",
        (json_int_t)result->duration_ns, "samples", (json_int_t)result->samples, "dropped",
        (json_int_t)result->dropped, "options", "output", xp_output_format(options->output)->name,
        "depth", (json_int_t)options->depth, "width", (json_int_t)options->width, "height",
        (json_int_t)options->height, "minwidth", options->minwidth, "reverse", options->reverse,
        "simple", options->simple, "total", options->total);
    char text[MAX_DESCRIPTION];
    size_t length = line != NULL ? json_dumpb(line, text, sizeof text, JSON_COMPACT) : 0;

    json_decref(line);
    out->failed |= length == 0 || length >= sizeof text;
    xp_buffer_append(out, text, length);
    xp_buffer_char(out, '\n');
}

static apr_status_t write_file(const xp_settings_t *settings, const char *name,
                               const xp_buffer_t *content, apr_pool_t *pool)
{
    const char *draft = apr_pstrcat(pool, directory_of(settings, pool), "/.draft", NULL);

    apr_dir_make(directory_of(settings, pool),
                 APR_FPROT_UREAD | APR_FPROT_UWRITE | APR_FPROT_UEXECUTE, pool);
    return xp_file_replace(path_of(settings, name, pool), draft, content->data, content->length,
                           pool);
}

static apr_status_t save(const xp_settings_t *settings, xp_result_t *result,
                         const xp_profile_t *profile, apr_pool_t *scratch)
{
    xp_buffer_t *content = xp_buffer_create(scratch);

    if (!is_name(result->ticket.name)) {
        return APR_EINVAL;
    }
    xp_output_options_repair(&result->ticket.options);
    result->finished = apr_time_now();
    describe(content, result);
    if (profile != NULL) {
        xp_profile_pack(content, profile, scratch);
    }
    apr_status_t rv =
        content->failed ? APR_ENOSPC : write_file(settings, result->ticket.name, content, scratch);
    expire(settings, scratch);
    return rv;
}

apr_status_t xp_result_save(const xp_settings_t *settings, const xp_result_ticket_t *ticket,
                            const xp_profile_t *profile, apr_pool_t *scratch)
{
    const xp_profile_info_t *info = xp_profile_info(profile);
    xp_result_t result = {
        .ticket = *ticket,
        .event = info->event,
        .start = info->start,
        .duration_ns = info->duration_ns,
        .samples = xp_profile_total(profile).samples,
        .dropped = info->dropped,
    };

    return save(settings, &result, profile, scratch);
}

apr_status_t xp_result_save_failure(const xp_settings_t *settings, const xp_result_ticket_t *ticket,
                                    const char *event, const char *reason, apr_pool_t *scratch)
{
    xp_result_t result = {
        .ticket = *ticket,
        .event = event,
        .failure = apr_pstrndup(scratch, reason, MAX_REASON),
        .start = apr_time_now(),
    };

    return save(settings, &result, NULL, scratch);
}

static uint64_t number_in(const json_t *object, const char *key)
{
    json_int_t number = json_integer_value(json_object_get(object, key));

    return number > 0 ? (uint64_t)number : 0;
}

static const char *text_in(const json_t *object, const char *key, apr_pool_t *pool)
{
    return apr_pstrdup(pool, json_string_value(json_object_get(object, key)));
}

static xp_output_options_t read_options(const json_t *object, apr_pool_t *pool)
{
    const char *name = text_in(object, "output", pool);
    xp_output_t output;
    xp_output_options_t options = {
        .output = name != NULL && xp_output_parse(&output, name) ? output : XP_OUTPUT_HTML,
        .depth = (uint32_t)number_in(object, "depth"),
        .width = (uint32_t)number_in(object, "width"),
        .height = (uint32_t)number_in(object, "height"),
        .minwidth = json_number_value(json_object_get(object, "minwidth")),
        .reverse = json_is_true(json_object_get(object, "reverse")),
        .simple = json_is_true(json_object_get(object, "simple")),
        .total = json_is_true(json_object_get(object, "total")),
    };

    xp_output_options_repair(&options);
    return options;
}

static apr_status_t read_description(xp_result_t *result, const char *text, size_t length,
                                     apr_pool_t *pool)
{
    json_t *line = json_loadb(text, length, 0, NULL);
    uint64_t version = number_in(line, "version");

    result->event = text_in(line, "event", pool);
    result->failure = text_in(line, "failure", pool);
    result->start = (apr_time_t)number_in(line, "start");
    result->finished = (apr_time_t)number_in(line, "finished");
    result->duration_ns = number_in(line, "duration_ns");
    result->samples = number_in(line, "samples");
    result->dropped = number_in(line, "dropped");
    result->ticket.options = read_options(json_object_get(line, "options"), pool);
    json_decref(line);
    if (version > RESULT_VERSION) {
        return APR_ENOTIMPL;
    }
    return version == RESULT_VERSION && result->event != NULL ? APR_SUCCESS : APR_EINVAL;
}

apr_status_t xp_result_load(xp_result_t *result, xp_profile_t **profile,
                            const xp_settings_t *settings, const char *name, apr_pool_t *pool)
{
    xp_file_content_t content = {"", 0, 0};

    if (!is_name(name)) {
        return APR_ENOENT;
    }
    *result = (xp_result_t){0};
    apr_cpystrn(result->ticket.name, name, sizeof result->ticket.name);
    apr_status_t rv = xp_file_read(&content, path_of(settings, name, pool),
                                   profile != NULL ? XP_BUFFER_MAX : MAX_DESCRIPTION, pool);
    result->file_size = content.file_size;
    if (rv != APR_SUCCESS) {
        return rv;
    }

    const char *text = content.data;
    const char *newline =
        memchr(text, '\n', content.length < MAX_DESCRIPTION ? content.length : MAX_DESCRIPTION);
    if (newline == NULL) {
        return APR_EINVAL;
    }
    size_t described = (size_t)(newline + 1 - text);
    rv = read_description(result, text, described, pool);
    if (rv != APR_SUCCESS || profile == NULL) {
        return rv;
    }
    *profile = NULL;
    return result->failure != NULL
               ? APR_SUCCESS
               : xp_profile_unpack(profile, newline + 1, content.length - described, pool);
}

apr_array_header_t *xp_result_list(const xp_settings_t *settings, apr_pool_t *pool)
{
    const apr_array_header_t *entries = list_files(settings, pool);
    apr_array_header_t *results = apr_array_make(pool, 16, sizeof(xp_result_t));
    xp_result_t result;

    for (int i = 0; i < entries->nelts && i < XP_RESULTS_MAX_COUNT; i++) {
        if (xp_result_load(&result, NULL, settings, APR_ARRAY_IDX(entries, i, entry_t).name,
                           pool) == APR_SUCCESS) {
            APR_ARRAY_PUSH(results, xp_result_t) = result;
        }
    }
    return results;
}

bool xp_result_last(xp_result_t *result, const xp_settings_t *settings, apr_pool_t *pool)
{
    const apr_array_header_t *entries = list_files(settings, pool);

    for (int i = 0; i < entries->nelts && i < XP_RESULTS_MAX_COUNT; i++) {
        if (xp_result_load(result, NULL, settings, APR_ARRAY_IDX(entries, i, entry_t).name, pool) ==
                APR_SUCCESS &&
            result->failure == NULL) {
            return true;
        }
    }
    return false;
}

typedef struct {
    const xp_settings_t *settings;
    uint64_t next_expiry_ns;
} service_t;

static apr_status_t start_service(void **state, const xp_collector_t *collector)
{
    *state = apr_pmemdup(collector->pool, &(service_t){collector->settings, 0}, sizeof(service_t));
    return APR_SUCCESS;
}

static void expire_when_due(void *state, apr_pool_t *scratch)
{
    service_t *service = state;

    if (xp_clock_now() >= service->next_expiry_ns) {
        service->next_expiry_ns = xp_clock_now() + EXPIRY_PERIOD_NS;
        expire(service->settings, scratch);
    }
}

const xp_service_t xp_results_service = {
    .name = "results",
    .start = start_service,
    .work = expire_when_due,
};
