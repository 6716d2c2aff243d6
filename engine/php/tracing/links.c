/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/tracing/links.h"

#include "engine/php/tracing/run.h"

#define PATH_LIMIT 1024

/* As it loads a plugin whose directory is a symlink, WordPress adds link => target to this array.
 */
void xp_links_record(void)
{
    zval *paths = zend_hash_str_find_ind(&EG(symbol_table), ZEND_STRL("wp_plugin_paths"));
    const zend_string *link;
    const zval *target;
    size_t count = 0;

    if (!paths) {
        return;
    }
    ZVAL_DEREF(paths);
    if (Z_TYPE_P(paths) != IS_ARRAY) {
        return;
    }
    ZEND_HASH_FOREACH_STR_KEY_VAL(Z_ARRVAL_P(paths), link, target) {
        if (count++ == XP_TRACE_MAX_LINKS) {
            break;
        }
        if (link && Z_TYPE_P(target) == IS_STRING) {
            xp_journal_event(&xp_run.journal, XP_EVENT_LINK, NULL, 0);
            xp_journal_bytes(&xp_run.journal, ZSTR_VAL(link), ZSTR_LEN(link), PATH_LIMIT);
            xp_journal_bytes(&xp_run.journal, Z_STRVAL_P(target), Z_STRLEN_P(target), PATH_LIMIT);
        }
    }
    ZEND_HASH_FOREACH_END();
}
