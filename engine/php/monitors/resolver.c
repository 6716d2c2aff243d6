/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/resolver.h"

#include "engine/php/core/lookup.h"
#include "engine/php/patching/breakpoint.h"
#include "engine/php/core/compat.h"
#include "engine/php/patching/mode.h"
#include "engine/php/monitors/targets.h"
#include "engine/php/monitors/timers.h"

#define OPTIMIZER_INLINES (1 << 15)

static uint32_t missing_functions;
static uint32_t missing_methods;

/* PHP only appends to its tables, so each search goes on where the last one stopped. */
static uint32_t functions_seen;
static uint32_t classes_seen;

/* For a method that its class will get from a trait: its name there. */
static const char *trait_methods[XP_MAX_MONITORS];

static const xp_mfa_t *mfa_in(uint32_t slot)
{
    return &xp_targets.watches[slot]->query->mfa;
}

__attribute__((format(printf, 3, 4))) static void report(uint32_t slot, xp_monitor_state_t state,
                                                         const char *format, ...)
{
    char message[sizeof((xp_monitor_slot_t *)0)->message];
    va_list arguments;

    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    xp_watch_report(xp_targets.watches[slot], state, message);
}

static void instrument(zend_function *function)
{
    xp_lessee_t lessee;

    if (!function || (function->common.fn_flags & ZEND_ACC_ABSTRACT)) {
        return;
    }
    if (!ZEND_USER_CODE(function->type)) {
        if (xp_mode_timing() == XP_TIMING_PATCH || !XP_OBSERVER_SEES_BUILTINS) {
            xp_builtin_timer_attach(function);
        }
    } else if (xp_mode_timing() == XP_TIMING_PATCH && xp_monitors_lessee(&lessee)) {
        xp_patch_lease_take(&function->op_array, lessee);
    }
}

static bool may_be_inlined(const zend_op_array *code)
{
    const zend_op *opline = code->opcodes;

    while (xp_opline_is_prologue(opline)) {
        opline++;
    }
    return opline->opcode == ZEND_RETURN && opline->op1_type == IS_CONST &&
           (code->fn_flags & ZEND_ACC_IMMUTABLE) &&
           (INI_INT("opcache.optimization_level") & OPTIMIZER_INLINES);
}

static const char *caveat_of(const zend_function *function)
{
    if (!ZEND_USER_CODE(function->type) && !XP_OBSERVER_SEES_BUILTINS && xp_mode_can_jit()) {
        return "Under PHP 8.1, calls from code that the JIT has compiled are not counted.";
    }
    if (!ZEND_USER_CODE(function->type)) {
        return xp_function_is_frameless(function)
                   ? "PHP calls this function without a frame where it can. Those calls are not "
                     "counted."
                   : "";
    }
    if (may_be_inlined(&function->op_array)) {
        return "It only returns a constant, so opcache inlines calls from its own file, and those "
               "are not counted. opcache.optimization_level=0x7FFE3FFF turns inlining off.";
    }
    if (xp_mode_timing() == XP_TIMING_PATCH &&
        strstr(ZSTR_VAL(function->op_array.filename), "eval()'d code")) {
        return "It is declared by eval(), so its calls are counted only from the next include on.";
    }
    return "";
}

static void found(uint32_t slot, zend_function *function)
{
    instrument(function);
    xp_watch_report(xp_targets.watches[slot], XP_MONITOR_ACTIVE, caveat_of(function));
}

static void found_class(uint32_t slot, const zend_class_entry *class)
{
    const char *name = mfa_in(slot)->fun;
    zend_function *method = xp_find_by_name(&class->function_table, name);

    if (!method) {
        report(slot, XP_MONITOR_UNTIMED, "%s has no method %s.%s", ZSTR_VAL(class->name), name,
               class->__call ? " Monitor its __call instead." : "");
    } else if (method->common.fn_flags & ZEND_ACC_ABSTRACT) {
        report(slot, XP_MONITOR_UNTIMED,
               "%s::%s is abstract. Monitor it in a class that implements it.",
               ZSTR_VAL(class->name), name);
    } else if (!xp_name_is(method->common.scope->name, mfa_in(slot)->mod)) {
        report(slot, XP_MONITOR_UNTIMED,
               "A method belongs to the class that declares it. Monitor %s::%s instead.",
               ZSTR_VAL(method->common.scope->name), name);
    } else {
        found(slot, method);
    }
}

static void look_up_declared(void)
{
    XP_EACH_SLOT(slot, missing_functions) {
        zend_function *function = xp_find_by_name(EG(function_table), mfa_in(slot)->fun);

        if (function) {
            missing_functions &= ~(1U << slot);
            found(slot, function);
        }
    }
    XP_EACH_SLOT(slot, missing_methods) {
        const zend_class_entry *class = xp_find_by_name(EG(class_table), mfa_in(slot)->mod);

        if (class && (class->ce_flags & ZEND_ACC_LINKED)) {
            missing_methods &= ~(1U << slot);
            found_class(slot, class);
        }
    }
}

/*
 * The rest finds what is compiled but not yet declared: a function inside an `if`, a class that
 * waits for its parent. Declaring it keeps its opcodes, and it may be called straight after.
 */

static void search_nested(const zend_op_array *code)
{
    for (uint32_t i = 0; ZEND_USER_CODE(code->type) && i < code->num_dynamic_func_defs; i++) {
        zend_op_array *nested = code->dynamic_func_defs[i];

        XP_EACH_SLOT(slot, missing_functions) {
            if (xp_name_is(nested->function_name, mfa_in(slot)->fun)) {
                instrument((zend_function *)nested);
            }
        }
        search_nested(nested);
    }
}

/** @return NULL for a deleted entry and for a class's alias */
static void *entry_at(const HashTable *table, uint32_t index)
{
    const zval *entry = &table->arData[index].val;

    return Z_TYPE_P(entry) == IS_PTR ? Z_PTR_P(entry) : NULL;
}

static void search_functions(const HashTable *functions, uint32_t first)
{
    for (uint32_t i = first; i < functions->nNumUsed; i++) {
        const zend_function *function = entry_at(functions, i);

        if (function) {
            search_nested(&function->op_array);
        }
    }
}

static const char *name_in_trait(const zend_class_entry *class, const char *name)
{
    for (zend_trait_alias **alias = class->trait_aliases; alias && *alias; alias++) {
        if ((*alias)->alias && xp_name_is((*alias)->alias, name)) {
            return ZSTR_VAL((*alias)->trait_method.method_name);
        }
    }
    return name;
}

/** @return true if traits that were searched before must be searched again */
static bool search_class(uint32_t slot, const zend_class_entry *class)
{
    const xp_mfa_t *mfa = mfa_in(slot);

    if (xp_name_is(class->name, mfa->mod)) {
        zend_function *method = xp_find_by_name(&class->function_table, mfa->fun);

        instrument(method);
        if (!method && class->num_traits > 0 && !trait_methods[slot]) {
            trait_methods[slot] = name_in_trait(class, mfa->fun);
            return true;
        }
    } else if (trait_methods[slot] && (class->ce_flags & ZEND_ACC_TRAIT)) {
        /* It may be the wrong trait; calls are told apart by name when they come. */
        instrument(xp_find_by_name(&class->function_table, trait_methods[slot]));
    }
    return false;
}

static void search_classes(void)
{
    while (classes_seen < EG(class_table)->nNumUsed) {
        const zend_class_entry *class = entry_at(EG(class_table), classes_seen++);

        if (!class || class->type != ZEND_USER_CLASS) {
            continue;
        }
        if (missing_functions) {
            search_functions(&class->function_table, 0);
        }
        XP_EACH_SLOT(slot, missing_methods) {
            if (search_class(slot, class)) {
                classes_seen = 0;
            }
        }
    }
}

void xp_resolver_search(const zend_op_array *file)
{
    look_up_declared();
    if (xp_mode_timing() != XP_TIMING_PATCH || !(missing_functions | missing_methods)) {
        return;
    }
    if (missing_functions) {
        if (file) {
            search_nested(file);
        }
        search_functions(EG(function_table), functions_seen);
        functions_seen = EG(function_table)->nNumUsed;
    }
    search_classes();
}

void xp_resolver_restart(void)
{
    missing_functions = missing_methods = 0;
    functions_seen = classes_seen = 0;
    XP_EACH_SLOT(slot, xp_targets.present) {
        trait_methods[slot] = NULL;
        if (xp_mode_timing() == XP_TIMING_NONE) {
            xp_watch_report(xp_targets.watches[slot], XP_MONITOR_UNTIMED, xp_mode_reason());
        } else if (mfa_in(slot)->kind == XP_TARGET_METHOD) {
            missing_methods |= 1U << slot;
        } else {
            missing_functions |= 1U << slot;
        }
    }
    xp_resolver_search(NULL);
}
