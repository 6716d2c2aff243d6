/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/callgraph/import/multipart.h"

#include <string.h>

#include <apr_cstr.h>
#include <apr_strings.h>

#include "engine/base/buffer.h"

#define MAX_BOUNDARY 200
#define MAX_HEADERS 16384
#define MAX_PADDING 64
#define LINE_END "\r\n"

struct xp_multipart_t {
    const char *delimiter; /* A line end, "--" and the boundary. */
    size_t delimiter_length;
    xp_buffer_t *pending;
    size_t part;     /* Where the current part starts in `pending`: at its delimiter's line end. */
    size_t searched; /* No delimiter starts before this. */
    size_t dropped;  /* Bytes of the body that came before `pending`. */
    enum {
        PREAMBLE,
        PARTS,
        EPILOGUE
    } stage;
    xp_form_consumer_t *consume;
    void *context;
    apr_pool_t *scratch;
};

static bool starts_with(const char *text, const char *prefix)
{
    return apr_cstr_casecmpn(text, prefix, strlen(prefix)) == 0;
}

/** Take a token or a quoted string. Old browsers send paths, so only \" and \\ are escapes. */
static const char *take_value(const char **cursor, apr_pool_t *pool)
{
    const char *at = *cursor + strspn(*cursor, " \t");

    if (*at != '"') {
        *cursor = at + strcspn(at, "; \t");
        return apr_pstrmemdup(pool, at, (size_t)(*cursor - at));
    }
    const char *end = ++at;
    while (*end && *end != '"') {
        end += end[0] == '\\' && (end[1] == '"' || end[1] == '\\') ? 2 : 1;
    }
    char *value = apr_pcalloc(pool, (size_t)(end - at) + 1);
    for (char *out = value; at < end; at++) {
        at += at[0] == '\\' && (at[1] == '"' || at[1] == '\\');
        *out++ = *at;
    }
    *cursor = end;
    return value;
}

/** A parameter of a header such as `form-data; name="a"`, or NULL. */
static const char *find_parameter(const char *header, const char *wanted, apr_pool_t *pool)
{
    for (const char *at = header; (at = strchr(at, ';'));) {
        const char *name = at + 1 + strspn(at + 1, " \t");
        size_t length = strcspn(name, "=; \t");

        at = name + length + strspn(name + length, " \t");
        if (*at == '=') {
            at++;
            const char *value = take_value(&at, pool);
            if (length == strlen(wanted) && starts_with(name, wanted)) {
                return value;
            }
        }
    }
    return NULL;
}

bool xp_multipart_is_type(const char *content_type)
{
    return content_type && starts_with(content_type, "multipart/form-data");
}

xp_multipart_t *xp_multipart_make(xp_problem_t *problem, const char *content_type, size_t limit,
                                  xp_form_consumer_t *consume, void *context, apr_pool_t *pool)
{
    const char *boundary = find_parameter(content_type, "boundary", pool);

    if (!boundary || !*boundary || strlen(boundary) > MAX_BOUNDARY) {
        xp_problem_set(problem, 0, "The Content-Type needs a boundary of 1 to %d bytes.",
                       MAX_BOUNDARY);
        return NULL;
    }
    xp_multipart_t *form = apr_pcalloc(pool, sizeof *form);
    form->delimiter = apr_pstrcat(pool, LINE_END "--", boundary, NULL);
    form->delimiter_length = strlen(form->delimiter);
    form->consume = consume;
    form->context = context;
    apr_pool_create(&form->scratch, pool);

    /* With a line end in front, the first delimiter is like the others. */
    form->pending = xp_buffer_create(pool);
    form->pending->limit = limit + MAX_HEADERS;
    xp_buffer_text(form->pending, LINE_END);
    return form;
}

static size_t body_offset(const xp_multipart_t *form, size_t position)
{
    return form->dropped + position - strlen(LINE_END);
}

/** Read the headers of the current part, which ends at `end`. @return false if they are amiss */
static bool parse_part(xp_form_part_t *part, const xp_multipart_t *form, size_t end)
{
    const char *start = form->pending->data + form->part;
    size_t length = end - form->part;
    const char *blank = memmem(start, length < MAX_HEADERS ? length : MAX_HEADERS,
                               LINE_END LINE_END, strlen(LINE_END LINE_END));
    char *rest = NULL;

    *part = (xp_form_part_t){.content = {"", 0}};
    if (blank) {
        part->content.data = blank + strlen(LINE_END LINE_END);
        part->content.length = (size_t)(start + length - (const char *)part->content.data);
    } else if (length > MAX_HEADERS || length < strlen(LINE_END) || start[length - 1] != '\n') {
        return false;
    }
    char *headers = apr_pstrmemdup(form->scratch, start, blank ? (size_t)(blank - start) : length);
    for (const char *line = apr_strtok(headers, LINE_END, &rest); line;
         line = apr_strtok(NULL, LINE_END, &rest)) {
        if (starts_with(line, "Content-Disposition:")) {
            part->name = find_parameter(line, "name", form->scratch);
            part->filename = find_parameter(line, "filename", form->scratch);
        }
    }
    return part->name != NULL;
}

static bool deliver(xp_problem_t *problem, xp_multipart_t *form, size_t end)
{
    xp_form_part_t part;

    apr_pool_clear(form->scratch);
    if (!parse_part(&part, form, end)) {
        return xp_problem_set(problem, 0,
                              "The form's part at offset %zu has no Content-Disposition header "
                              "with a name.",
                              body_offset(form, form->part));
    }
    return form->consume(form->context, &part);
}

typedef enum {
    UNDECIDED,
    NO_DELIMITER,
    NEXT_PART,
    LAST_PART,
} verdict_t;

/** Decide from what follows a boundary whether it starts a part or ends the form. Skips padding. */
static verdict_t judge(size_t *position, const xp_buffer_t *pending)
{
    const char *data = pending->data;
    size_t at = *position;

    while (at < pending->length && at - *position < MAX_PADDING &&
           (data[at] == ' ' || data[at] == '\t')) {
        at++;
    }
    if (pending->length - at < 2) {
        return UNDECIDED;
    }
    *position = at;
    return memcmp(data + at, "--", 2) == 0       ? LAST_PART
           : memcmp(data + at, LINE_END, 2) == 0 ? NEXT_PART
                                                 : NO_DELIMITER;
}

static bool deliver_complete_parts(xp_problem_t *problem, xp_multipart_t *form)
{
    const xp_buffer_t *pending = form->pending;

    while (form->stage != EPILOGUE && pending->length - form->searched >= form->delimiter_length) {
        const char *found = memmem(pending->data + form->searched, pending->length - form->searched,
                                   form->delimiter, form->delimiter_length);
        if (!found) {
            form->searched = pending->length - form->delimiter_length + 1;
            break;
        }
        size_t start = (size_t)(found - pending->data);
        size_t after = start + form->delimiter_length;
        verdict_t verdict = judge(&after, pending);

        form->searched = verdict == UNDECIDED ? start : after;
        if (verdict == UNDECIDED) {
            break;
        }
        if (verdict != NO_DELIMITER) {
            if (form->stage == PARTS && !deliver(problem, form, start)) {
                return false;
            }
            form->part = after;
            form->stage = verdict == LAST_PART ? EPILOGUE : PARTS;
        }
    }
    return true;
}

bool xp_multipart_feed(xp_problem_t *problem, xp_multipart_t *form, xp_bytes_t bytes)
{
    xp_buffer_t *pending = form->pending;

    if (form->stage == EPILOGUE) {
        return true;
    }
    if (form->part > 0) {
        memmove(pending->data, pending->data + form->part, pending->length - form->part);
        pending->length -= form->part;
        form->searched -= form->part;
        form->dropped += form->part;
        form->part = 0;
    }
    xp_buffer_append(pending, bytes.data, bytes.length);
    if (pending->failed) {
        return xp_problem_set(problem, 0, "A part of the form is too large to hold in memory.");
    }
    return deliver_complete_parts(problem, form);
}

bool xp_multipart_finish(xp_problem_t *problem, xp_multipart_t *form)
{
    size_t offset = body_offset(form, form->pending->length);
    xp_form_part_t part;

    if (form->stage == EPILOGUE) {
        return true;
    }
    if (form->stage == PREAMBLE) {
        return xp_problem_set(problem, 0,
                              "The body's %zu bytes do not hold the boundary that Content-Type "
                              "names, on a line that ends in CRLF.",
                              offset);
    }
    if (parse_part(&part, form, form->pending->length)) {
        return xp_problem_set(problem, 0, "The form is cut short at offset %zu, inside \"%.200s\".",
                              offset, part.filename ? part.filename : part.name);
    }
    return xp_problem_set(problem, 0, "The form is cut short at offset %zu.", offset);
}
