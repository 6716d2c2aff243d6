/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/value.h"

#include <zend_exceptions.h>

#include "engine/php/values/secrets.h"
#include "engine/php/values/value_render.h"

/* The members that one call's values are searched for secrets, in all and under one argument. */
#define LEARN_BUDGET 512
#define LEARN_BUDGET_EACH 128

/* Learning a cache key such as "siteurl" would hide that word in the rest of the request. */
#define DOUBTFUL_LENGTH_MIN 20

typedef struct {
    xp_secrets_t *secrets;
    unsigned budget;
    bool thoroughly;
} learner_t;

/* Adds what lies under secret names, so that it is also redacted where it recurs without one. */
static void learn(learner_t *learner, const xp_php_member_t *holder, unsigned depth)
{
    const xp_value_t *value = &holder->value;
    xp_members_t members;
    xp_php_member_t member;

    if (value->type == XP_VALUE_STRING && holder->secret &&
        (!holder->is_doubtful || value->string.length >= DOUBTFUL_LENGTH_MIN)) {
        xp_secrets_add(learner->secrets, value->string.bytes, value->string.length);
    }
    if ((value->type != XP_VALUE_ARRAY && value->type != XP_VALUE_OBJECT) ||
        !(holder->secret || learner->thoroughly) || depth == XP_RENDER_DEPTH_MAX) {
        return;
    }
    xp_members_of_value(&members, value);
    while (learner->budget > 0 && xp_members_next(&member, &members)) {
        learner->budget--;
        /* A list of tokens holds secrets. $credentials is withheld, but its user name is none. */
        if (holder->secret && member.key.type == XP_VALUE_INT) {
            member.secret = true;
            member.is_doubtful = holder->is_doubtful;
        }
        learn(learner, &member, depth + 1);
    }
}

static void learn_arguments(learner_t *learner, const zend_execute_data *frame)
{
    unsigned left = LEARN_BUDGET;
    xp_members_t arguments;
    xp_php_member_t argument;

    xp_members_of_call(&arguments, frame);
    for (unsigned i = 0; i < LEARN_BUDGET && xp_members_next(&argument, &arguments); i++) {
        unsigned budget = left < LEARN_BUDGET_EACH ? left : LEARN_BUDGET_EACH;

        learner->budget = budget;
        learn(learner, &argument, 0);
        left -= budget - learner->budget;
    }
}

static const xp_secrets_t *php_secrets(const xp_invocation_t *call, bool thoroughly)
{
    learner_t learner = {.secrets = xp_php_secrets(), .thoroughly = thoroughly};

    if (call->subject != NULL) {
        learn_arguments(&learner, call->subject);
    }
    if (thoroughly && call->result.type != XP_VALUE_MISSING) {
        learner.budget = LEARN_BUDGET;
        learn(&learner, &(xp_php_member_t){.value = call->result}, 0);
    }
    return learner.secrets;
}

static xp_value_t php_argument(const xp_invocation_t *call, unsigned position)
{
    xp_php_member_t argument = {0};

    if (call->subject != NULL) {
        xp_php_argument(&argument, call->subject, position);
    }
    return xp_member_visible(&argument);
}

static xp_value_t php_result(const xp_invocation_t *call)
{
    xp_php_member_t result = {.value = call->result};

    result.secret = call->subject != NULL && call->result.type > XP_VALUE_BOOL &&
                    xp_php_result_is_secret(call->subject);
    return xp_member_visible(&result);
}

static xp_value_t php_element(const xp_value_t *array, const xp_value_t *key)
{
    xp_php_member_t element;

    xp_php_element(&element, array->handle, key);
    return xp_member_visible(&element);
}

static xp_value_t php_field(const xp_value_t *object, const xp_value_t *name)
{
    xp_php_member_t property;

    xp_php_property(&property, object->handle, name);
    return xp_member_visible(&property);
}

static int64_t php_count(const xp_value_t *array)
{
    return zend_hash_num_elements((const HashTable *)array->handle);
}

static const char *php_class_name(const xp_value_t *object)
{
    return ZSTR_VAL(((const zend_object *)object->handle)->ce->name);
}

static void php_render_arguments(xp_text_t *text, const xp_invocation_t *call)
{
    xp_php_render_arguments(text, php_secrets(call, true), call->subject);
}

static void php_render_outcome(xp_text_t *text, const xp_invocation_t *call)
{
    xp_value_t result = php_result(call);

    if (call->exception.type != XP_VALUE_MISSING) {
        xp_php_render_exception(text, php_secrets(call, true), call->exception.handle);
    } else if (result.type != XP_VALUE_MISSING) {
        xp_php_render_value(text, php_secrets(call, true), &result);
    } else {
        xp_text_add(text, "** exit or fatal error");
    }
}

static const xp_value_ops_t php_ops = {
    .argument = php_argument,
    .result = php_result,
    .element = php_element,
    .field = php_field,
    .count = php_count,
    .class_name = php_class_name,
    .secrets = php_secrets,
    .render = xp_php_render_value,
    .render_arguments = php_render_arguments,
    .render_outcome = php_render_outcome,
};

void xp_php_invocation_enter(xp_invocation_t *call, const zend_execute_data *frame)
{
    *call = (xp_invocation_t){
        .ops = &php_ops, .subject = frame, .argument_count = xp_php_argument_count(frame)};
}

void xp_php_invocation_leave(xp_invocation_t *call, const zend_execute_data *frame,
                             const zval *result, const zend_object *exception)
{
    *call = (xp_invocation_t){.ops = &php_ops};
    if (exception != NULL) {
        /* exit unwinds the stack with an object that is no Throwable. */
        if (instanceof_function(exception->ce, zend_ce_throwable)) {
            call->exception = (xp_value_t){.type = XP_VALUE_OBJECT, .handle = exception};
        }
    } else if (result != NULL) {
        /* PHP 8.1 clears the function when a closure of a built-in method returns. */
        call->subject = frame != NULL && frame->func != NULL ? frame : NULL;
        call->result = xp_php_value(result);
        if (call->result.type == XP_VALUE_MISSING) {
            call->result.type = XP_VALUE_NULL;
        }
    }
}
