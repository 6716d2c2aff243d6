/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/parameters.h"

#include <zend_attributes.h>

#include "engine/php/core/compat.h"
#include "engine/php/values/secrets.h"

#define VERDICTS 16

/* A guard asks at every call. A trait's alias shares the parameters, but not the name. */
static struct verdict {
    const void *parameters;
    const zend_string *function_name;
    uint32_t position;
    xp_secrecy_t secrecy;
} verdicts[VERDICTS];
static bool has_verdicts;

static bool is_secret_name(const char *name)
{
    return xp_redact_is_secret_name(xp_php_secrets()->rules, name, strlen(name));
}

static const char *short_name(const zend_function *function)
{
    const zend_string *name = function->common.function_name;
    const char *backslash = name != NULL ? strrchr(ZSTR_VAL(name), '\\') : NULL;

    return backslash != NULL ? backslash + 1 : name != NULL ? ZSTR_VAL(name) : "";
}

bool xp_php_function_names_a_secret(const zend_function *function)
{
    const char *name = short_name(function);

    /* What wp_mail() returns is no address. */
    return xp_name_kind(xp_php_secrets()->rules, name, strlen(name)) >= XP_NAME_TOKEN;
}

static bool sets_a_secret(const zend_function *function)
{
    const char *name = short_name(function);

    return (strncmp(name, "set", 3) == 0 || strncmp(name, "with", 4) == 0) &&
           function->common.num_args == 1 && is_secret_name(name);
}

static bool is_marked_sensitive(const zend_function *function, uint32_t position)
{
    return function->common.attributes != NULL &&
           zend_get_parameter_attribute_str(function->common.attributes,
                                            ZEND_STRL("sensitiveparameter"), position) != NULL;
}

static xp_secrecy_t judge(const zend_function *function, uint32_t position)
{
    bool is_extra = position == function->common.num_args;

    if (is_extra && !(function->common.fn_flags & ZEND_ACC_VARIADIC)) {
        return XP_PARAMETER_PLAIN;
    }
    const char *name = xp_parameter_name(function, position);

    if (is_marked_sensitive(function, position) || is_secret_name(name)) {
        return !is_extra && strcmp(name, "key") == 0 ? XP_PARAMETER_DOUBTFUL : XP_PARAMETER_SECRET;
    }
    return position == 0 && sets_a_secret(function) ? XP_PARAMETER_SECRET : XP_PARAMETER_PLAIN;
}

xp_secrecy_t xp_php_parameter_secrecy(const zend_function *function, uint32_t position)
{
    const void *parameters = function->common.arg_info;
    const zend_string *name = function->common.function_name;

    position = MIN(position, function->common.num_args);

    /* Other functions last as long as the request. */
    if (function->common.fn_flags & ZEND_ACC_CLOSURE) {
        return judge(function, position);
    }
    struct verdict *verdict = &verdicts[((uintptr_t)parameters / 32 + position) % VERDICTS];

    if (verdict->parameters != parameters || verdict->function_name != name ||
        verdict->position != position) {
        *verdict = (struct verdict){parameters, name, position, judge(function, position)};
        has_verdicts = true;
    }
    return verdict->secrecy;
}

void xp_php_parameters_forget(void)
{
    if (has_verdicts) {
        has_verdicts = false;
        memset(verdicts, 0, sizeof verdicts);
    }
}
