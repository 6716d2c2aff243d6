/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/aws.h"

#include "engine/base/ascii.h"

#define MAX_SEARCHED 4096

typedef struct {
    const char *text;
    size_t length;
} piece_t;

static piece_t piece_of(const char *text, size_t length)
{
    return (piece_t){text, length < MAX_SEARCHED ? length : MAX_SEARCHED};
}

static piece_t skip(piece_t piece, size_t count)
{
    count = count < piece.length ? count : piece.length;
    return (piece_t){piece.text + count, piece.length - count};
}

/* The offset of `needle`, or the piece's length. */
static size_t find(piece_t piece, const char *needle)
{
    const char *found =
        piece.text ? memmem(piece.text, piece.length, needle, strlen(needle)) : NULL;

    return found ? (size_t)(found - piece.text) : piece.length;
}

static piece_t before(piece_t piece, const char *needle)
{
    return (piece_t){piece.text, find(piece, needle)};
}

static piece_t after(piece_t piece, const char *needle)
{
    return skip(piece, find(piece, needle) + strlen(needle));
}

static piece_t after_last(piece_t piece, const char *needle)
{
    while (find(piece, needle) < piece.length) {
        piece = after(piece, needle);
    }
    return piece;
}

/* Takes the name at the start of the piece, if there is one. */
static void set_name(char *field, size_t size, piece_t piece)
{
    size_t length = 0;

    while (length < piece.length && length < size - 1 &&
           (xp_is_alnum(piece.text[length]) || piece.text[length] == '-')) {
        length++;
    }
    if (length > 0) {
        memcpy(field, piece.text, length);
        field[length] = '\0';
    }
}

/* A credential is KEY/DATE/REGION/SERVICE/aws4_request; in a URL its slashes are encoded. */
static void read_credential(xp_aws_call_t *call, piece_t text, const char *slash,
                            const char *ending)
{
    if (find(text, ending) < text.length) {
        set_name(call->service, sizeof call->service, after_last(before(text, ending), slash));
    }
}

void xp_aws_read_header(xp_aws_call_t *call, const char *line, size_t length)
{
    piece_t header = piece_of(line, length);

    if (xp_starts_with(line, length, "authorization:")) {
        read_credential(call, header, "/", "/aws4_request");
    } else if (xp_starts_with(line, length, "x-amz-target:")) {
        set_name(call->operation, sizeof call->operation, after_last(header, "."));
    }
}

/* Whether a query has this parameter, with or without a value. */
static bool find_parameter(piece_t *value, piece_t query, const char *name)
{
    for (; query.length > 0; query = after(query, "&")) {
        piece_t parameter = before(query, "&");
        piece_t key = before(parameter, "=");

        if (key.text != NULL && xp_is_word(key.text, key.length, name)) {
            *value = after(parameter, "=");
            return true;
        }
    }
    return false;
}

void xp_aws_read_form(xp_aws_call_t *call, const char *form, size_t length)
{
    piece_t action;

    if (find_parameter(&action, piece_of(form, length), "action")) {
        set_name(call->operation, sizeof call->operation, action);
    }
}

void xp_aws_read_provider(xp_aws_call_t *call, const char *provider, size_t length)
{
    piece_t service = after(after(after(piece_of(provider, length), ":"), ":"), ":");

    set_name(call->service, sizeof call->service, service);
}

/* S3 names no operation: the method, the path and the query imply it. */
static const char *s3_operation(const char *method, bool has_key, piece_t query)
{
    static const struct {
        const char *method;
        const char *parameter; /* NULL for any query */
        const char *on_object;
        const char *on_bucket;
    } operations[] = {
        {"POST", "uploads", "CreateMultipartUpload", ""},
        {"POST", "uploadid", "CompleteMultipartUpload", ""},
        {"POST", "delete", "", "DeleteObjects"},
        {"PUT", "uploadid", "UploadPart", ""},
        {"PUT", "acl", "PutObjectAcl", "PutBucketAcl"},
        {"PUT", "tagging", "PutObjectTagging", "PutBucketTagging"},
        {"PUT", NULL, "PutObject", "CreateBucket"},
        {"GET", "uploadid", "ListParts", ""},
        {"GET", "acl", "GetObjectAcl", "GetBucketAcl"},
        {"GET", "tagging", "GetObjectTagging", "GetBucketTagging"},
        {"GET", "location", "", "GetBucketLocation"},
        {"GET", "list-type", "", "ListObjectsV2"},
        {"GET", NULL, "GetObject", "ListObjects"},
        {"HEAD", NULL, "HeadObject", "HeadBucket"},
        {"DELETE", "uploadid", "AbortMultipartUpload", ""},
        {"DELETE", NULL, "DeleteObject", "DeleteBucket"},
    };
    piece_t value;

    for (size_t i = 0; i < sizeof operations / sizeof *operations; i++) {
        if (strcmp(method, operations[i].method) == 0 &&
            (!operations[i].parameter || find_parameter(&value, query, operations[i].parameter))) {
            return has_key ? operations[i].on_object : operations[i].on_bucket;
        }
    }
    return "";
}

static bool has_bucket(piece_t host)
{
    return find(host, ".s3.") < host.length || find(host, ".s3-") < host.length;
}

static const char *implied_operation(const char *service, const char *method, piece_t host,
                                     piece_t path, piece_t query)
{
    if (strcmp(service, "s3") == 0) {
        if (!has_bucket(host) && path.length == 0) {
            return strcmp(method, "GET") == 0 ? "ListBuckets" : "";
        }
        return s3_operation(method, (has_bucket(host) ? path : after(path, "/")).length > 0, query);
    }
    if (strcmp(service, "lambda") == 0 && find(path, "/invocations") < path.length) {
        return "Invoke";
    }
    if (strcmp(service, "ses") == 0 && find(path, "/outbound-emails") < path.length) {
        return "SendEmail";
    }
    return "";
}

/* [BUCKET.]SERVICE[.REGION].amazonaws.com, for requests that are not signed. */
static void read_host(xp_aws_call_t *call, piece_t host)
{
    static const char domain[] = ".amazonaws.com";
    piece_t labels = before(host, domain);
    piece_t last = after_last(labels, ".");

    if (labels.length == host.length) {
        return;
    }
    if (last.length > 0 && last.length < labels.length && xp_is_digit(last.text[last.length - 1])) {
        last = after_last((piece_t){labels.text, labels.length - last.length - 1}, ".");
    }
    set_name(call->service, sizeof call->service,
             has_bucket(host) || xp_starts_with(host.text, host.length, "s3-") ? piece_of("s3", 2)
                                                                               : last);
}

xp_aws_call_t xp_aws_resolve(const xp_aws_call_t *known, const char *method, const char *url,
                             size_t url_length)
{
    piece_t whole = after(piece_of(url, url_length), "://");
    piece_t query = after(whole, "?");
    piece_t host = before(before(whole, "?"), "/");
    piece_t path = after(before(whole, "?"), "/");
    xp_aws_call_t call = *known;
    piece_t value;

    if (call.service[0] == '\0' && find_parameter(&value, query, "x-amz-credential")) {
        read_credential(&call, value, "%2F", "%2Faws4_request");
        read_credential(&call, value, "/", "/aws4_request");
    }
    if (call.service[0] == '\0') {
        read_host(&call, host);
    }
    if (call.service[0] == '\0') {
        return (xp_aws_call_t){"", ""};
    }
    bool is_s3 = strcmp(call.service, "s3") == 0;

    /* The body of an upload is the user's, whatever it looks like. */
    call.operation[0] = (char)(is_s3 ? '\0' : call.operation[0]);
    if (find_parameter(&value, query, is_s3 ? "x-id" : "action")) {
        set_name(call.operation, sizeof call.operation, value);
    }
    if (call.operation[0] == '\0') {
        const char *implied = implied_operation(call.service, method, host, path, query);
        set_name(call.operation, sizeof call.operation, piece_of(implied, strlen(implied)));
    }
    return call;
}
