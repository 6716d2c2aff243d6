/* SPDX-License-Identifier: Apache-2.0 */

/* A monitor's identity: from a query's text, and from the API's parameters. */

#include <stdio.h>
#include <string.h>

#include <apr_cstr.h>

#include "engine/monitor/query_scanner.h"

#define REQUEST_MODULE "core"
#define REQUEST_NAME "request"
#define MODULE_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.-"

/* A hook's arity is its C parameter count. All but these take the request alone. */
static int32_t hook_arity(const char *hook)
{
    return strcmp(hook, "quick_handler") == 0 || strcmp(hook, "pre_read_request") == 0 ? 2 : 1;
}

static xp_target_kind_t kind_of(const xp_mfa_t *mfa)
{
    if (strcmp(mfa->mod, XP_MFA_FUNCTIONS) == 0) {
        return XP_TARGET_FUNCTION;
    }
    if (strncmp(mfa->mod, XP_MFA_HOOKS, strlen(XP_MFA_HOOKS)) != 0) {
        return XP_TARGET_METHOD;
    }
    return strcmp(xp_mfa_module(mfa), REQUEST_MODULE) == 0 && strcmp(mfa->fun, REQUEST_NAME) == 0
               ? XP_TARGET_REQUEST
               : XP_TARGET_HOOK;
}

/* Appends a word to one of the mfa's names. */
static bool store_name(char *name, xp_query_scanner_t *scanner, xp_word_t word, const char *what)
{
    size_t length = strlen(name);

    if (scanner->failed) {
        return false;
    }
    if (word.length == 0) {
        return xp_scanner_expected(scanner, what);
    }
    if (length + word.length > XP_QUERY_NAME_MAX) {
        return xp_scanner_fail(scanner, word.start, "a name may be at most %d bytes long",
                               XP_QUERY_NAME_MAX);
    }
    memcpy(name + length, word.start, word.length);
    return true;
}

/* Takes a sign that follows with no space between. */
static bool accept_joined(xp_query_scanner_t *scanner, const char *sign)
{
    if (strncmp(scanner->at, sign, strlen(sign)) != 0) {
        return false;
    }
    scanner->at += strlen(sign);
    return true;
}

/* Takes `A\B\c`, and drops a leading backslash. */
static xp_word_t take_qualified_name(xp_query_scanner_t *scanner)
{
    xp_word_t name;

    accept_joined(scanner, "\\");
    name = xp_scanner_word(scanner);
    while (name.length > 0 && accept_joined(scanner, "\\")) {
        if (xp_scanner_word(scanner).length == 0) {
            xp_scanner_expected(scanner, "a name after the backslash");
            break;
        }
        name.length = (size_t)(scanner->at - name.start);
    }
    return name;
}

static bool parse_hook(xp_mfa_t *mfa, xp_query_scanner_t *scanner)
{
    xp_word_t module = {scanner->at, strspn(scanner->at, MODULE_CHARACTERS)};

    scanner->at += module.length;
    if (module.length > 2 && strncmp(scanner->at - 2, ".c", 2) == 0) {
        module.length -= 2;
    }
    memcpy(mfa->mod, XP_MFA_HOOKS, sizeof(XP_MFA_HOOKS));
    if (!store_name(mfa->mod, scanner, module, "a module's name, such as mod_rewrite")) {
        return false;
    }
    if (!accept_joined(scanner, ":")) {
        return xp_scanner_expected(scanner, "':' and a hook's name");
    }
    return store_name(mfa->fun, scanner, xp_scanner_word(scanner),
                      "a hook's name, such as translate_name");
}

static bool parse_function(xp_mfa_t *mfa, xp_query_scanner_t *scanner, xp_word_t name)
{
    memcpy(mfa->mod, XP_MFA_FUNCTIONS, sizeof(XP_MFA_FUNCTIONS));
    return store_name(mfa->fun, scanner, name,
                      "a function, Class::method, hook:module:name or request");
}

static bool parse_names(xp_mfa_t *mfa, xp_query_scanner_t *scanner)
{
    const char *start = xp_scanner_peek(scanner);
    xp_word_t name;

    /* `hook::run` is a method; PrestaShop has such a class. */
    if (strncmp(start, "hook::", strlen("hook::")) != 0 && accept_joined(scanner, XP_MFA_HOOKS)) {
        return parse_hook(mfa, scanner);
    }
    /* An XProf client joins `mod` and `fun` with one more colon. */
    if (accept_joined(scanner, XP_MFA_FUNCTIONS ":") || accept_joined(scanner, XP_MFA_FUNCTIONS)) {
        return parse_function(mfa, scanner, take_qualified_name(scanner));
    }
    name = take_qualified_name(scanner);
    if (name.length > 0 && (accept_joined(scanner, "::") || accept_joined(scanner, ":"))) {
        return store_name(mfa->mod, scanner, name, "a class") &&
               store_name(mfa->fun, scanner, xp_scanner_word(scanner), "a method's name");
    }
    /* `\request` is PHP's function of that name. */
    if (name.start == start && name.length == strlen(REQUEST_NAME) &&
        strncmp(start, REQUEST_NAME, name.length) == 0) {
        memcpy(mfa->mod, XP_MFA_HOOKS REQUEST_MODULE, sizeof(XP_MFA_HOOKS REQUEST_MODULE));
        return store_name(mfa->fun, scanner, name, REQUEST_NAME);
    }
    if (name.length > 0 && strncmp(scanner->at, "->", 2) == 0 &&
        strncmp(scanner->at, "->message(", strlen("->message(")) != 0) {
        return xp_scanner_fail(scanner, scanner->at,
                               "expected '::' between a class and its method");
    }
    return parse_function(mfa, scanner, name);
}

static bool parse_arity(xp_mfa_t *mfa, xp_query_scanner_t *scanner)
{
    const char *start;
    int32_t arity;

    mfa->arity = xp_mfa_is_php(mfa) ? XP_ARITY_ANY : hook_arity(mfa->fun);
    if (!xp_scanner_accept(scanner, "/") || xp_scanner_accept(scanner, "_")) {
        return true;
    }
    start = scanner->at;
    if (!xp_scanner_integer(&arity, scanner, "a number of arguments", 0, XP_QUERY_ARGUMENTS_MAX)) {
        return false;
    }
    if (!xp_mfa_is_php(mfa) && arity != mfa->arity) {
        return xp_scanner_fail(scanner, start, "expected %d, the arity of this hook", mfa->arity);
    }
    mfa->arity = arity;
    return true;
}

bool xp_target_parse(xp_query_scanner_t *scanner)
{
    xp_mfa_t *mfa = &scanner->query->mfa;

    if (!parse_names(mfa, scanner)) {
        return false;
    }
    mfa->kind = (int32_t)kind_of(mfa);
    return parse_arity(mfa, scanner);
}

static bool copy_parameter(char *name, xp_problem_t *problem, const char *parameter,
                           const char *value)
{
    size_t length;

    value += *value == '\\';
    length = strlen(value);
    if (length == 0 || length > XP_QUERY_NAME_MAX) {
        xp_problem_set(problem, 0, "The parameter '%s' must be a name of 1 to %d bytes.", parameter,
                       XP_QUERY_NAME_MAX);
        return false;
    }
    memcpy(name, value, length + 1);
    return true;
}

bool xp_mfa_parse(xp_mfa_t *mfa, xp_problem_t *problem, const char *mod, const char *fun,
                  const char *arity)
{
    apr_int64_t number = XP_ARITY_ANY;

    memset(mfa, 0, sizeof(*mfa));
    if (!copy_parameter(mfa->mod, problem, "mod", mod) ||
        !copy_parameter(mfa->fun, problem, "fun", fun)) {
        return false;
    }
    if (strcmp(arity, "_") != 0 &&
        apr_cstr_strtoi64(&number, arity, 0, XP_QUERY_ARGUMENTS_MAX, 10) != APR_SUCCESS) {
        xp_problem_set(problem, 0, "The parameter 'arity' must be '_' or a number from 0 to %d.",
                       XP_QUERY_ARGUMENTS_MAX);
        return false;
    }
    mfa->kind = (int32_t)kind_of(mfa);
    mfa->arity = (int32_t)number;
    return true;
}

bool xp_mfa_equal(const xp_mfa_t *a, const xp_mfa_t *b)
{
    int (*compare)(const char *, const char *, size_t) =
        xp_mfa_is_php(a) ? apr_cstr_casecmpn : strncmp;

    return a->kind == b->kind && a->arity == b->arity &&
           compare(a->mod, b->mod, sizeof(a->mod)) == 0 &&
           compare(a->fun, b->fun, sizeof(a->fun)) == 0;
}
