/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/openapi.h"

#include <apr_strings.h>

/* The build makes this from openapi.yaml. */
extern const unsigned char xp_openapi_text[];

int xp_api_openapi(xp_api_request_t *request)
{
    /* Only the running server knows its prefix. Once escaped, it is safe within YAML's quotes. */
    const char *url = *request->prefix ? ap_escape_uri(request->pool, request->prefix) : "/";
    const char *text = apr_pstrcat(request->pool, (const char *)xp_openapi_text,
                                   "\nservers: [{url: \"", url, "\"}]\n", NULL);

    return xp_reply_bytes(request, HTTP_OK, "application/yaml", text, strlen(text));
}
