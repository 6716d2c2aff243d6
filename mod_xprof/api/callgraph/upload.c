/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/callgraph/routes.h"

#include <apr_strings.h>

#include "mod_xprof/api/callgraph/params.h"

#include "engine/callgraph/import/multipart.h"
#include "engine/callgraph/name.h"
#include "engine/callgraph/import/reader.h"
#include "engine/services/callgraphs.h"

#define MAX_REQUEST_BYTES (XP_READ_MAX_REQUEST_MIB * XP_MIB)
#define MAX_PROFILE_BYTES (XP_READ_MAX_PROFILE_MIB * XP_MIB)
#define MAX_SAMPLE_TEXT 64
#define STORE_TIMEOUT apr_time_from_sec(120)

typedef struct {
    xp_api_request_t *request;
    xp_batch_t *batch;
    xp_xhprof_reader_t *reader;
    xp_multipart_t *form;
    const char *sample;
    xp_refusal_t refusal; /* Its message is NULL until a file is refused. */
    xp_problem_t problem; /* Of the form. */
    bool has_failed;
} upload_t;

/** Both the aggregator's shape and ours. */
static json_t *import_error(int status, const char *message)
{
    json_t *error = xp_aggregator_error(status, message);

    json_object_set(error, "message", json_object_get(error, "error"));
    return error;
}

static bool reply_refusal(const upload_t *upload)
{
    const xp_refusal_t *refusal = &upload->refusal;
    xp_api_request_t *request = upload->request;
    int status = refusal->is_too_large ? HTTP_REQUEST_ENTITY_TOO_LARGE : HTTP_BAD_REQUEST;
    json_t *error = request->shape_error(
        status, apr_pstrcat(request->pool, refusal->message, ". Nothing was stored.", NULL));

    json_object_set_new(error, "context",
                        json_pack("{so sI}", "file", xp_json_text(refusal->file), "offset",
                                  (json_int_t)refusal->offset));
    xp_reply_json(request, status, error);
    return false;
}

static bool reply_problem(const upload_t *upload, int status)
{
    xp_reply_error(upload->request, status, "%s Nothing was stored.", upload->problem.message);
    return false;
}

static bool read_whole_body(upload_t *upload, size_t limit)
{
    xp_bytes_t body;
    int status = xp_api_read_body(&body, &upload->problem, upload->request, limit);

    if (status != OK) {
        return reply_problem(upload, status);
    }
    return xp_xhprof_reader_read(&upload->refusal, upload->reader, NULL, body) ||
           reply_refusal(upload);
}

/** "profile", "profiles", or "profiles[]" as PHP clients write it. */
static bool is_file_field(const char *name)
{
    size_t length = strcspn(name, "[");

    return length >= strlen("profile") && strncmp(name, "profiles", length) == 0;
}

static bool read_part(void *context, const xp_form_part_t *part)
{
    upload_t *upload = context;
    const char *filename = part->filename;

    if (strcmp(part->name, "sample") == 0) {
        size_t length = part->content.length;

        upload->sample =
            xp_name_shorten(part->content.data, length, MAX_SAMPLE_TEXT, upload->request->pool);
        return true;
    }
    /* A browser sends an empty part for a file input that was left empty. */
    bool is_blank = filename && !*filename && part->content.length == 0;
    if (is_blank || (!filename && !is_file_field(part->name))) {
        return true;
    }
    return xp_xhprof_reader_read(&upload->refusal, upload->reader,
                                 filename && *filename ? filename : part->name, part->content);
}

/** After a failure the rest is still received: a browser that is cut off shows no reply. */
static apr_status_t feed_form(void *context, xp_bytes_t bytes)
{
    upload_t *upload = context;

    upload->has_failed =
        upload->has_failed || !xp_multipart_feed(&upload->problem, upload->form, bytes);
    return APR_SUCCESS;
}

static bool read_form(upload_t *upload, const char *content_type)
{
    xp_api_request_t *request = upload->request;

    upload->form = xp_multipart_make(&upload->problem, content_type, MAX_REQUEST_BYTES, read_part,
                                     upload, request->pool);
    if (!upload->form) {
        return reply_problem(upload, HTTP_BAD_REQUEST);
    }
    int status =
        xp_api_stream_body(&upload->problem, request, MAX_REQUEST_BYTES, feed_form, upload);
    if (status != OK) {
        return reply_problem(upload, status);
    }
    if (upload->refusal.message) {
        return reply_refusal(upload);
    }
    if (upload->has_failed || !xp_multipart_finish(&upload->problem, upload->form)) {
        return reply_problem(upload, HTTP_BAD_REQUEST);
    }
    if (xp_batch_count(upload->batch) == 0) {
        xp_problem_set(&upload->problem, 0,
                       "The form has no file in a field called \"profile\" or \"profiles\".");
        return reply_problem(upload, HTTP_BAD_REQUEST);
    }
    return true;
}

static void reply_not_stored(xp_api_request_t *request, apr_status_t rv)
{
    if (rv == XP_CALLGRAPHS_FULL) {
        xp_reply_error(request, HTTP_REQUEST_ENTITY_TOO_LARGE,
                       "These profiles need more room than XProfRetention gives to call graphs. "
                       "Nothing was stored.");
    } else if (rv == XP_GRAPH_TOO_LARGE) {
        xp_reply_error(request, HTTP_REQUEST_ENTITY_TOO_LARGE,
                       "These profiles are too large to store at once. Nothing was stored.");
    } else if (APR_STATUS_IS_ENOSPC(rv)) {
        xp_reply_error(request, HTTP_INSUFFICIENT_STORAGE,
                       "The disk that holds XProfStateDir is full. Nothing was stored.");
    } else {
        xp_reply_failure(request, rv, "storing call graphs");
    }
}

static bool store(int *stored, upload_t *upload)
{
    xp_api_request_t *request = upload->request;
    int64_t sample = 1;
    xp_bytes_t reply = {"", 0};

    if (!xp_parse_count(&sample, request, "sample", upload->sample, INT64_MAX)) {
        return false;
    }
    apr_status_t rv =
        sample > 1 ? xp_batch_scale(&upload->batch, sample, request->pool) : APR_SUCCESS;
    if (rv == APR_SUCCESS) {
        rv = xp_collector_call(&reply, XP_CALLGRAPH_ADD, xp_batch_bytes(upload->batch),
                               STORE_TIMEOUT, request->pool);
    }
    if (rv != APR_SUCCESS || reply.length != sizeof *stored) {
        reply_not_stored(request, rv != APR_SUCCESS ? rv : APR_EGENERAL);
        return false;
    }
    memcpy(stored, reply.data, sizeof *stored);
    apr_table_setn(request->r->headers_out, "XProf-Stored", apr_itoa(request->pool, *stored));
    apr_table_setn(request->r->headers_out, "XProf-Duplicates",
                   apr_itoa(request->pool, xp_batch_count(upload->batch) - *stored));
    if (xp_batch_count(upload->batch) > 0) {
        apr_table_setn(request->r->headers_out, "XProf-Id",
                       ap_escape_path_segment(request->pool, xp_batch_first_id(upload->batch)));
    }
    return true;
}

/** @param stored how many profiles were new */
static bool receive(int *stored, xp_api_request_t *request, bool needs_id)
{
    const char *content_type = apr_table_get(request->r->headers_in, "Content-Type");
    xp_read_options_t options = {.now = apr_time_sec(request->r->request_time),
                                 .needs_id = needs_id};
    upload_t upload = {.request = request,
                       .batch = xp_batch_make(request->pool),
                       .sample = xp_api_param(request, "sample")};

    if (!xp_param_labels(&options.labels, request)) {
        return false;
    }
    upload.reader = xp_xhprof_reader_make(upload.batch, &options, request->pool);
    bool is_read = xp_multipart_is_type(content_type)
                       ? read_form(&upload, content_type)
                       : read_whole_body(&upload, needs_id ? MAX_PROFILE_BYTES : MAX_REQUEST_BYTES);
    return is_read && store(stored, &upload);
}

static int accept_unless_known(xp_api_request_t *request, bool needs_id, const char *known)
{
    int stored;

    request->shape_error = xp_aggregator_error;
    if (!receive(&stored, request, needs_id)) {
        return OK;
    }
    return stored > 0 ? xp_reply_empty(request, HTTP_ACCEPTED)
                      : xp_reply_error(request, HTTP_CONFLICT, "%s", known);
}

int xp_api_profile_collect(xp_api_request_t *request)
{
    return accept_unless_known(request, true, "A profile with this id is already stored.");
}

int xp_api_profile_upload(xp_api_request_t *request)
{
    return accept_unless_known(request, false, "Every profile in this upload is already stored.");
}

/** A duplicate is no error here: these clients throw on one, inside the site's own request. */
int xp_api_profile_import(xp_api_request_t *request)
{
    int stored;

    request->shape_error = import_error;
    return receive(&stored, request, false)
               ? xp_reply_json(request, HTTP_OK, json_pack("{sb}", "ok", 1))
               : OK;
}
