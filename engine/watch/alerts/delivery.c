/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/alerts/delivery.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

#include <apr_general.h>
#include <apr_strings.h>
#include <apr_time.h>
#include <curl/curl.h>

#define TIMEOUT_SECONDS 10L

struct xp_delivery_t {
    apr_pool_t *pool;
    const xp_receiver_t *receiver;
    xp_alert_t alert;
    pthread_t thread;
    atomic_bool is_over;
    char problem[XP_DELIVERY_PROBLEM_SIZE];
};

static size_t discard(char *bytes, size_t size, size_t count, void *context)
{
    (void)bytes;
    (void)context;
    return size * count;
}

static void add_line(struct curl_slist **list, const char *text, apr_pool_t *pool)
{
    while (*list != NULL) {
        list = &(*list)->next;
    }
    *list = apr_pcalloc(pool, sizeof **list);
    (*list)->data = apr_pstrdup(pool, text);
}

static struct curl_slist *mail_headers(const xp_delivery_t *delivery)
{
    const xp_receiver_t *receiver = delivery->receiver;
    apr_pool_t *pool = delivery->pool;
    struct curl_slist *headers = NULL;
    char date[APR_RFC822_DATE_LEN];
    uint64_t id = (uint64_t)apr_time_now();

    apr_rfc822_date(date, apr_time_now());
    (void)apr_generate_random_bytes((unsigned char *)&id, sizeof id);
    add_line(&headers, apr_pstrcat(pool, "Date: ", date, NULL), pool);
    add_line(&headers, apr_pstrcat(pool, "From: mod_xprof <", receiver->from, ">", NULL), pool);
    add_line(&headers, apr_pstrcat(pool, "To: ", apr_array_pstrcat(pool, receiver->to, ','), NULL),
             pool);
    add_line(&headers, apr_pstrcat(pool, "Subject: ", delivery->alert.subject, NULL), pool);
    add_line(&headers,
             apr_psprintf(pool, "Message-ID: <%" APR_UINT64_T_HEX_FMT ".%s>", id, receiver->from),
             pool);
    add_line(&headers, "Auto-Submitted: auto-generated", pool);
    return headers;
}

static curl_mime *prepare_mail(CURL *curl, const xp_delivery_t *delivery)
{
    const xp_receiver_t *receiver = delivery->receiver;
    struct curl_slist *recipients = NULL;
    curl_mime *mime = curl_mime_init(curl);
    curl_mimepart *part = curl_mime_addpart(mime);

    for (int i = 0; i < receiver->to->nelts; i++) {
        add_line(&recipients, APR_ARRAY_IDX(receiver->to, i, const char *), delivery->pool);
    }
    curl_mime_data(part, delivery->alert.body, CURL_ZERO_TERMINATED);
    curl_mime_type(part, "text/plain; charset=UTF-8");
    curl_mime_encoder(part, "base64");
    curl_easy_setopt(curl, CURLOPT_MAIL_FROM, receiver->from);
    curl_easy_setopt(curl, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, mail_headers(delivery));
    curl_easy_setopt(curl, CURLOPT_MIMEPOST, mime);

    /* A password never goes in the clear. A local relay has none, and rarely a valid certificate.
     */
    curl_easy_setopt(curl, CURLOPT_USE_SSL,
                     (long)(receiver->has_password ? CURLUSESSL_ALL : CURLUSESSL_NONE));
    return mime;
}

static void prepare_post(CURL *curl, const xp_delivery_t *delivery)
{
    struct curl_slist *headers = NULL;

    add_line(&headers, "Content-Type: application/json", delivery->pool);
    add_line(&headers, "Expect:", delivery->pool);
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, headers);
    curl_easy_setopt(curl, CURLOPT_POSTFIELDS, delivery->alert.body);
}

/* libcurl's detailed messages quote the URL, so only its general ones are used. */
static void *deliver(void *argument)
{
    xp_delivery_t *delivery = argument;
    CURL *curl = curl_easy_init();
    curl_mime *mime = NULL;
    long status = 0;

    if (delivery->receiver->format == XP_FORMAT_MAIL) {
        mime = prepare_mail(curl, delivery);
    } else {
        prepare_post(curl, delivery);
    }
    curl_easy_setopt(curl, CURLOPT_URL, delivery->receiver->url);
    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "mod_xprof/" XP_VERSION);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, discard);
    if (getenv("SSL_CERT_FILE") != NULL) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, getenv("SSL_CERT_FILE"));
    }
    CURLcode result = curl_easy_perform(curl);

    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);
    if (status >= 400 || (result == CURLE_OK && status / 100 != 2)) {
        apr_snprintf(delivery->problem, sizeof delivery->problem, "it answers with status %ld",
                     status);
    } else if (result != CURLE_OK) {
        apr_cpystrn(delivery->problem, curl_easy_strerror(result), sizeof delivery->problem);
    }
    curl_easy_cleanup(curl);
    curl_mime_free(mime);
    delivery->is_over = true;
    return NULL;
}

xp_delivery_t *xp_delivery_start(const xp_receiver_t *receiver, xp_alert_t alert)
{
    apr_pool_t *pool;

    if (apr_pool_create_unmanaged(&pool) != APR_SUCCESS) {
        return NULL;
    }
    xp_delivery_t *delivery = apr_pcalloc(pool, sizeof *delivery);

    delivery->pool = pool;
    delivery->receiver = receiver;
    delivery->alert = (xp_alert_t){apr_pstrdup(pool, alert.subject), apr_pstrdup(pool, alert.body)};
    if (pthread_create(&delivery->thread, NULL, deliver, delivery) != 0) {
        apr_pool_destroy(pool);
        return NULL;
    }
    return delivery;
}

bool xp_delivery_finish(char problem[XP_DELIVERY_PROBLEM_SIZE], xp_delivery_t *delivery)
{
    if (!delivery->is_over) {
        return false;
    }
    pthread_join(delivery->thread, NULL);
    apr_cpystrn(problem, delivery->problem, XP_DELIVERY_PROBLEM_SIZE);
    apr_pool_destroy(delivery->pool);
    return true;
}
