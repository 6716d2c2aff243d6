/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/monitor/matcher.h"

#include <stdlib.h>
#include <string.h>

#include "engine/monitor/program.h"
#include "engine/monitor/render.h"
#include "engine/monitor/value_redact.h"

struct xp_matcher_t {
    xp_query_t query;
    xp_program_t program;
};

/* A string that a test reads. Its bytes may stop short of its end. */
typedef struct {
    xp_value_t value;
    bool whole;
    xp_value_redactor_t redactor;
} operand_t;

xp_matcher_t *xp_matcher_create(const xp_query_t *query)
{
    xp_matcher_t *matcher = malloc(sizeof *matcher);

    if (matcher == NULL) {
        return NULL;
    }
    matcher->query = *query;
    if (!xp_program_load(&matcher->program, &matcher->query)) {
        free(matcher);
        return NULL;
    }
    return matcher;
}

void xp_matcher_destroy(xp_matcher_t *matcher)
{
    if (matcher != NULL) {
        xp_program_clear(&matcher->program);
        free(matcher);
    }
}

const xp_query_t *xp_matcher_query(const xp_matcher_t *matcher)
{
    return &matcher->query;
}

/* The names of PHP's get_debug_type(). */
static xp_value_t type_of(const xp_invocation_t *call, const xp_value_t *value)
{
    static const char *const names[] = {
        [XP_VALUE_NULL] = "null",         [XP_VALUE_BOOL] = "bool",     [XP_VALUE_INT] = "int",
        [XP_VALUE_FLOAT] = "float",       [XP_VALUE_STRING] = "string", [XP_VALUE_ARRAY] = "array",
        [XP_VALUE_RESOURCE] = "resource",
    };
    const char *name =
        value->type == XP_VALUE_OBJECT ? call->ops->class_name(value) : names[value->type];

    return xp_value_string(name, strlen(name));
}

static xp_value_t apply(const xp_node_t *node, const xp_invocation_t *call, const xp_value_t *to)
{
    if (to->type == XP_VALUE_MISSING || to->type == XP_VALUE_SECRET) {
        return *to;
    }
    if (node->kind == XP_NODE_TYPE) {
        return type_of(call, to);
    }
    if (node->kind == XP_NODE_STRLEN && to->type == XP_VALUE_STRING) {
        return xp_value_redact_withholds(call->ops->secrets(call, false), to)
                   ? xp_value_of_type(XP_VALUE_SECRET)
                   : xp_value_integer((int64_t)to->string.length);
    }
    if (node->kind == XP_NODE_COUNT && to->type == XP_VALUE_ARRAY) {
        return xp_value_integer(call->ops->count(to));
    }
    if (node->kind == XP_NODE_ELEMENT && to->type == XP_VALUE_ARRAY) {
        return call->ops->element(to, &node->value);
    }
    if (node->kind == XP_NODE_FIELD && to->type == XP_VALUE_OBJECT) {
        return call->ops->field(to, &node->value);
    }
    return xp_value_of_type(XP_VALUE_MISSING);
}

static xp_value_t evaluate(const xp_node_t *node, const xp_invocation_t *call)
{
    xp_value_t operand;

    switch (node->kind) {
    case XP_NODE_LITERAL:
        return node->value;
    case XP_NODE_ARGUMENT:
        return call->ops->argument(call, (unsigned)node->value.integer);
    case XP_NODE_RESULT:
        return call->ops->result(call);
    case XP_NODE_EXCEPTION:
        return call->exception.type == XP_VALUE_MISSING ? xp_value_of_type(XP_VALUE_NULL)
                                                        : call->exception;
    default:
        operand = evaluate(node->left, call);
        return apply(node, call, &operand);
    }
}

static bool order_passes(xp_node_kind_t test, int order)
{
    switch (test) {
    case XP_NODE_EQUAL:
        return order == 0;
    case XP_NODE_NOT_EQUAL:
        return order != 0;
    case XP_NODE_LESS:
        return order < 0;
    case XP_NODE_LESS_EQUAL:
        return order <= 0;
    case XP_NODE_GREATER:
        return order > 0;
    case XP_NODE_GREATER_EQUAL:
        return order >= 0;
    default:
        return false;
    }
}

static bool is_equality(xp_node_kind_t test)
{
    return test == XP_NODE_EQUAL || test == XP_NODE_NOT_EQUAL;
}

static bool is_number(const xp_value_t *value)
{
    return value->type == XP_VALUE_INT || value->type == XP_VALUE_FLOAT;
}

static bool numbers_pass(xp_node_kind_t test, const xp_value_t *a, const xp_value_t *b)
{
    double x = a->type == XP_VALUE_INT ? (double)a->integer : a->real;
    double y = b->type == XP_VALUE_INT ? (double)b->integer : b->real;

    if (a->type == XP_VALUE_INT && b->type == XP_VALUE_INT) {
        return order_passes(test, (a->integer > b->integer) - (a->integer < b->integer));
    }
    /* As with PHP's ===, 1 is not 1.0, and NAN is not itself. */
    if ((is_equality(test) && a->type != b->type) || __builtin_isunordered(x, y)) {
        return test == XP_NODE_NOT_EQUAL;
    }
    return order_passes(test, (x > y) - (x < y));
}

static bool read_operand(operand_t *operand, const xp_node_t *node, const xp_value_t *string,
                         const xp_secrets_t *secrets, size_t wanted)
{
    operand->value = *string;
    operand->whole = true;
    if (node->kind != XP_NODE_LITERAL && node->kind != XP_NODE_TYPE) {
        operand->value =
            xp_value_redact_string(&operand->redactor, &operand->whole, secrets, string, wanted);
    }
    return operand->value.type == XP_VALUE_STRING;
}

static bool bytes_pass(const xp_node_t *test, const operand_t *left, const xp_value_t *right)
{
    const char *a = left->value.string.bytes;
    const char *b = right->string.bytes;
    size_t a_length = left->value.string.length;
    size_t b_length = right->string.length;
    int order;

    switch (test->kind) {
    case XP_NODE_CONTAINS:
        return memmem(a, a_length, b, b_length) != NULL;
    case XP_NODE_STARTS_WITH:
        return a_length >= b_length && memcmp(a, b, b_length) == 0;
    case XP_NODE_ENDS_WITH:
        return left->whole && a_length >= b_length &&
               memcmp(a + a_length - b_length, b, b_length) == 0;
    default:
        order = memcmp(a, b, a_length < b_length ? a_length : b_length);
        if (order == 0) {
            order = a_length == b_length ? !left->whole : a_length > b_length ? 1 : -1;
        }
        return order_passes(test->kind, order);
    }
}

/* Not inlined: its buffers must not be part of each level of a guard's recursion. */
__attribute__((noinline)) static bool strings_pass(const xp_node_t *test,
                                                   const xp_invocation_t *call, const xp_value_t *a,
                                                   const xp_value_t *b)
{
    const xp_secrets_t *secrets = call->ops->secrets(call, false);
    bool reads_all = test->kind == XP_NODE_CONTAINS || test->kind == XP_NODE_ENDS_WITH;
    operand_t left;
    operand_t right;

    if (test->kind == XP_NODE_MATCHES) {
        return read_operand(&left, test->left, a, secrets, XP_PATTERN_SUBJECT_MAX + 1) &&
               xp_pattern_matches(test->pattern, left.value.string.bytes, left.value.string.length);
    }
    return read_operand(&right, test->right, b, secrets, SIZE_MAX) &&
           read_operand(&left, test->left, a, secrets,
                        reads_all ? SIZE_MAX : right.value.string.length + 1) &&
           bytes_pass(test, &left, &right.value);
}

/* Any type may be compared with these constants: a string must pass `$ret != false`. */
static bool is_constant(const xp_node_t *node)
{
    return node->kind == XP_NODE_LITERAL &&
           (node->value.type == XP_VALUE_NULL || node->value.type == XP_VALUE_BOOL);
}

static bool test_passes(const xp_node_t *test, const xp_invocation_t *call)
{
    xp_value_t a = evaluate(test->left, call);
    xp_value_t b = test->kind == XP_NODE_MATCHES ? a : evaluate(test->right, call);

    if (a.type == XP_VALUE_MISSING || b.type == XP_VALUE_MISSING) {
        return false;
    }
    if (a.type == XP_VALUE_STRING && b.type == XP_VALUE_STRING) {
        return strings_pass(test, call, &a, &b);
    }
    if (is_number(&a) && is_number(&b)) {
        return numbers_pass(test->kind, &a, &b);
    }
    if (!is_equality(test->kind)) {
        return false;
    }
    if (a.type != b.type) {
        return test->kind == XP_NODE_NOT_EQUAL &&
               (is_constant(test->left) || is_constant(test->right));
    }
    switch (a.type) {
    case XP_VALUE_NULL:
        return order_passes(test->kind, 0);
    case XP_VALUE_BOOL:
        return order_passes(test->kind, a.boolean != b.boolean);
    case XP_VALUE_OBJECT:
    case XP_VALUE_RESOURCE:
        return order_passes(test->kind, a.handle != b.handle);
    default:
        return false;
    }
}

static bool passes(const xp_node_t *guard, const xp_invocation_t *call)
{
    switch (guard->kind) {
    case XP_NODE_AND:
        return passes(guard->left, call) && passes(guard->right, call);
    case XP_NODE_OR:
        return passes(guard->left, call) || passes(guard->right, call);
    case XP_NODE_NOT:
        return !passes(guard->left, call);
    case XP_NODE_NEVER:
        return false;
    default:
        return test_passes(guard, call);
    }
}

bool xp_matcher_accepts_call(const xp_matcher_t *matcher, const xp_invocation_t *call)
{
    const xp_mfa_t *mfa = &matcher->query.mfa;

    if (xp_mfa_is_php(mfa) && mfa->arity != XP_ARITY_ANY &&
        (unsigned)mfa->arity != call->argument_count) {
        return false;
    }
    return matcher->program.guard == NULL || passes(matcher->program.guard, call);
}

bool xp_matcher_accepts_outcome(const xp_matcher_t *matcher, const xp_invocation_t *call)
{
    return matcher->program.retmatch == NULL || passes(matcher->program.retmatch, call);
}

void xp_matcher_render_arguments(xp_text_t *text, const xp_matcher_t *matcher,
                                 const xp_invocation_t *call)
{
    const xp_program_t *program = &matcher->program;
    const xp_secrets_t *secrets;
    xp_text_t *item;
    xp_list_t list;

    if (program->message_count == 0) {
        call->ops->render_arguments(text, call);
        return;
    }
    secrets = call->ops->secrets(call, true);
    xp_list_open(&list, text, program->message_count);
    for (size_t i = 0; (item = xp_list_next(&list)) != NULL; i++) {
        xp_value_t value = evaluate(program->message[i], call);

        if (value.type >= XP_VALUE_ARRAY) {
            call->ops->render(item, secrets, &value);
        } else {
            xp_render_scalar(item, secrets, &value, SIZE_MAX);
        }
    }
    xp_list_close(&list);
}

void xp_matcher_label(char label[XP_LABEL_SIZE], const xp_matcher_t *matcher,
                      const xp_invocation_t *call)
{
    char rendered[XP_LABEL_SIZE];
    xp_text_t text;

    xp_text_init(&text, rendered, sizeof rendered);
    xp_matcher_render_arguments(&text, matcher, call);

    /* Visitors choose labels, and XProf's own GUI puts them into its page as HTML. */
    xp_text_init(&text, label, XP_LABEL_SIZE - 1);
    for (const char *at = rendered; *at != '\0';) {
        size_t plain = strcspn(at, "<>&");

        xp_text_add_bytes(&text, at, plain);
        at += plain;
        if (*at != '\0') {
            xp_text_printf(&text, "\\x%02x", (unsigned)*at++);
        }
    }
    if (text.cut) {
        memcpy(label + text.length, "]", sizeof "]");
    }
}
