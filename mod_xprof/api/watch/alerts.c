/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/watch/routes.h"

#include "engine/base/allowance.h"
#include "engine/services/watching.h"
#include "mod_xprof/api/watch/watch_request.h"

/* A receiver gets ten seconds, and may be busy with another alert first. */
#define TEST_PATIENCE_NS (25 * XP_NS_PER_SECOND)

static bool read_receivers(json_t **receivers, xp_api_request_t *request)
{
    json_t *status;
    apr_status_t rv = xp_watch_call(&status, request, XP_WATCH_STATUS_COMMAND, NULL);

    if (rv != APR_SUCCESS) {
        xp_reply_failure(request, rv, "asking about alerts");
    }
    *receivers = json_object_get(status, "receivers");
    return rv == APR_SUCCESS;
}

static int reply_with(xp_api_request_t *request, json_t *receivers)
{
    return xp_reply_json(request, HTTP_OK, json_pack("{sO}", "receivers", receivers));
}

int xp_api_alerts(xp_api_request_t *request)
{
    json_t *receivers;

    return read_receivers(&receivers, request) ? reply_with(request, receivers) : OK;
}

static bool is_testing(const json_t *receivers)
{
    for (size_t i = 0; i < json_array_size(receivers); i++) {
        if (json_is_true(json_object_get(json_array_get(receivers, i), "testing"))) {
            return true;
        }
    }
    return false;
}

int xp_api_alerts_test(xp_api_request_t *request)
{
    uint64_t limit_ns = xp_clock_now() + TEST_PATIENCE_NS;
    json_t *receivers;

    if (request->server->receivers == NULL) {
        return xp_reply_error(
            request, HTTP_CONFLICT,
            "No receiver is configured. Add XProfAlert to httpd's configuration.");
    }
    apr_status_t rv = xp_watch_call(NULL, request, XP_WATCH_TEST_COMMAND, NULL);
    if (rv == APR_EAGAIN) {
        return xp_reply_error(request, HTTP_TOO_MANY_REQUESTS,
                              "A test has just been sent. Wait five seconds.");
    }
    if (rv != APR_SUCCESS) {
        return xp_reply_failure(request, rv, "sending a test alert");
    }
    do {
        apr_sleep(apr_time_from_msec(250));
        if (!read_receivers(&receivers, request)) {
            return OK;
        }
    } while (is_testing(receivers) && xp_clock_now() < limit_ns && xp_allowance_may_wait());
    return reply_with(request, receivers);
}
