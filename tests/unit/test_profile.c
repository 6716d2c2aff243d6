/* SPDX-License-Identifier: Apache-2.0 */
/* The builder's limits, and the archive. The writers are tested against other tools, over HTTP. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>
#include <apr_strings.h>
#include <cmocka.h>

#include "engine/profile/archive.h"
#include "engine/profile/output.h"

static apr_pool_t *pool;

static xp_profile_t *make(void)
{
    return xp_profile_create("cpu", XP_UNIT_NANOSECONDS, pool);
}

static xp_frame_id_t frame(xp_profile_t *profile, const char *name, uint32_t line)
{
    return xp_profile_intern(profile, &(xp_profile_frame_t){.name = name, .line = line});
}

static xp_node_id_t call(xp_profile_t *profile, xp_node_id_t parent, const char *name)
{
    return xp_profile_child(profile, parent, frame(profile, name, 0));
}

static const char *name_of(const xp_profile_t *profile, xp_node_id_t node)
{
    size_t count;
    xp_frame_id_t id = xp_profile_nodes(&count, profile)[node].frame;

    return xp_profile_frames(&count, profile)[id].name;
}

static const char *written(const xp_profile_t *profile, xp_output_t output)
{
    static const xp_output_page_t no_page = {"", "", ""};
    xp_buffer_t *out = xp_buffer_create(pool);

    assert_int_equal(
        xp_output_write(out, profile, &(xp_output_options_t){.output = output}, &no_page, pool), 0);
    return apr_pstrmemdup(pool, out->data, out->length);
}

static void samples_without_a_stack_are_unknown(void **state)
{
    (void)state;
    xp_profile_t *profile = make();

    xp_profile_add(profile, XP_NODE_ROOT, 2, 20);
    xp_profile_add(profile, 12345, 1, 10);
    xp_profile_add(profile, call(profile, XP_NODE_ROOT, NULL), 4, 40);
    assert_string_equal(written(profile, XP_OUTPUT_COLLAPSED), "[unknown] 7\n");
}

static void a_deep_stack_ends_in_a_marker(void **state)
{
    (void)state;
    xp_profile_t *profile = make();
    xp_node_id_t node = XP_NODE_ROOT;
    size_t count;

    for (int i = 0; i < 10000; i++) {
        node = call(profile, node, "recurse");
    }
    xp_profile_add(profile, node, 1, 10);
    assert_int_equal(xp_profile_nodes(&count, profile)[node].depth, XP_PROFILE_MAX_DEPTH);
    assert_string_equal(name_of(profile, node), "[truncated]");
    assert_non_null(strstr(written(profile, XP_OUTPUT_COLLAPSED), ";recurse;[truncated] 1\n"));
}

static void a_full_profile_keeps_its_totals_and_its_archive_opens(void **state)
{
    (void)state;
    xp_profile_t *profile = make();
    xp_buffer_t *packed = xp_buffer_create(pool);
    xp_node_id_t node = XP_NODE_ROOT;
    size_t count;
    size_t count_again;

    for (uint32_t i = 0; i < 600; i++) {
        xp_node_id_t outer = xp_profile_child(profile, XP_NODE_ROOT, frame(profile, "outer", i));

        for (xp_frame_id_t inner = 0; inner < 1000; inner++) {
            node = xp_profile_child(profile, outer, frame(profile, "inner", inner));
            xp_profile_add(profile, node, 1, 10);
        }
    }
    assert_string_equal(name_of(profile, node), "[truncated]");
    xp_profile_nodes(&count, profile);
    assert_in_range(count, XP_PROFILE_MAX_NODES, XP_PROFILE_MAX_NODES + 2);

    xp_profile_pack(packed, profile, pool);
    assert_int_equal(xp_profile_unpack(&profile, packed->data, packed->length, pool), 0);
    xp_profile_nodes(&count_again, profile);
    assert_int_equal(count_again, count);
    assert_int_equal(xp_profile_total(profile).samples, 600000);
}

static void frames_beyond_the_limit_share_a_marker(void **state)
{
    (void)state;
    xp_profile_t *profile = make();

    for (uint32_t line = 0; line < XP_PROFILE_MAX_FRAMES; line++) {
        frame(profile, "f", line);
    }
    assert_string_equal(name_of(profile, call(profile, XP_NODE_ROOT, "late")), "[truncated]");
    assert_string_equal(name_of(profile, call(profile, XP_NODE_ROOT, "f")), "f");
}

static void a_long_name_is_cut_between_characters(void **state)
{
    (void)state;
    xp_profile_t *profile = make();
    char *name = "";

    for (int i = 0; i < 600; i++) {
        name = apr_pstrcat(pool, name, "é", NULL);
    }
    const char *kept = name_of(profile, call(profile, XP_NODE_ROOT, name));
    assert_in_range(strlen(kept), XP_PROFILE_MAX_NAME - 4, XP_PROFILE_MAX_NAME);
    assert_string_equal(kept + strlen(kept) - strlen("é…"), "é…");
    assert_int_equal(frame(profile, kept, 0), frame(profile, name, 0));
}

static void totals_saturate(void **state)
{
    (void)state;
    xp_profile_t *profile = make();

    xp_profile_add(profile, call(profile, XP_NODE_ROOT, "a"), 1, UINT64_MAX);
    xp_profile_add(profile, call(profile, XP_NODE_ROOT, "b"), 1, UINT64_MAX);
    assert_true(xp_profile_total(profile).value == INT64_MAX);
}

static void a_baseline_joins_by_frames_not_by_ids(void **state)
{
    (void)state;
    xp_profile_t *now = make();
    xp_profile_t *before = make();

    xp_profile_add(now, call(now, call(now, XP_NODE_ROOT, "main"), "kept"), 8, 80);
    xp_profile_add(before, call(before, XP_NODE_ROOT, "gone"), 1, 10);
    xp_profile_add(before, call(before, call(before, XP_NODE_ROOT, "main"), "kept"), 3, 30);
    xp_profile_describe(now)->requests = 4;
    xp_profile_describe(before)->requests = 2;
    xp_profile_compare(now, before, pool);
    assert_string_equal(written(now, XP_OUTPUT_COLLAPSED), "main;kept 6.000 8\ngone 2.000 0\n");
}

static void a_page_without_the_dashboard_holds_text(void **state)
{
    (void)state;
    xp_profile_t *profile = make();

    xp_profile_add(profile, call(profile, XP_NODE_ROOT, "<b>"), 1, 10);
    assert_non_null(strstr(written(profile, XP_OUTPUT_HTML), "[ 0] &#60;b&#62;\n\n</pre>"));
}

static xp_profile_t *random_profile(unsigned seed)
{
    xp_profile_t *profile = make();

    xp_profile_describe(profile)->dropped = seed;
    xp_profile_note(profile, "note", seed);
    for (uint64_t i = 0; i < 100; i++) {
        xp_node_id_t node = XP_NODE_ROOT;

        for (int depth = rand_r(&seed) % 6; depth > 0; depth--) {
            const char *name = apr_itoa(pool, rand_r(&seed) % 5);

            node = xp_profile_child(profile, node, frame(profile, name, rand_r(&seed) % 2));
        }
        if (xp_profile_info(profile)->dropped % 2 == 0) {
            xp_profile_add_at(profile, node, 1, 1000, i * 1000);
        } else {
            xp_profile_add(profile, node, 2, (uint64_t)rand_r(&seed) << 20);
            xp_profile_add_base(profile, node, 1, (uint64_t)rand_r(&seed));
        }
    }
    return profile;
}

static void an_archive_loses_nothing_and_damage_is_noticed(void **state)
{
    (void)state;
    for (unsigned seed = 0; seed < 20; seed++) {
        const xp_profile_t *profile = random_profile(seed);
        xp_buffer_t *packed = xp_buffer_create(pool);
        xp_profile_t *again;

        xp_profile_pack(packed, profile, pool);
        assert_int_equal(xp_profile_unpack(&again, packed->data, packed->length, pool), 0);
        assert_string_equal(written(again, XP_OUTPUT_JSON), written(profile, XP_OUTPUT_JSON));

        assert_int_equal(xp_profile_unpack(&again, packed->data, packed->length - 1, pool),
                         APR_EINVAL);
        packed->data[packed->length / 2] ^= 1;
        assert_int_equal(xp_profile_unpack(&again, packed->data, packed->length, pool), APR_EINVAL);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(samples_without_a_stack_are_unknown),
        cmocka_unit_test(a_deep_stack_ends_in_a_marker),
        cmocka_unit_test(a_full_profile_keeps_its_totals_and_its_archive_opens),
        cmocka_unit_test(frames_beyond_the_limit_share_a_marker),
        cmocka_unit_test(a_long_name_is_cut_between_characters),
        cmocka_unit_test(totals_saturate),
        cmocka_unit_test(a_baseline_joins_by_frames_not_by_ids),
        cmocka_unit_test(a_page_without_the_dashboard_holds_text),
        cmocka_unit_test(an_archive_loses_nothing_and_damage_is_noticed),
    };

    apr_initialize();
    apr_pool_create(&pool, NULL);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    apr_terminate();
    return failed;
}
