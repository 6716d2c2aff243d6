/* SPDX-License-Identifier: Apache-2.0 */

/* The input is a query, then a NUL and the bytes of the first argument that it is run on. */

#include "engine/monitor/matcher.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/json_invocation.h"

static void check_is_text(const char *text)
{
    for (size_t left = strlen(text), step; left > 0; left -= step, text += step) {
        step = xp_utf8_length(text, left);
        XP_FUZZ_CHECK(step > 0);
    }
}

static void run(const xp_matcher_t *matcher, const char *bytes, size_t length)
{
    json_t *arguments =
        json_pack("[o, i, {s: [f, n]}, {s: s}]", json_stringn_nocheck(bytes, length), 7, "a", 1.5,
                  "class", "Post");
    xp_invocation_t call = invocation_of_json(arguments);
    char label[XP_LABEL_SIZE];
    char shown[1024];
    xp_text_t text;

    call.result = call.ops->argument(&call, 0);
    xp_matcher_accepts_call(matcher, &call);
    xp_matcher_accepts_outcome(matcher, &call);

    xp_text_init(&text, shown, 4 + length % (sizeof shown - 4));
    xp_matcher_render_arguments(&text, matcher, &call);
    XP_FUZZ_CHECK(strlen(shown) == text.length && text.length < text.size);
    XP_FUZZ_CHECK(strstr(shown, "hunter2hunter2") == NULL);
    check_is_text(shown);

    xp_matcher_label(label, matcher, &call);
    XP_FUZZ_CHECK(label[0] == '[' && label[strlen(label) - 1] == ']' && !strpbrk(label, "<>&"));
    check_is_text(label);
    json_decref(arguments);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = xp_fuzz_string(data, size);
    size_t used = strlen(text) < size ? strlen(text) + 1 : size;
    xp_matcher_t *matcher;
    xp_problem_t problem;
    xp_query_t query;

    if (!xp_query_parse(&query, &problem, text)) {
        XP_FUZZ_CHECK(problem.column >= 1 && problem.column <= strlen(text) + 1);
        check_is_text(problem.message);
        return 0;
    }
    XP_FUZZ_CHECK(strcmp(query.text, text) == 0);
    matcher = xp_matcher_create(&query);
    XP_FUZZ_CHECK(matcher != NULL);
    run(matcher, (const char *)data + used, size - used);
    xp_matcher_destroy(matcher);
    return 0;
}
