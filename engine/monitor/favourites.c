/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/favourites.h"

#include <stdlib.h>
#include <string.h>

#include <apr_file_io.h>
#include <apr_strings.h>

#include "engine/monitor/query.h"

#define FILE_NAME "favourites.json"
#define FORMAT_VERSION 1
#define FILE_SIZE_MAX (4 * XP_MIB)
#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

static const char *path_in(const char *state_dir, apr_pool_t *pool)
{
    return apr_pstrcat(pool, state_dir, "/" FILE_NAME, NULL);
}

static apr_status_t read_file(xp_bytes_t *bytes, const char *path, apr_pool_t *pool)
{
    apr_file_t *file;
    apr_finfo_t info;
    char *data;
    apr_status_t rv = apr_file_open(&file, path, APR_FOPEN_READ | APR_FOPEN_NONBLOCK, 0, pool);

    if (rv != APR_SUCCESS) {
        return rv;
    }
    rv = apr_file_info_get(&info, APR_FINFO_SIZE, file);
    if (rv == APR_SUCCESS && info.size > (apr_off_t)FILE_SIZE_MAX) {
        rv = APR_FROM_OS_ERROR(EFBIG);
    }
    if (rv == APR_SUCCESS) {
        *bytes = (xp_bytes_t){data = apr_pcalloc(pool, (size_t)info.size + 1), (size_t)info.size};
        rv = info.size > 0 ? apr_file_read_full(file, data, bytes->length, NULL) : APR_SUCCESS;
    }
    apr_file_close(file);
    return rv;
}

/* @return whether the query is there; `position` is where it is, or belongs */
static bool locate(size_t *position, const json_t *queries, const char *query)
{
    size_t end = json_array_size(queries);

    for (*position = 0; *position < end;) {
        size_t middle = *position + (end - *position) / 2;
        int order = strcmp(json_string_value(json_array_get(queries, middle)), query);

        if (order == 0) {
            *position = middle;
            return true;
        }
        if (order < 0) {
            *position = middle + 1;
        } else {
            end = middle;
        }
    }
    return false;
}

/* The file may have been edited by hand. */
static json_t *sorted_queries(const json_t *document)
{
    const json_t *listed = json_object_get(document, "queries");
    json_t *queries;

    if (json_integer_value(json_object_get(document, "version")) != FORMAT_VERSION ||
        !json_is_array(listed)) {
        return NULL;
    }
    queries = json_array();
    for (size_t i = 0, position; i < json_array_size(listed); i++) {
        json_t *query = json_array_get(listed, i);

        if (!json_is_string(query)) {
            json_decref(queries);
            return NULL;
        }
        if (!locate(&position, queries, json_string_value(query))) {
            json_array_insert(queries, position, query);
        }
    }
    return queries;
}

json_t *xp_favourites_load(xp_problem_t *problem, const char *state_dir, apr_pool_t *pool)
{
    xp_bytes_t bytes;
    apr_status_t rv = read_file(&bytes, path_in(state_dir, pool), pool);
    json_error_t syntax;
    json_t *document;
    json_t *queries;
    size_t skipped;

    if (APR_STATUS_IS_ENOENT(rv)) {
        return json_array();
    }
    if (rv != APR_SUCCESS) {
        xp_problem_set(problem, 0, "%s",
                       apr_psprintf(pool, "Cannot read " FILE_NAME " in XProfStateDir: %pm.", &rv));
        return NULL;
    }
    skipped = strncmp(bytes.data, BYTE_ORDER_MARK, 3) == 0 ? 3 : 0;
    document = json_loadb((const char *)bytes.data + skipped, bytes.length - skipped, 0, &syntax);
    queries = sorted_queries(document);
    if (queries == NULL) {
        xp_problem_set(problem, 0, "Mend or remove " FILE_NAME " in XProfStateDir: %s.",
                       document == NULL
                           ? apr_psprintf(pool, "line %d: %s", syntax.line, syntax.text)
                           : "expected {\"version\": 1, \"queries\": [\"...\"]}");
    }
    json_decref(document);
    return queries;
}

static const char *dump(const json_t *value, apr_pool_t *pool)
{
    size_t length = json_dumpb(value, NULL, 0, JSON_INDENT(2));
    char *text = apr_pcalloc(pool, length + 2);

    json_dumpb(value, text, length, JSON_INDENT(2));
    text[length] = '\n';
    return text;
}

/* Through a second file, so that a reader or a crash meets the old list or the new one. */
static apr_status_t save(json_t *queries, const char *state_dir, apr_pool_t *pool)
{
    json_t *document = json_pack("{si sO}", "version", FORMAT_VERSION, "queries", queries);
    const char *text = dump(document, pool);
    const char *path = path_in(state_dir, pool);
    const char *draft = apr_pstrcat(pool, path, ".new", NULL);
    apr_file_t *file;
    apr_status_t rv;

    json_decref(document);
    apr_file_remove(draft, pool);
    rv = apr_file_open(&file, draft, APR_FOPEN_WRITE | APR_FOPEN_CREATE | APR_FOPEN_EXCL,
                       APR_FPROT_UREAD | APR_FPROT_UWRITE, pool);
    if (rv != APR_SUCCESS) {
        return rv;
    }
    rv = apr_file_write_full(file, text, strlen(text), NULL);
    if (rv == APR_SUCCESS) {
        rv = apr_file_sync(file);
    }
    apr_file_close(file);
    return rv == APR_SUCCESS ? apr_file_rename(draft, path, pool) : rv;
}

static apr_status_t answer(xp_bytes_t *reply, apr_status_t status, const char *text,
                           apr_pool_t *pool)
{
    *reply = (xp_bytes_t){apr_pstrdup(pool, text), strlen(text)};
    return status;
}

static apr_status_t change(xp_bytes_t *reply, json_t *queries, const char *query, bool adding,
                           const char *state_dir, apr_pool_t *pool)
{
    size_t position;
    apr_status_t rv;

    if (locate(&position, queries, query) == adding) {
        return answer(reply, APR_SUCCESS, dump(queries, pool), pool);
    }
    if (!adding) {
        json_array_remove(queries, position);
    } else if (json_array_size(queries) < XP_FAVOURITES_MAX) {
        json_array_insert_new(queries, position, json_string(query));
    } else {
        return answer(reply, APR_ENOSPC,
                      "There are " APR_STRINGIFY(XP_FAVOURITES_MAX) " favourites, the most "
                                                                    "allowed. Remove one first.",
                      pool);
    }
    rv = save(queries, state_dir, pool);
    if (rv != APR_SUCCESS) {
        return answer(reply, APR_EGENERAL,
                      apr_psprintf(pool, "Cannot write " FILE_NAME " in XProfStateDir: %pm.", &rv),
                      pool);
    }
    return answer(reply, APR_SUCCESS, dump(queries, pool), pool);
}

static apr_status_t update(xp_bytes_t *reply, const char *state_dir, const char *query, bool adding,
                           apr_pool_t *pool)
{
    xp_problem_t problem;
    json_t *queries = xp_favourites_load(&problem, state_dir, pool);
    apr_status_t rv;

    if (queries == NULL) {
        return answer(reply, APR_EGENERAL, problem.message, pool);
    }
    rv = change(reply, queries, query, adding, state_dir, pool);
    json_decref(queries);
    return rv;
}

static apr_status_t run_add(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    xp_problem_t problem;
    xp_query_t query;

    if (!xp_query_parse(&query, &problem, request.data)) {
        return answer(reply, APR_EINVAL, problem.message, pool);
    }
    return update(reply, state, query.text, true, pool);
}

static apr_status_t run_remove(xp_bytes_t *reply, void *state, xp_bytes_t request, apr_pool_t *pool)
{
    return update(reply, state, request.data, false, pool);
}

static apr_status_t start(void **state, const xp_collector_t *collector)
{
    *state = apr_pstrdup(collector->pool, collector->settings->state_dir);
    return APR_SUCCESS;
}

static const xp_command_t commands[] = {
    {XP_FAVOURITES_ADD, run_add},
    {XP_FAVOURITES_REMOVE, run_remove},
    {NULL, NULL},
};

const xp_service_t xp_favourites_service = {
    .name = "favourites", .start = start, .commands = commands};
