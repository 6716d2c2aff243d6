/* SPDX-License-Identifier: Apache-2.0 */
/* Everything that reads a visitor's or a script's text while a request is recorded. */
#include "tests/fuzz/fuzz.h"

#include <string.h>

#include "engine/protocol/aws.h"
#include "engine/redact/redact.h"

#define SECRET "PlantedHunter2"

static char buffer[300];

static xp_text_t *fresh(void)
{
    static xp_text_t text;

    xp_text_init(&text, buffer, sizeof buffer);
    return &text;
}

static void check_output(void)
{
    const char *text = buffer;

    XP_FUZZ_CHECK(!strstr(buffer, SECRET));
    for (size_t left = strlen(text), step; left > 0; left -= step, text += step) {
        step = xp_utf8_length(text, left);
        XP_FUZZ_CHECK(step > 0);
    }
}

static void read_as_aws(const char *text, size_t size)
{
    xp_aws_call_t call = {"", ""};

    xp_aws_read_header(&call, text, size);
    xp_aws_read_form(&call, text, size);
    xp_aws_resolve(&call, "GET", text, size);
    xp_aws_read_provider(&call, text, size);
    xp_aws_resolve(&call, "PUT", text, size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const names[] = {"q", "Cookie", "Set-Cookie", "Authorization", "PWD"};
    static xp_redact_rules_t *rules;
    static xp_secrets_t secrets;
    const char *text = (const char *)data;

    rules = rules ? rules : xp_redact_rules_create(NULL);
    xp_secrets_init(&secrets, rules);
    xp_secrets_add(&secrets, SECRET, strlen(SECRET));
    xp_redact_is_secret_name(rules, text, size);
    for (xp_sql_dialect_t dialect = 1; dialect <= XP_SQL_ALL_RULES; dialect++) {
        xp_redact_sql(fresh(), &secrets, dialect, text, size);
        check_output();
    }
    xp_redact_sql_error(fresh(), &secrets, text, size);
    check_output();
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        xp_field_t field = {XP_FIELD_HEADER, names[i], strlen(names[i]), text, size};

        xp_redact_field(fresh(), &secrets, &field);
        check_output();
        xp_secrets_learn_field(&secrets, &field);
    }
    read_as_aws(text, size);
    return 0;
}
