/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/openapi.h"

#include <apr_strings.h>

/* The build makes this from openapi.yaml. */
extern const unsigned char xp_openapi_text[];

int xp_api_openapi(xp_call_t *call)
{
    /* Only the running server knows its prefix. Once escaped, it is safe within YAML's quotes. */
    const char *url = *call->prefix ? ap_escape_uri(call->pool, call->prefix) : "/";
    const char *text = apr_pstrcat(call->pool, (const char *)xp_openapi_text,
                                   "\nservers: [{url: \"", url, "\"}]\n", NULL);

    return xp_reply_bytes(call, HTTP_OK, "application/yaml", text, strlen(text));
}
