/* SPDX-License-Identifier: Apache-2.0 */
/* Records the superglobals, and tells httpd which of its values hold a secret of PHP's. */
#include "engine/php/tracing/request_data.h"

#include <php.h>
#include <SAPI.h>

#include "engine/base/ascii.h"
#include "engine/php/tracing/held_fields.h"
#include "engine/php/tracing/run.h"
#include "engine/php/values/request_fields.h"
#include "engine/shm/handover.h"

#define MAX_HEADERS 256
#define TARGET_LIMIT 4096

/* These describe a request whose worker dies. No script takes a password from them. */
static const char *const early_variables[] = {"request_method",  "server_protocol", "server_name",
                                              "remote_addr",     "https",           "http_host",
                                              "http_user_agent", "script_filename", NULL};

static const xp_secrets_t *run_secrets; /* for the run's end, when PHP's data is gone */
static int (*next_send_headers)(sapi_headers_struct *headers);

static void withhold_from_httpd(const char *name, size_t length)
{
    xp_slot_t *slot = xp_lease_slot(&xp_run.httpd_slot);

    if (slot) {
        atomic_fetch_or(&slot->withheld, xp_withheld_bits(name, length));
    }
}

static bool is_named(const xp_field_t *field, const char *name)
{
    return field->name_length == strlen(name) && memcmp(field->name, name, strlen(name)) == 0;
}

void xp_request_data_check_url(void)
{
    const xp_secrets_t *secrets = xp_php_secrets();
    const char *target = xp_probe_getenv("REQUEST_URI");

    /* A request line may hold a whole URL. */
    if (target && target[0] != '/') {
        target = strstr(target, "://");
        target = target ? target + 3 + strcspn(target + 3, "/?") : NULL;
    }
    if (target && (!secrets->rules || xp_secrets_occur_in(secrets, target, strlen(target)))) {
        withhold_from_httpd("", 0);
        xp_journal_event(&xp_run.journal, XP_EVENT_TARGET, NULL, 0);
        xp_journal_redacted(&xp_run.journal, secrets, target, strlen(target), TARGET_LIMIT);
        xp_journal_publish(&xp_run.journal);
    }
}

/* Holds the field back, and writes its name in case the worker dies. */
static void hold_field(void *context, const xp_field_t *field)
{
    xp_pair_list_t list = *(const xp_pair_list_t *)context;
    xp_journal_t *journal = &xp_run.journal;

    if (list == XP_PAIRS_SERVER && (is_named(field, XP_SEGMENT_VARIABLE) ||
                                    is_named(field, "REDIRECT_" XP_SEGMENT_VARIABLE))) {
        return;
    }
    if (!xp_held_fields_add(journal, list, run_secrets, field)) {
        journal->cut_values++;
    } else if (list != XP_PAIRS_SERVER) {
        xp_journal_pair_name(journal, list, run_secrets, field);
        xp_journal_string(journal, XP_REDACTED);
    } else if (xp_is_any_word(field->name, field->name_length, early_variables)) {
        uint32_t cut_values = journal->cut_values;

        xp_journal_pair(journal, list, run_secrets, field);
        journal->cut_values = cut_values;
    }
}

static void begin(void)
{
    static const struct {
        xp_superglobal_t source;
        xp_pair_list_t list;
        const char *name;
    } lists[] = {
        {XP_SUPERGLOBAL_SERVER, XP_PAIRS_SERVER, "server"},
        {XP_SUPERGLOBAL_GET, XP_PAIRS_GET, "get"},
        {XP_SUPERGLOBAL_POST, XP_PAIRS_POST, "post"},
        {XP_SUPERGLOBAL_COOKIE, XP_PAIRS_COOKIE, "cookie"},
    };
    xp_journal_t *journal = &xp_run.journal;

    run_secrets = xp_php_secrets();
    xp_held_fields_clear();
    /* httpd has seen everything but the form. */
    if (SG(request_info).content_length != 0) {
        xp_request_data_check_url();
    }
    for (size_t i = 0; i < sizeof lists / sizeof *lists; i++) {
        xp_pair_list_t list = lists[i].list;

        journal->cut_values = 0;
        xp_request_fields_visit(lists[i].source, hold_field, &list);
        xp_journal_cut(journal, lists[i].name, journal->cut_values);
    }
    if (Z_TYPE(PG(http_globals)[TRACK_VARS_FILES]) == IS_ARRAY) {
        xp_journal_cut(journal, "uploads",
                       zend_hash_num_elements(Z_ARRVAL(PG(http_globals)[TRACK_VARS_FILES])));
    }
}

static void end(void)
{
    xp_journal_event(&xp_run.journal, XP_EVENT_FINAL_PAIRS, NULL, 0);
    xp_held_fields_write(&xp_run.journal, run_secrets);
}

/* This comes before httpd sees the response's end, also after fastcgi_finish_request(). */
static void check_headers(const zend_llist *headers)
{
    const xp_secrets_t *secrets = xp_php_secrets();
    size_t count = 0;

    for (const zend_llist_element *element = headers->head; element; element = element->next) {
        const sapi_header_struct *header = (const sapi_header_struct *)element->data;
        xp_field_t field;

        if (!xp_header_line_split(&field, header->header, header->header_len) ||
            xp_is_word(field.name, field.name_length, "set-cookie") ||
            field.value_length < XP_SECRET_MIN_RECURRING ||
            (secrets->rules && !xp_secrets_occur_in(secrets, field.value, field.value_length))) {
            continue;
        }
        withhold_from_httpd(field.name, field.name_length);
        if (count++ < MAX_HEADERS) {
            xp_journal_pair(&xp_run.journal, XP_PAIRS_WITHHELD_HEADERS, secrets, &field);
        }
    }
}

static int send_headers(sapi_headers_struct *headers)
{
    if (xp_run.is_recording) {
        check_headers(&headers->headers);
    }
    return next_send_headers(headers);
}

static void install(void)
{
    next_send_headers = sapi_module.send_headers;
    if (next_send_headers) {
        sapi_module.send_headers = send_headers;
    }
}

static void uninstall(void)
{
    if (sapi_module.send_headers == send_headers) {
        sapi_module.send_headers = next_send_headers;
    }
}

const xp_recorder_t xp_request_data_recorder = {
    .install = install,
    .begin = begin,
    .end = end,
    .uninstall = uninstall,
};
