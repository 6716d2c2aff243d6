/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/base/number.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include <cmocka.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define ANY (XP_NUMBER_SIGN | XP_NUMBER_EXPONENT)

static void numbers_are_read_exactly(void **state)
{
    static const struct {
        const char *text;
        unsigned flags;
        double number;
    } cases[] = {{"0.3", 0, 0.3},       {".5", 0, 0.5},
                 {"5.", 0, 5},          {"-1.1", XP_NUMBER_SIGN, -1.1},
                 {"+2E-3", ANY, 0.002}, {"1.7976931348623157e308", ANY, 1.7976931348623157e308}};
    double number;

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        assert_true(xp_number_parse(&number, cases[i].text, cases[i].flags));
        assert_true(number == cases[i].number);
    }
    assert_string_equal(xp_number_read(&number, "1.5ms", 0), "ms");
}

static void other_text_is_refused(void **state)
{
    static const char *const texts[] = {"",   ".",     "-",   "--1", " 1",   "1 ",   "1,5",
                                        "1e", "1e999", "inf", "nan", "0x10", "1.2.3"};
    double number;

    (void)state;
    for (size_t i = 0; i < COUNT(texts); i++) {
        assert_false(xp_number_parse(&number, texts[i], ANY));
    }
    assert_false(xp_number_parse(&number, "-1", XP_NUMBER_EXPONENT));
    assert_false(xp_number_parse(&number, "1e3", XP_NUMBER_SIGN));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_read_exactly),
        cmocka_unit_test(other_text_is_refused),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
