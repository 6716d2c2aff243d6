/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/core/lookup.h"

#define MAX_NAME_LENGTH 255

void *xp_find_by_name(const HashTable *table, const char *name)
{
    char key[MAX_NAME_LENGTH + 1];
    size_t length = strnlen(name, sizeof key);

    if (length == sizeof key) {
        return NULL;
    }
    zend_str_tolower_copy(key, name, length);
    return zend_hash_str_find_ptr(table, key, length);
}
