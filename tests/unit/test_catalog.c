/* SPDX-License-Identifier: Apache-2.0 */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>

#include "engine/monitor/callees.h"
#include "engine/monitor/completion.h"

#include <cmocka.h>

#define NAMES 3000
#define WRITERS 4

static int make_catalog(void **state)
{
    *state = calloc(1, XP_CATALOG_SIZE);
    return *state == NULL;
}

static int free_catalog(void **state)
{
    free(*state);
    return 0;
}

static xp_symbol_t intern_number(xp_catalog_t *catalog, const char *prefix, int number)
{
    char name[32];
    int length = snprintf(name, sizeof name, "%s%d", prefix, number);

    return xp_catalog_intern(catalog, XP_SYMBOL_FUNCTION, 0, name, (size_t)length);
}

/* Declares f0 to f2999, each of which calls the next, and as many methods of a class. */
static void *declare_all(void *catalog)
{
    xp_symbol_t class = xp_catalog_intern(catalog, XP_SYMBOL_CLASS, 0, "c", 1);

    for (int i = 0; i < NAMES; i++) {
        char name[32];
        xp_symbol_t callees[] = {
            intern_number(catalog, "f", i + 1),
            xp_catalog_intern(catalog, XP_SYMBOL_METHOD, 0, "f0", 2),
        };
        xp_symbol_info_t info = {.kind = XP_SYMBOL_FUNCTION,
                                 .name = name,
                                 .length = (size_t)snprintf(name, sizeof name, "f%d", i),
                                 .links = callees,
                                 .link_count = 2};

        xp_catalog_declare(catalog, &info);
        info.kind = XP_SYMBOL_METHOD;
        info.owner = class;
        xp_catalog_declare(catalog, &info);
    }
    return NULL;
}

static void test_racing_writers_agree(void **state)
{
    pthread_t writers[WRITERS];
    xp_symbol_info_t info;
    int declared = 0;

    for (int i = 0; i < WRITERS; i++) {
        assert_int_equal(pthread_create(&writers[i], NULL, declare_all, *state), 0);
    }
    for (int i = 0; i < WRITERS; i++) {
        pthread_join(writers[i], NULL);
    }
    for (uint32_t cursor = 0; xp_catalog_next(&info, &cursor, *state) != 0;) {
        declared++;
    }
    assert_int_equal(declared, 2 * NAMES);
    for (int i = 0; i < NAMES; i++) {
        assert_true(xp_catalog_read(&info, *state, intern_number(*state, "F", i)));
        assert_int_equal(info.link_count, 2);
        assert_int_equal(info.links[0], intern_number(*state, "f", i + 1));
    }
}

static void test_the_same_code_takes_no_more_room(void **state)
{
    void *before = malloc(XP_CATALOG_SIZE);

    declare_all(*state);
    memcpy(before, *state, XP_CATALOG_SIZE);
    declare_all(*state);
    assert_memory_equal(before, *state, XP_CATALOG_SIZE);
    free(before);
}

static void test_a_full_catalog_keeps_what_it_has(void **state)
{
    xp_symbol_t first = intern_number(*state, "function_number_", 0);
    int count = 1;

    while (intern_number(*state, "function_number_", count) != 0) {
        count++;
    }
    assert_in_range(count, 80000, 131072);
    assert_int_equal(intern_number(*state, "function_number_", 0), first);
}

static void test_the_newest_files_are_remembered(void **state)
{
    const uint64_t step = 0x9E3779B97F4A7C15ULL;

    for (uint64_t i = 1; i <= 200000; i++) {
        xp_catalog_add_file(*state, i * step);
    }
    for (uint64_t i = 195000; i <= 200000; i++) {
        assert_true(xp_catalog_has_file(*state, i * step));
        assert_false(xp_catalog_has_file(*state, (i + 10000) * step));
    }
}

/* Under ASan, any read outside the region ends the test. */
static void test_scribbles_never_yield_a_bad_query(void **state)
{
    xp_mfa_t mfa = {XP_TARGET_FUNCTION, XP_ARITY_ANY, "php:", ""};
    uint32_t *words = *state;
    unsigned seed = 1;
    int listed = 0;
    apr_pool_t *pool;

    apr_pool_create(&pool, NULL);
    declare_all(*state);
    for (int round = 0; round < 30; round++) {
        const apr_array_header_t *callees;
        xp_completion_t completion;

        for (int i = 0; i < 2000; i++) {
            size_t at = (size_t)rand_r(&seed) % (XP_CATALOG_SIZE / 4 / sizeof *words);

            words[at] = (uint32_t)rand_r(&seed) >> (rand_r(&seed) % 32);
        }
        (void)snprintf(mfa.fun, sizeof mfa.fun, "f%d", round);
        callees = xp_callees_of(*state, &mfa, pool);
        for (int i = 0; i < callees->nelts; i++, listed++) {
            xp_problem_t problem;
            xp_query_t query;

            assert_true(xp_query_parse(&query, &problem, APR_ARRAY_IDX(callees, i, const char *)));
        }
        xp_complete(&completion, round % 2 ? "f1" : "c::", *state, apr_array_make(pool, 0, 1),
                    pool);
        assert_in_range(completion.matches->nelts, 0, XP_COMPLETION_MATCHES_MAX);
        declare_all(*state);
        apr_pool_clear(pool);
    }
    assert_true(listed > 0);
    apr_pool_destroy(pool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(test_racing_writers_agree, make_catalog, free_catalog),
        cmocka_unit_test_setup_teardown(test_the_same_code_takes_no_more_room, make_catalog,
                                        free_catalog),
        cmocka_unit_test_setup_teardown(test_a_full_catalog_keeps_what_it_has, make_catalog,
                                        free_catalog),
        cmocka_unit_test_setup_teardown(test_the_newest_files_are_remembered, make_catalog,
                                        free_catalog),
        cmocka_unit_test_setup_teardown(test_scribbles_never_yield_a_bad_query, make_catalog,
                                        free_catalog),
    };
    int failed;

    apr_initialize();
    failed = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failed;
}
