/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_TRACE_FILTER_NETWORK_H
#define XP_TRACE_FILTER_NETWORK_H

#include <stdbool.h>

#include <apr_pools.h>

/** An IPv4 or IPv6 address, or a range of them such as 10.0.0.0/8. */
typedef struct {
    int family; /* AF_INET or AF_INET6 */
    unsigned char bytes[16];
    unsigned prefix_bits; /* How many leading bits the addresses of the range share. */
    bool is_range;
} xp_network_t;

/**
 * Also takes an address as logs write it: with a port, in brackets, or as IPv4 inside IPv6.
 * Unlike apr_ipsubnet_create(), it refuses an incomplete address such as 127.0.07.
 */
bool xp_network_parse(xp_network_t *network, const char *text);

/** An address as httpd spells it, or a range as ADDRESS/BITS. */
const char *xp_network_format(const xp_network_t *network, apr_pool_t *pool);

bool xp_network_contains(const xp_network_t *network, const char *address);

#endif
