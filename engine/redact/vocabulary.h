/* SPDX-License-Identifier: Apache-2.0 */
#ifndef XP_REDACT_VOCABULARY_H
#define XP_REDACT_VOCABULARY_H

#include "engine/redact/redact.h"

/* The words that say what a name holds. names.c looks for them. */

/** Where in a name a word counts. The parts of `user[home_phone]` are `user` and `home_phone`. */
enum {
    XP_ANYWHERE = 0,
    XP_STARTS_WORD = 1,
    XP_ENDS_WORD = 2, /* so `oauth` and `api_key` match, `author` and `keyword` do not */
    XP_STARTS_PART = 4,
    XP_ENDS_PART = 8, /* but for digits and fillers: `phone_number2` matches, `phone_model` not */
    XP_WHOLE_WORD = XP_STARTS_WORD | XP_ENDS_WORD,
    XP_LAST_WORD = XP_STARTS_WORD | XP_ENDS_PART,
    XP_WHOLE_PART = XP_STARTS_PART | XP_ENDS_PART,
};

typedef struct {
    xp_name_kind_t kind;
    unsigned place;
    /** Between commas. Case and accents do not matter. A space matches any separator, or none. */
    const char *words;
} xp_word_list_t;

/** Ends with a list whose `words` is NULL. */
extern const xp_word_list_t xp_vocabulary[];

/** Words that may follow one that must end its part. Lower case, ending with NULL. */
extern const char *const xp_filler_words[];

/** How a checkbox's name starts, as `nopass` and `show_password` do. Lower case, ending with NULL.
 */
extern const char *const xp_switch_words[];

/** Whole names that are plain whatever words they hold. Lower case, ending with NULL. */
extern const char *const xp_harmless_names[];

#endif
