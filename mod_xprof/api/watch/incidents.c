/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/watch/routes.h"

#include "engine/services/watching.h"
#include "engine/watch/incidents/evidence.h"
#include "mod_xprof/api/profile_reply.h"
#include "mod_xprof/api/watch/watch_request.h"

int xp_api_incidents(xp_api_request_t *request)
{
    return xp_watch_reply_list(request, "incident", "incidents");
}

static bool find_with_evidence(json_t **incident, json_t **evidence, xp_api_request_t *request)
{
    if (!xp_watch_find(incident, request, "incident")) {
        return false;
    }
    apr_status_t rv = xp_watch_details(evidence, request, *incident);

    if (rv != APR_SUCCESS) {
        xp_reply_failure(request, rv, "reading the incident's evidence");
    }
    return rv == APR_SUCCESS;
}

int xp_api_incident(xp_api_request_t *request)
{
    json_t *incident;
    json_t *evidence;

    if (!find_with_evidence(&incident, &evidence, request)) {
        return OK;
    }
    json_t *differences = json_object_get(evidence, "differences");

    json_object_update_new(
        incident, json_pack("{so sO? sb}", "differences",
                            differences != NULL ? json_incref(differences) : json_array(),
                            "workers", json_object_get(evidence, "workers"), "has_flamegraph",
                            json_is_array(json_object_get(evidence, "profiles"))));
    return xp_reply_json(request, HTTP_OK, xp_watch_public(request, incident));
}

int xp_api_incident_flamegraph(xp_api_request_t *request)
{
    xp_output_options_t options = {.output = XP_OUTPUT_HTML};
    const char *message = xp_api_output_options(&options, request);
    json_t *incident;
    json_t *evidence;

    if (message != NULL) {
        return xp_reply_error(request, HTTP_BAD_REQUEST, "%s", message);
    }
    if (!find_with_evidence(&incident, &evidence, request)) {
        return OK;
    }
    xp_profile_t *profile = xp_evidence_profile(evidence, request->pool);

    return profile != NULL
               ? xp_reply_profile_as(request, profile, &options, "incident")
               : xp_reply_error(request, HTTP_NOT_FOUND,
                                "This incident has no flame graph. Only a slowdown does.");
}

int xp_api_incident_mute(xp_api_request_t *request)
{
    bool is_muted = request->r->method_number == M_POST;
    json_t *incident;

    if (!xp_watch_find(&incident, request, "incident")) {
        return OK;
    }
    json_object_set_new(incident, "muted", json_boolean(is_muted));

    apr_status_t rv = xp_watch_call(NULL, request, XP_WATCH_MUTE_COMMAND, incident);
    return rv == APR_SUCCESS ? xp_reply_json(request, HTTP_OK, xp_watch_public(request, incident))
                             : xp_reply_failure(request, rv, "muting the incident");
}
