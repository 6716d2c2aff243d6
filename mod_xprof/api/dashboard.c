/* SPDX-License-Identifier: Apache-2.0 */
#include "mod_xprof/api/dashboard.h"

#include <apr_strings.h>
#include <http_protocol.h>

#define ZLIB_CONST
#include <zlib.h>

#include "mod_xprof/assets.h"

#define ASSETS "/assets/"
#define PAGE "index.html"
#define GZIP_WINDOW (MAX_WBITS + 16)

static const char policy[] =
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "connect-src 'self'; font-src 'self'; frame-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'";

bool xp_dashboard_has_path(const char *path)
{
    return !path[0] || strcmp(path, "/") == 0 || strncmp(path, ASSETS, strlen(ASSETS)) == 0;
}

static const xp_asset_t *find_asset(const char *name)
{
    for (size_t i = 0; i < xp_asset_count; i++) {
        if (strcmp(xp_assets[i].name, name) == 0) {
            return &xp_assets[i];
        }
    }
    return NULL;
}

static int send_inflated(xp_api_request_t *request, const xp_asset_t *asset)
{
    const unsigned char *end = asset->gzip + asset->gzip_length;
    uInt length = end[-4] | end[-3] << 8 | end[-2] << 16 | (uInt)end[-1] << 24;
    Bytef *plain = apr_palloc(request->pool, length);
    z_stream stream = {.next_in = asset->gzip,
                       .avail_in = (uInt)asset->gzip_length,
                       .next_out = plain,
                       .avail_out = length};
    bool is_whole =
        inflateInit2(&stream, GZIP_WINDOW) == Z_OK && inflate(&stream, Z_FINISH) == Z_STREAM_END;

    inflateEnd(&stream);
    return is_whole ? xp_reply_bytes(request, HTTP_OK, asset->content_type, plain, length)
                    : xp_reply_failure(request, APR_ENOMEM, "unpacking the dashboard");
}

static int send_asset(xp_api_request_t *request, const xp_asset_t *asset)
{
    request_rec *r = request->r;

    apr_table_setn(r->headers_out, "Content-Security-Policy", policy);
    apr_table_setn(r->headers_out, "Cache-Control", "private, no-cache");
    apr_table_setn(r->headers_out, "Referrer-Policy", "same-origin");
    apr_table_setn(r->headers_out, "Vary", "Accept-Encoding");
    /* Weak, because the packed and the plain form share it. */
    apr_table_setn(r->headers_out, "ETag", apr_pstrcat(r->pool, "W/", asset->etag, NULL));
    if (ap_meets_conditions(r) == HTTP_NOT_MODIFIED) {
        return xp_reply_empty(request, HTTP_NOT_MODIFIED);
    }
    if (!ap_find_token(r->pool, apr_table_get(r->headers_in, "Accept-Encoding"), "gzip")) {
        return send_inflated(request, asset);
    }
    apr_table_setn(r->headers_out, "Content-Encoding", "gzip");
    return xp_reply_bytes(request, HTTP_OK, asset->content_type, asset->gzip, asset->gzip_length);
}

int xp_dashboard_serve(xp_api_request_t *request, const char *path)
{
    request_rec *r = request->r;

    if (!path[0]) {
        /* The page's links are relative, so its own URL must end in a slash. */
        apr_table_setn(r->headers_out, "Location",
                       apr_pstrcat(r->pool, ap_escape_uri(r->pool, request->prefix), "/", NULL));
        return xp_reply_empty(request, HTTP_MOVED_TEMPORARILY);
    }
    const xp_asset_t *asset = find_asset(path[1] ? path + strlen(ASSETS) : PAGE);
    if (asset) {
        return send_asset(request, asset);
    }
    return xp_reply_error(request, HTTP_NOT_FOUND, "%s",
                          xp_asset_count > 0 ? "The dashboard has no such file."
                                             : "This module was built with --disable-dashboard.");
}
