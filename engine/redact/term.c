/* SPDX-License-Identifier: Apache-2.0 */
/* Redacts a search term by the steps that the recording of a request takes. */
#include "engine/redact/redact.h"

void xp_redact_term(xp_text_t *out, const xp_redact_rules_t *rules, xp_term_kind_t kind,
                    const char *name, const char *term)
{
    xp_field_t field = {kind == XP_TERM_COOKIE   ? XP_FIELD_COOKIE
                        : kind == XP_TERM_HEADER ? XP_FIELD_HEADER
                                                 : XP_FIELD_PARAMETER,
                        name ? name : "", name ? strlen(name) : 0, term, strlen(term)};
    xp_secrets_t secrets;

    xp_secrets_init(&secrets, rules);
    if (kind == XP_TERM_SQL) {
        xp_redact_sql(out, &secrets, XP_SQL_MYSQL, term, field.value_length);
    } else if (kind == XP_TERM_MESSAGE) {
        xp_redact_text(out, &secrets, term, field.value_length);
    } else {
        xp_secrets_learn_field(&secrets, &field);
        xp_redact_field(out, &secrets, &field);
    }
}
