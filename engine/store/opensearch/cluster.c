/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/store/opensearch/cluster.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include <apr_strings.h>
#include <curl/curl.h>

#include "engine/base/allowance.h"
#include "engine/base/clock.h"

#define CONNECT_TIMEOUT_MS 1500L

static _Thread_local char failure[400];

/* The node that new connections of this process ask first. Each read makes a new connection, and
 * would otherwise spend all its time on a node that hangs. */
static atomic_int first_node;

const char *xp_cluster_failure(void)
{
    return failure;
}

apr_status_t xp_cluster_fail(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(failure, sizeof failure, format, arguments);
    va_end(arguments);
    return XP_CLUSTER_FAILED;
}

static apr_status_t close_connection(void *cluster)
{
    curl_easy_cleanup(((xp_cluster_t *)cluster)->curl);
    return APR_SUCCESS;
}

xp_cluster_t *xp_cluster_create(const xp_cluster_address_t *address, apr_pool_t *pool)
{
    xp_cluster_t *cluster = apr_pcalloc(pool, sizeof *cluster);

    cluster->address = address;
    cluster->node = first_node;
    cluster->node = cluster->node < cluster->address->node_count ? cluster->node : 0;
    cluster->response = xp_buffer_create(pool);
    cluster->curl = curl_easy_init();
    apr_pool_cleanup_register(pool, cluster, close_connection, apr_pool_cleanup_null);
    return cluster;
}

static size_t receive(char *bytes, size_t size, size_t count, void *response)
{
    xp_buffer_append(response, bytes, size * count);
    return ((xp_buffer_t *)response)->failed ? 0 : size * count;
}

static int is_stopping(void *context, curl_off_t a, curl_off_t b, curl_off_t c, curl_off_t d)
{
    const xp_cluster_t *cluster = context;

    (void)a, (void)b, (void)c, (void)d;
    return (cluster->is_stopping && *cluster->is_stopping) || !xp_allowance_may_wait();
}

static void set_transport(xp_cluster_t *cluster, const xp_cluster_node_t *node, long timeout_ms)
{
    CURL *curl = cluster->curl;
    const char *ca_file =
        cluster->address->ca_file ? cluster->address->ca_file : getenv("SSL_CERT_FILE");

    curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(curl, CURLOPT_PROXY, ""); /* Never one from the environment. */
    curl_easy_setopt(curl, CURLOPT_USERAGENT, "mod_xprof/" XP_VERSION);
    curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT_MS, CONNECT_TIMEOUT_MS);
    curl_easy_setopt(curl, CURLOPT_TIMEOUT_MS, timeout_ms);
    curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, receive);
    curl_easy_setopt(curl, CURLOPT_WRITEDATA, cluster->response);
    curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, is_stopping);
    curl_easy_setopt(curl, CURLOPT_XFERINFODATA, cluster);
    if (ca_file) {
        curl_easy_setopt(curl, CURLOPT_CAINFO, ca_file);
    }
    if (cluster->address->ca_file) {
        /* libcurl would otherwise trust the system's directory of authorities as well. */
        curl_easy_setopt(curl, CURLOPT_CAPATH, NULL);
    }
    if (node->user) {
        curl_easy_setopt(curl, CURLOPT_USERNAME, node->user);
        curl_easy_setopt(curl, CURLOPT_PASSWORD, node->password);
    }
}

typedef struct {
    const char *method;
    const char *path;
    const char *body;
    apr_pool_t *pool;
} request_t;

/** Sets cluster->status. @return APR_SUCCESS if the node answered at all */
static apr_status_t exchange(xp_cluster_t *cluster, const xp_cluster_node_t *node,
                             const request_t *request, uint64_t patience_ns)
{
    struct curl_slist no_expect = {"Expect:", NULL};
    struct curl_slist headers = {"Content-Type: application/json", &no_expect};
    char cause[CURL_ERROR_SIZE] = "";
    CURL *curl = cluster->curl;

    cluster->response->length = 0;
    cluster->response->failed = false;
    set_transport(cluster, node, (long)(patience_ns / XP_NS_PER_MS) + 1);
    curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, cause);
    curl_easy_setopt(curl, CURLOPT_URL, apr_pstrcat(request->pool, node->url, request->path, NULL));
    curl_easy_setopt(curl, CURLOPT_HTTPHEADER, &headers);
    if (request->body) {
        curl_easy_setopt(curl, CURLOPT_POSTFIELDS, request->body);
    }
    curl_easy_setopt(curl, CURLOPT_CUSTOMREQUEST, request->method);
    CURLcode result = curl_easy_perform(curl);
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &cluster->status);
    curl_easy_reset(curl); /* This keeps the connection, and drops the pointers into our stack. */

    /* A proxy may answer 413 and close the connection while the body is still being sent. */
    if (result != CURLE_OK && cluster->status != XP_STATUS_TOO_LARGE) {
        cluster->status = 0;
    }
    return cluster->status != 0
               ? APR_SUCCESS
               : xp_cluster_fail("OpenSearch at %s cannot be reached: %s", node->url,
                                 cause[0] ? cause : curl_easy_strerror(result));
}

static apr_status_t interpret(json_t **reply, const xp_cluster_t *cluster,
                              const xp_cluster_node_t *node, apr_pool_t *pool)
{
    long status = cluster->status;
    const xp_buffer_t *response = cluster->response;

    *reply = xp_json_keep(json_loadb(response->data, response->length, 0, NULL), pool);

    const char *reason = xp_json_string_at(*reply, "error.caused_by.reason");
    reason = reason[0] ? reason : xp_json_string_at(*reply, "error.reason");
    if (status == 401 || (status == 403 && !reason[0])) {
        return xp_cluster_fail("OpenSearch at %s refuses the credentials of XProfStore (HTTP %ld)",
                               node->url, status);
    }
    if (status / 100 == 2 && json_is_object(*reply)) {
        return APR_SUCCESS;
    }
    if (status == XP_STATUS_TOO_LARGE) {
        return xp_cluster_fail("%s refuses a request as too large (HTTP 413)", node->url);
    }
    if (!reason[0]) {
        return xp_cluster_fail("%s answers HTTP %ld, and not as OpenSearch would", node->url,
                               status);
    }
    (void)xp_cluster_fail("OpenSearch at %s answers HTTP %ld: %s", node->url, status, reason);
    return status == 404 ? APR_ENOENT : XP_CLUSTER_FAILED;
}

apr_status_t xp_cluster_call(json_t **reply, xp_cluster_t *cluster, const char *method,
                             const char *path, const char *body, apr_pool_t *pool)
{
    const request_t request = {method, path, body, pool};
    apr_status_t rv = xp_cluster_fail("%s", cluster->curl ? "OpenSearch does not answer in time"
                                                          : "libcurl could not start");
    bool was_too_large = false;

    *reply = NULL;
    cluster->status = 0;
    cluster->is_unreachable = true;
    for (int tried = 0; cluster->curl && tried < cluster->address->node_count; tried++) {
        const xp_cluster_node_t *node = &cluster->address->nodes[cluster->node];
        uint64_t now = xp_clock_now();

        if (now >= cluster->deadline_ns) {
            cluster->is_unreachable &= tried > 0;
            return APR_TIMEUP;
        }
        *reply = NULL;
        rv = exchange(cluster, node, &request, cluster->deadline_ns - now);
        rv = rv == APR_SUCCESS ? interpret(reply, cluster, node, pool) : rv;

        bool is_too_large = cluster->status == XP_STATUS_TOO_LARGE;
        bool is_busy = cluster->status == XP_STATUS_TOO_MANY_REQUESTS ||
                       cluster->status == XP_STATUS_UNAVAILABLE;
        bool is_from_cluster = rv != XP_CLUSTER_FAILED || xp_json_at(*reply, "error.type");

        if (is_from_cluster || is_too_large) {
            cluster->is_unreachable = false;
        }
        /* Any other refusal by OpenSearch is about the request, and every node would repeat it. */
        if (is_from_cluster && !is_busy && !is_too_large) {
            return rv;
        }
        was_too_large |= is_too_large;
        cluster->node = (cluster->node + 1) % cluster->address->node_count;
        first_node = cluster->node;
    }
    /* A smaller request may get through, although the last node that was asked is down. */
    cluster->status = was_too_large ? XP_STATUS_TOO_LARGE : cluster->status;
    return xp_clock_now() >= cluster->deadline_ns ? APR_TIMEUP : rv;
}
