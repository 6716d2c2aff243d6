/* SPDX-License-Identifier: Apache-2.0 */
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "engine/monitor/query.h"

#include <cmocka.h>

static xp_query_t parsed(const char *text)
{
    xp_problem_t problem;
    xp_query_t query;

    if (!xp_query_parse(&query, &problem, text)) {
        fail_msg("%s: %s", text, problem.message);
    }
    assert_string_equal(query.text, text);
    return query;
}

static void assert_refused(const char *text, size_t column, const char *words)
{
    xp_problem_t problem;
    xp_query_t query;
    char position[32];

    if (xp_query_parse(&query, &problem, text)) {
        fail_msg("accepted: %s", text);
    }
    (void)snprintf(position, sizeof position, "column %zu:", problem.column);
    if ((column > 0 && problem.column != column) || !strstr(problem.message, position) ||
        !strstr(problem.message, words)) {
        fail_msg("%s: %s", text, problem.message);
    }
}

static void test_identity(void **state)
{
    static const struct {
        const char *text;
        xp_mfa_t mfa;
    } cases[] = {
        {"App\\Db\\Conn::query", {XP_TARGET_METHOD, XP_ARITY_ANY, "App\\Db\\Conn", "query"}},
        {" \\App\\slugify ", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "App\\slugify"}},
        {"strlen/1", {XP_TARGET_FUNCTION, 1, "php:", "strlen"}},
        {"f($a, _, 3)", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "f"}},
        {"f()", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "f"}},
        {"caf\xC3\xA9/0", {XP_TARGET_FUNCTION, 0, "php:", "caf\xC3\xA9"}},
        {"wpdb:query/1", {XP_TARGET_METHOD, 1, "wpdb", "query"}},
        {"php::App\\slugify/_", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "App\\slugify"}},
        {"php:strlen/1", {XP_TARGET_FUNCTION, 1, "php:", "strlen"}},
        {"\\php::run", {XP_TARGET_METHOD, XP_ARITY_ANY, "php", "run"}},
        {"hook::exec", {XP_TARGET_METHOD, XP_ARITY_ANY, "hook", "exec"}},
        {"hook:mod_dir:fixups", {XP_TARGET_HOOK, 1, "hook:mod_dir", "fixups"}},
        {"hook:mod_dir.c:fixups/1", {XP_TARGET_HOOK, 1, "hook:mod_dir", "fixups"}},
        {"hook:mod_cache:quick_handler", {XP_TARGET_HOOK, 2, "hook:mod_cache", "quick_handler"}},
        {"request", {XP_TARGET_REQUEST, 1, "hook:core", "request"}},
        {"hook:core:request/1", {XP_TARGET_REQUEST, 1, "hook:core", "request"}},
        {"\\request", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "request"}},
        {"requests", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "requests"}},
        {"#funlatency mfa=mfa", {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", "mfa"}},
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        xp_query_t query = parsed(cases[i].text);

        assert_string_equal(query.mfa.mod, cases[i].mfa.mod);
        assert_string_equal(query.mfa.fun, cases[i].mfa.fun);
        assert_int_equal(query.mfa.kind, cases[i].mfa.kind);
        assert_int_equal(query.mfa.arity, cases[i].mfa.arity);
    }
}

static bool addresses(const char *text, const char *mod, const char *fun, const char *arity)
{
    xp_query_t query = parsed(text);
    xp_problem_t problem;
    xp_mfa_t mfa;

    assert_true(xp_mfa_parse(&mfa, &problem, mod, fun, arity));
    return xp_mfa_equal(&query.mfa, &mfa);
}

static void test_api_parameters_address_a_query(void **state)
{
    xp_problem_t problem;
    xp_mfa_t mfa;

    (void)state;
    assert_true(addresses("App\\Conn::query", "\\app\\CONN", "Query", "_"));
    assert_true(addresses("f/1", "php:", "F", "1"));
    assert_true(addresses("request", "hook:core", "request", "1"));
    assert_false(addresses("f/1", "php:", "f", "_"));
    assert_false(addresses("f", "php", "f", "_"));
    assert_false(addresses("hook:mod_dir:fixups", "hook:mod_dir", "FIXUPS", "1"));

    assert_false(xp_mfa_parse(&mfa, &problem, "php:", "f", "1x"));
    assert_non_null(strstr(problem.message, "'arity'"));
    assert_false(xp_mfa_parse(&mfa, &problem, "php:", "f", ""));
    assert_false(xp_mfa_parse(&mfa, &problem, "", "f", "1"));
    assert_non_null(strstr(problem.message, "'mod'"));
}

static void test_options(void **state)
{
    xp_query_t query = parsed("wpdb::query");

    (void)state;
    assert_int_equal(query.graph_type, XP_GRAPH_PERCENTILES);
    assert_false(query.all_recursion || query.has_guard || query.has_retmatch || query.has_message);

    query = parsed("#funlatency recursion = all, retmatch = ($ret == false), mfa = walk/2");
    assert_true(query.all_recursion && query.has_retmatch && query.has_guard);

    query = parsed("#argdist enum = 5, mfa = get_option($name) -> message($name)");
    assert_int_equal(query.graph_type, XP_GRAPH_GRID);
    assert_int_equal(query.enum_size, 5);
    assert_true(query.has_message && !query.has_guard);
    assert_int_equal(parsed("#argdist mfa = f").enum_size, 10);
}

static void test_errors_name_the_column_and_the_remedy(void **state)
{
    static const struct {
        const char *text;
        size_t column;
        const char *words;
    } cases[] = {
        {"", 1, "expected a function"},
        {"f($n) when $n = 1", 15, "'=='"},
        {"\xC3\xA9($n) when $n = 1", 15, "'=='"},
        {"wpdb::", 7, "a method's name"},
        {"wpdb->query", 5, "'::'"},
        {"App\\", 5, "after the backslash"},
        {"f g", 3, "found 'g'"},
        {"f/x", 3, "from 0 to 255"},
        {"f/256", 3, "from 0 to 255"},
        {"f($a", 5, "',' or ')'"},
        {"f($a, $a)", 7, "no other parameter"},
        {"f(a)", 3, "$name"},
        {"f($a) when", 11, "the query ends"},
        {"f($a) when $b == 1", 12, "name $b"},
        {"f($a) when $ret == 1", 12, "retmatch"},
        {"f($a) when $a", 14, "contains"},
        {"f($a) when $a == \"x", 18, "closing \""},
        {"f($a) when $a == 9223372036854775808", 18, "64 bits"},
        {"f($a) when $a == 1e999", 18, "float"},
        {"f($a) when $a == 0x10", 18, "decimal"},
        {"f($a) when ($a == 1", 20, "')'"},
        {"f($a) when $a[1.5] == 1", 15, "key"},
        {"f($a) when $a->id() == 1", 16, "cannot call"},
        {"f($a) when $a matches $a", 23, "in quotes"},
        {"f($a) when $a matches \"a)(b\"", 23, "parenthesis"},
        {"f($a) -> $a", 10, "'message'"},
        {"f($a) -> message()", 18, "$parameter"},
        {"f\xFF", 2, "UTF-8"},
        {"hook:mod_dir", 13, "hook's name"},
        {"hook:mod_dir:fixups/2", 21, "expected 1"},
        {"request($r, $s)", 13, "at most 1 parameter"},
        {"request($r) when $r->url == \"/\"", 22, "unparsed_uri"},
        {"#latency mfa = f", 2, "'funlatency' or 'argdist'"},
        {"#funlatency enum = 5, mfa = f", 13, "'retmatch'"},
        {"#funlatency recursion = 2, mfa = f", 25, "'all'"},
        {"#funlatency retmatch = $a == 1, mfa = f($a)", 24, "$ret or $exception"},
        {"#argdist enum = 1, mfa = f", 17, "from 2 to 100"},
        {"#argdist enum = 2, enum = 3, mfa = f", 20, "only once"},
        {"#argdist enum = 2 mfa = f", 19, "','"},
    };

    (void)state;
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        assert_refused(cases[i].text, cases[i].column, cases[i].words);
    }
}

static const char *repeated(const char *start, const char *piece, int count, const char *end)
{
    static char text[2 * XP_QUERY_TEXT_MAX];
    int length = snprintf(text, sizeof text, "%s", start);

    while (count-- > 0) {
        length += snprintf(text + length, sizeof text - (size_t)length, "%s", piece);
    }
    (void)snprintf(text + length, sizeof text - (size_t)length, "%s", end);
    return text;
}

static void test_limits(void **state)
{
    (void)state;
    parsed(repeated("f", " ", 2047, ""));
    assert_refused(repeated("f", " ", 2048, ""), 2049, "at most 2048 bytes");
    parsed(repeated("", "f", 255, ""));
    assert_refused(repeated("", "f", 256, ""), 1, "at most 255 bytes");
    parsed(repeated("f($a) when ", "not ", 32, "$a == 1"));
    assert_refused(repeated("f($a) when ", "not ", 33, "$a == 1"), 0, "at most 32 deep");
    assert_refused(repeated("f($a) when ", "(", 1000, ""), 0, "at most 32 deep");
    assert_refused(repeated("f($a) when ", "count(", 300, ""), 0, "at most 32 deep");
    assert_refused(repeated("f($a) when $a", "[0]", 300, " == 1"), 0, "at most 256 terms");
    assert_refused(repeated("f($a) when ", "$a matches 'x' or ", 9, "1 == 1"), 0, "at most 8 reg");
    assert_refused(repeated("f -> message(", "1, ", 16, "1)"), 0, "at most 16 terms");
    assert_refused(repeated("f(", "_,", 255, "_)"), 0, "at most 255 parameters");
}

static void test_any_scribble_before_the_text_is_noticed(void **state)
{
    xp_query_t query = parsed("#argdist mfa = a::b($x) when $x matches 'y'");
    unsigned char *bytes = (unsigned char *)&query;

    (void)state;
    assert_true(xp_query_is_valid(&query));
    for (size_t i = 0; i < offsetof(xp_query_t, text); i++) {
        bytes[i] ^= 1;
        assert_false(xp_query_is_valid(&query));
        bytes[i] ^= 1;
    }
    memset(query.text, 'a', sizeof query.text);
    assert_false(xp_query_is_valid(&query));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_identity),
        cmocka_unit_test(test_api_parameters_address_a_query),
        cmocka_unit_test(test_options),
        cmocka_unit_test(test_errors_name_the_column_and_the_remedy),
        cmocka_unit_test(test_limits),
        cmocka_unit_test(test_any_scribble_before_the_text_is_noticed),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
