/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_MOD_XPROF_ROUTES_H
#define XP_MOD_XPROF_ROUTES_H

#include "mod_xprof/api/request.h"

/* The dispatcher acts on these; handlers never check them. */
enum {
    XP_GET = 1 << 0,
    XP_POST = 1 << 1,
    XP_DELETE = 1 << 2,
    XP_FORM = 1 << 3,    /* A form body holds parameters too. Otherwise the body is left unread. */
    XP_CHANGES = 1 << 4, /* Refuses other sites, embedded resources and HEAD. */

    /**
     * The route normally answers at once, so it is served even while the others hold their whole
     * share of httpd's workers. Without this flag a request is then refused (admission.h).
     */
    XP_QUICK = 1 << 5,

    /**
     * The route serves and changes only the data of `request->sites` (sites.h). Without this flag
     * it is refused in a section that has XProfSites.
     */
    XP_BY_SITE = 1 << 6,
};

typedef struct {
    const char *pattern; /* A segment such as ":id" matches any one, and becomes a parameter. */
    unsigned flags;
    int (*handle)(xp_api_request_t *request);
} xp_route_t;

/** The first route that matches the path and the method wins. Ends with a NULL pattern. */
extern const xp_route_t xp_routes[];

#endif
