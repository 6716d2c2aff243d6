/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/trace/filter/network.h"

#include <arpa/inet.h>
#include <string.h>

#include <apr_cstr.h>
#include <apr_strings.h>

static bool parse_address(xp_network_t *network, const char *text, size_t length)
{
    char copy[INET6_ADDRSTRLEN];

    if (length >= sizeof copy) {
        return false;
    }
    memcpy(copy, text, length);
    copy[length] = '\0';
    network->family = strchr(copy, ':') ? AF_INET6 : AF_INET;
    network->prefix_bits = network->family == AF_INET6 ? 128 : 32;
    return inet_pton(network->family, copy, network->bytes) == 1;
}

/* httpd reports ::ffff:1.2.3.4 as 1.2.3.4. */
static void unmap_ipv4(xp_network_t *network)
{
    static const unsigned char mapped[12] = {[10] = 0xff, [11] = 0xff};

    if (network->prefix_bits >= 96 && memcmp(network->bytes, mapped, sizeof mapped) == 0) {
        memmove(network->bytes, network->bytes + sizeof mapped, 4);
        network->family = AF_INET;
        network->prefix_bits -= 96;
    }
}

static bool parse_number(unsigned *number, const char *text, unsigned most)
{
    apr_uint64_t value = 0;
    bool is_valid = apr_cstr_strtoui64(&value, text, 0, most, 10) == APR_SUCCESS;

    *number = (unsigned)value;
    return is_valid;
}

bool xp_network_parse(xp_network_t *network, const char *text)
{
    bool has_brackets = *text == '[';
    const char *start = text + has_brackets;
    bool may_have_port = has_brackets || strchr(text, ':') == strrchr(text, ':');
    size_t length = strcspn(start, has_brackets ? "]" : may_have_port ? ":/" : "/");
    const char *rest = start + length + (start[length] == ']');
    unsigned port;

    *network = (xp_network_t){.is_range = *rest == '/'};
    if (!parse_address(network, start, length) ||
        !(network->is_range
              ? parse_number(&network->prefix_bits, rest + 1, network->prefix_bits)
              : *rest == '\0' || (*rest == ':' && parse_number(&port, rest + 1, 65535)))) {
        return false;
    }
    unmap_ipv4(network);
    return true;
}

const char *xp_network_format(const xp_network_t *network, apr_pool_t *pool)
{
    char address[INET6_ADDRSTRLEN] = "";

    inet_ntop(network->family, network->bytes, address, sizeof address);
    return network->is_range ? apr_psprintf(pool, "%s/%u", address, network->prefix_bits)
                             : apr_pstrdup(pool, address);
}

bool xp_network_contains(const xp_network_t *network, const char *address)
{
    unsigned char bytes[sizeof network->bytes];
    unsigned whole = network->prefix_bits / 8;
    unsigned rest = network->prefix_bits % 8;

    return inet_pton(network->family, address, bytes) == 1 &&
           memcmp(bytes, network->bytes, whole) == 0 &&
           (rest == 0 || (bytes[whole] ^ network->bytes[whole]) >> (8 - rest) == 0);
}
