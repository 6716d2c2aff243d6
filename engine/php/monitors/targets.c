/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/targets.h"

#include "engine/php/core/lookup.h"

#define KINDS (1U << XP_TARGET_FUNCTION | 1U << XP_TARGET_METHOD)
#define REMEMBERED 64

xp_watch_set_t xp_targets;

static struct {
    const zend_string *name;
    const zend_class_entry *scope;
    uint32_t slots;
} remembered[REMEMBERED];

void xp_targets_forget_functions(void)
{
    memset(remembered, 0, sizeof remembered);
}

uint32_t xp_targets_update(xp_monitor_table_t *table)
{
    xp_watch_t *before[XP_MAX_MONITORS] = {NULL};
    uint32_t had = xp_targets.present;
    uint32_t kept = 0;

    /* Held, so that a new watch cannot get an old one's address. */
    XP_EACH_SLOT(slot, had) {
        before[slot] = xp_watch_hold(xp_targets.watches[slot]);
    }
    xp_watch_set_update(&xp_targets, table, KINDS);
    XP_EACH_SLOT(slot, had) {
        kept |= (uint32_t)(before[slot] == xp_targets.watches[slot]) << slot;
        xp_watch_release(before[slot]);
    }
    xp_targets_forget_functions();
    return kept;
}

/** A monitor on a trait's method covers every class that uses it, under any alias. */
static bool comes_from_trait(const zend_function *function, const xp_mfa_t *mfa)
{
    if (!(function->common.fn_flags & ZEND_ACC_TRAIT_CLONE) || !ZEND_USER_CODE(function->type)) {
        return false;
    }
    const zend_class_entry *trait = xp_find_by_name(EG(class_table), mfa->mod);
    const zend_function *method = trait && (trait->ce_flags & ZEND_ACC_TRAIT)
                                      ? xp_find_by_name(&trait->function_table, mfa->fun)
                                      : NULL;
    return method && ZEND_USER_CODE(method->type) &&
           method->op_array.opcodes == function->op_array.opcodes;
}

static bool is_named_by(const zend_function *function, const xp_mfa_t *mfa)
{
    const zend_class_entry *scope = function->common.scope;

    if ((mfa->kind == XP_TARGET_METHOD) != (scope != NULL)) {
        return false;
    }
    return (xp_name_is(function->common.function_name, mfa->fun) &&
            (!scope || xp_name_is(scope->name, mfa->mod))) ||
           (scope && comes_from_trait(function, mfa));
}

uint32_t xp_targets_of(const zend_function *function)
{
    const zend_string *name = function->common.function_name;
    const zend_class_entry *scope = function->common.scope;
    size_t place = ((uintptr_t)name ^ (uintptr_t)scope) / sizeof(void *) % REMEMBERED;

    if (!name || !xp_targets.present) {
        return 0;
    }
    if (remembered[place].name != name || remembered[place].scope != scope) {
        remembered[place].name = name;
        remembered[place].scope = scope;
        remembered[place].slots = 0;
        XP_EACH_SLOT(slot, xp_targets.present) {
            bool is_named = is_named_by(function, &xp_targets.watches[slot]->query->mfa);

            remembered[place].slots |= (uint32_t)is_named << slot;
        }
    }
    return remembered[place].slots;
}
