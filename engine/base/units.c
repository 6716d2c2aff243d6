/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/units.h"

#include <stddef.h>

#include <apr_cstr.h>

#include "engine/base/number.h"
#include "engine/base/settings.h"

typedef struct {
    const char *name;
    double factor;
} unit_t;

static bool parse(uint64_t *result, const char *text, const unit_t *units)
{
    double value;
    const char *name = xp_number_read(&value, text, 0);

    for (; name && units->name; units++) {
        if (apr_cstr_casecmp(name, units->name) == 0 && value * units->factor < 9e18) {
            *result = (uint64_t)__builtin_round(value * units->factor);
            return true;
        }
    }
    return false;
}

bool xp_parse_duration(uint64_t *ns, const char *text)
{
    static const unit_t units[] = {
        {"us", 1e3},   {"ms", 1e6},   {"s", 1e9},     {"", 1e9},       {"m", 60e9},
        {"min", 60e9}, {"h", 3600e9}, {"d", 86400e9}, {"w", 604800e9}, {NULL, 0},
    };
    return parse(ns, text, units);
}

bool xp_parse_size(uint64_t *bytes, const char *text)
{
    static const unit_t units[] = {
        {"", 1},         {"B", 1},       {"K", 0x1p10},   {"KB", 0x1p10},  {"KiB", 0x1p10},
        {"M", 0x1p20},   {"MB", 0x1p20}, {"MiB", 0x1p20}, {"G", 0x1p30},   {"GB", 0x1p30},
        {"GiB", 0x1p30}, {"T", 0x1p40},  {"TB", 0x1p40},  {"TiB", 0x1p40}, {NULL, 0},
    };
    return parse(bytes, text, units);
}

bool xp_parse_share(uint32_t *share, const char *text)
{
    static const unit_t units[] = {{"%", XP_SHARE_ALL / 100.0}, {NULL, 0}};
    uint64_t parts;

    if (!parse(&parts, text, units) || parts > XP_SHARE_ALL) {
        return false;
    }
    *share = (uint32_t)parts;
    return true;
}
