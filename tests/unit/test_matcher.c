/* SPDX-License-Identifier: Apache-2.0 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>

#include "engine/monitor/matcher.h"
#include "tests/unit/json_invocation.h"

#include <cmocka.h>

static xp_matcher_t *matcher_of(const char *text)
{
    xp_problem_t problem;
    xp_query_t query;

    if (!xp_query_parse(&query, &problem, text)) {
        fail_msg("%s: %s", text, problem.message);
    }
    return xp_matcher_create(&query);
}

static json_t *json_of(const char *text)
{
    json_t *json = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    assert_non_null(json);
    return json;
}

/* Takes over the arguments. */
static bool accepts_json(const char *query, json_t *arguments)
{
    xp_matcher_t *matcher = matcher_of(query);
    xp_invocation_t call = invocation_of_json(arguments);
    bool accepted = xp_matcher_accepts_call(matcher, &call);

    xp_matcher_destroy(matcher);
    json_decref(arguments);
    return accepted;
}

static bool accepts(const char *query, const char *arguments)
{
    return accepts_json(query, json_of(arguments));
}

static bool holds(const char *guard, const char *arguments)
{
    char query[256];

    (void)snprintf(query, sizeof query, "f($a, $b) when %s", guard);
    return accepts(query, arguments);
}

static void test_arity_and_literal_parameters(void **state)
{
    (void)state;
    assert_true(accepts("f", "[1, 2]"));
    assert_true(accepts("f($a)", "[1, 2]"));
    assert_true(accepts("f/2", "[1, 2]"));
    assert_false(accepts("f/1", "[1, 2]"));
    assert_true(accepts("f(_, \"x\", -1.5, null, true)", "[0, \"x\", -1.5, null, true]"));
    assert_false(accepts("f(_, \"x\")", "[0, \"y\"]"));
    assert_false(accepts("f(1, $b) when $b == 2 or $b == 3", "[0, 3]"));
    assert_false(accepts("f -> message(false)", "[]"));
}

static void test_comparison_is_strict(void **state)
{
    (void)state;
    assert_true(holds("$a == 1", "[1]"));
    assert_false(holds("$a == 1", "[\"1\"]"));
    assert_false(holds("$a == 1", "[1.0]"));
    assert_false(holds("$a == false", "[0]"));
    assert_false(holds("$a == null", "[]"));
    assert_false(holds("$a != null", "[]"));
    assert_false(holds("$a != 1", "[\"x\"]"));
    assert_true(holds("not $a == 1", "[\"x\"]"));
    assert_true(holds("$a != false", "[\"x\"]"));
    assert_false(holds("$a !== false", "[false]"));
    assert_true(holds("$a > 1 and $a <= 1.5", "[1.5]"));
    assert_true(holds("$a < $b", "[9007199254740992, 9007199254740993]"));
    assert_false(holds("$a > 1", "[\"2\"]"));
    assert_true(holds("$a < $b and $b >= 'abc'", "[\"ab\", \"abc\"]"));
    assert_false(holds("$a == 'ab'", "[\"abc\"]"));
}

static void test_logic(void **state)
{
    (void)state;
    assert_true(holds("$a == 1 or $a == 2 and $b == 3", "[1, 0]"));
    assert_false(holds("($a == 1 or $a == 2) and $b == 3", "[1, 0]"));
    assert_false(holds("not $a == 1 and $b == 3", "[1, 0]"));
    assert_true(holds("!($a == 1 && $b == 3) || 1 == 2", "[1, 0]"));
}

static void test_strings(void **state)
{
    (void)state;
    assert_true(holds("$a contains 'lo w' and $a contains ''", "[\"hello world\"]"));
    assert_true(holds("$a starts_with 'he' and $a ends_with 'ld'", "[\"hello world\"]"));
    assert_false(holds("$a starts_with 'lo' or $a ends_with 'lo'", "[\"hello world\"]"));
    assert_false(holds("$a contains '1'", "[1]"));
    assert_true(holds("$a == \"a\\x00\\n\\\"\\q\"", "[\"a\\u0000\\n\\\"\\\\q\"]"));
    assert_true(holds("$a == 'a\\n'", "[\"a\\\\n\"]"));
    assert_true(holds("$a matches \"^/shop/\\d+$\"", "[\"/shop/12\"]"));
    assert_false(holds("$a matches \"^shop|x\"", "[\"/shop/12\"]"));
    assert_true(holds("$a matches \"(?i)(O)\\1\"", "[\"a\\nfoo\"]"));
}

static void test_paths_and_functions(void **state)
{
    const char *arguments = "[{\"ids\": [4, 5]}, {\"class\": \"Post\", \"message\": \"abc\"}]";

    (void)state;
    assert_true(holds("$a['ids'][1] == 5 and count($a['ids']) == 2", arguments));
    assert_true(holds("strlen($b->message) == 3 -> message($b->message)", arguments));
    assert_true(holds("type($a) == 'array' and type($b) == 'Post'", arguments));
    assert_false(holds("$a->ids != null or $b['message'] != null", arguments));
    assert_false(holds("count($b) >= 0 or strlen($a) >= 0 or $a['x'][0] != null", arguments));
}

static json_t *long_argument(size_t length, const char *end)
{
    char *bytes = malloc(length + 1);
    json_t *arguments;

    memset(bytes, 'a', length);
    memcpy(bytes + length - strlen(end), end, strlen(end) + 1);
    arguments = json_pack("[s]", bytes);
    free(bytes);
    return arguments;
}

static void test_long_strings(void **state)
{
    (void)state;
    for (size_t length = 100; length < 250000; length = length * 5 / 4) {
        assert_true(accepts_json("f($a) when $a contains 'xy'", long_argument(length, "xyz")));
        assert_true(accepts_json("f($a) when $a ends_with 'z'", long_argument(length, "xyz")));
        assert_false(accepts_json("f($a) when $a contains 'hunt'",
                                  long_argument(length, "hunter2hunter2 z")));
    }
    assert_false(accepts_json("f($a) when $a ends_with 'a'", long_argument(1000000, "z")));
    assert_false(accepts_json("f($a) when $a matches 'a$'", long_argument(5000, "z")));
    assert_true(accepts_json("f($a) when $a matches 'xyz$'", long_argument(4096, "xyz")));
    /* It would match, after some 2^4000 steps. */
    assert_false(accepts_json("f($a) when $a matches '(a|aa)+$|z'", long_argument(4000, "z")));
}

static void test_guards_cannot_guess_secrets(void **state)
{
    (void)state;
    assert_false(holds("$a starts_with 'h' or $a < 'z' or strlen($a) > 0", "[\"hunter2hunter2\"]"));
    assert_false(holds("$a contains 'hun'", "[\"is hunter2hunter2 it\"]"));
    assert_false(holds("$a contains 'token=a'", "[\"/x?token=abc&p=1\"]"));
    assert_false(holds("$a matches 'token=a'", "[\"/x?token=abc&p=1\"]"));
    assert_true(holds("$a ends_with '&p=1'", "[\"/x?token=abc&p=1\"]"));
    assert_false(holds("$a contains 'abc'", "[\"UPDATE t SET v = 'abc'\"]"));
    assert_true(holds("$a contains 'SET v'", "[\"UPDATE t SET v = 'abc'\"]"));
    assert_true(holds("$a contains 'abc'", "[\"SELECT v FROM t WHERE n = 'abc'\"]"));
    assert_false(holds("$a starts_with '$P$B'", "[\"$P$B55D6LjfHDkINU5wF.v2BuuzO0/XPk/\"]"));
}

static bool outcome_passes(const char *query, const char *result, const char *exception)
{
    xp_matcher_t *matcher = matcher_of(query);
    json_t *value = json_of(result != NULL ? result : exception);
    xp_invocation_t call = invocation_of_json(NULL);
    bool accepted;

    *(result != NULL ? &call.result : &call.exception) = value_of_json(value);
    accepted = xp_matcher_accepts_outcome(matcher, &call);
    xp_matcher_destroy(matcher);
    json_decref(value);
    return accepted;
}

static void test_retmatch(void **state)
{
    const char *thrown = "{\"class\": \"Oops\", \"code\": 7}";

    (void)state;
    assert_true(outcome_passes("f", NULL, thrown));
    assert_true(outcome_passes("#funlatency retmatch = ($ret == false), mfa = f", "false", NULL));
    assert_false(outcome_passes("#funlatency retmatch = ($ret == false), mfa = f", "0", NULL));
    assert_true(outcome_passes("#funlatency retmatch = 'x' , mfa = f", "\"x\"", NULL));
    assert_false(outcome_passes("#funlatency retmatch = $ret != false, mfa = f", NULL, thrown));
    assert_true(outcome_passes("#funlatency retmatch = $exception != null, mfa = f", NULL, thrown));
    assert_false(outcome_passes("#funlatency retmatch = $exception != null, mfa = f", "1", NULL));
    assert_true(outcome_passes(
        "#funlatency retmatch = type($exception) == 'Oops' and $exception->code == 7, mfa = f",
        NULL, thrown));
}

/* Takes over the arguments. */
static const char *label_of(const char *query, json_t *arguments)
{
    static char label[XP_LABEL_SIZE];
    xp_matcher_t *matcher = matcher_of(query);
    xp_invocation_t call = invocation_of_json(arguments);

    xp_matcher_label(label, matcher, &call);
    xp_matcher_destroy(matcher);
    json_decref(arguments);
    return label;
}

static void test_messages_and_labels(void **state)
{
    const char *one = "f($a) -> message($a)";
    const char *label;

    (void)state;
    assert_string_equal(label_of("f", json_of("[1]")), "[all]");
    assert_string_equal(label_of("f($a, $b) -> message($b, type($a), $a[0], 0.1, 2.0)",
                                 json_of("[null, \"a\\\"\\n\\u0001\"]")),
                        "[\"a\\\"\\n\\x01\", \"null\", undefined, 0.1, 2.0]");
    assert_string_equal(label_of(one, json_of("[\"<b>&\"]")), "[\"\\x3cb\\x3e\\x26\"]");
    assert_string_equal(label_of(one, json_of("[\"hunter2hunter2\"]")), "[[redacted]]");
    assert_string_equal(label_of(one, json_of("[\"/?pwd=x&a\"]")), "[\"/?pwd=[redacted]\\x26a\"]");
    assert_string_equal(label_of(one, json_of("[\"h: $P$B55D6LjfHDkINU5wF.v2BuuzO0/XPk/;\"]")),
                        "[\"h: [redacted];\"]");

    label = label_of("f($a) -> message($a, 7)", long_argument(100000, "z"));
    assert_string_equal(label + strlen(label) - strlen(", 7]"), ", 7]");
    assert_non_null(strstr(label_of(one, long_argument(100000, "z")), "a…\"(100000 bytes)]"));
    label = label_of(one, json_of("[\"<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<<\"]"));
    assert_string_equal(label + strlen(label) - strlen("…]"), "…]");
}

static void *count_matches(void *matcher)
{
    size_t matches = 0;

    for (int i = 0; i < 2000; i++) {
        json_t *arguments = json_pack("[s]", i % 4 == 0 ? "page 12" : "page x");
        xp_invocation_t call = invocation_of_json(arguments);

        matches += xp_matcher_accepts_call(matcher, &call);
        json_decref(arguments);
    }
    return matches == 500 ? matcher : NULL;
}

static void test_threads_share_a_matcher(void **state)
{
    xp_matcher_t *matcher = matcher_of("f($a) when $a matches '\\d+$'");
    pthread_t threads[4];

    (void)state;
    assert_non_null(count_matches(matcher));
    for (int i = 0; i < 4; i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, count_matches, matcher), 0);
    }
    for (int i = 0; i < 4; i++) {
        void *result;

        pthread_join(threads[i], &result);
        assert_non_null(result);
    }
    xp_matcher_destroy(matcher);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_arity_and_literal_parameters),
        cmocka_unit_test(test_comparison_is_strict),
        cmocka_unit_test(test_logic),
        cmocka_unit_test(test_strings),
        cmocka_unit_test(test_paths_and_functions),
        cmocka_unit_test(test_long_strings),
        cmocka_unit_test(test_guards_cannot_guess_secrets),
        cmocka_unit_test(test_retmatch),
        cmocka_unit_test(test_messages_and_labels),
        cmocka_unit_test(test_threads_share_a_matcher),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
