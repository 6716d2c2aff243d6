/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/monitors/call_sites.h"

/* How far before a call its object's origin is looked for. */
#define LOOK_BACK_MAX 512
#define CLOSURE_DEPTH_MAX 8

typedef struct {
    xp_links_t *links;
    xp_catalog_t *catalog;
    const zend_op_array *code;
    const zend_class_entry *scope; /* A closure's own is not set until it is made. */
} search_t;

void xp_links_add(xp_links_t *links, xp_symbol_t symbol)
{
    for (size_t i = 0; i < links->count; i++) {
        if (links->symbols[i] == symbol) {
            return;
        }
    }
    if ((symbol & ~XP_SYMBOL_UNSURE) != 0 && links->count < XP_CATALOG_LINKS_MAX) {
        links->symbols[links->count++] = symbol;
    }
}

/* An operand's string, if it is one that the compiler knew. */
static const zend_string *constant(const zend_op *op, zend_uchar type, znode_op operand)
{
    const zval *value = type == IS_CONST ? RT_CONSTANT(op, operand) : NULL;

    return value != NULL && Z_TYPE_P(value) == IS_STRING ? Z_STR_P(value) : NULL;
}

static xp_symbol_t intern(const search_t *search, xp_symbol_kind_t kind, xp_symbol_t owner,
                          const zend_string *name)
{
    return name != NULL
               ? xp_catalog_intern(search->catalog, kind, owner, ZSTR_VAL(name), ZSTR_LEN(name))
               : 0;
}

static const zend_string *own_class(const search_t *search)
{
    return search->scope != NULL ? search->scope->name : NULL;
}

/* The class in `new X` and `X::f()`. `static` is taken for the class that the code is in. */
static const zend_string *named_class(const search_t *search, const zend_op *op)
{
    if (op->op1_type != IS_UNUSED) {
        return constant(op, op->op1_type, op->op1);
    }
    if ((op->op1.num & ZEND_FETCH_CLASS_MASK) == ZEND_FETCH_CLASS_PARENT) {
        return search->scope != NULL ? xp_parent_name(search->scope) : NULL;
    }
    return own_class(search);
}

static const zend_string *class_of_type(const search_t *search, zend_type type)
{
    const zend_string *name = ZEND_TYPE_HAS_NAME(type) ? ZEND_TYPE_NAME(type) : NULL;

    return name != NULL && zend_string_equals_literal_ci(name, "self") ? own_class(search) : name;
}

static const zend_string *class_of_property(const search_t *search, const zend_string *name)
{
    const zend_property_info *info =
        search->scope != NULL && name != NULL
            ? zend_hash_find_ptr(&search->scope->properties_info, (zend_string *)name)
            : NULL;

    return info != NULL ? class_of_type(search, info->type) : NULL;
}

static const zend_op *look_back_limit(const search_t *search, const zend_op *op)
{
    return op - search->code->opcodes > LOOK_BACK_MAX ? op - LOOK_BACK_MAX : search->code->opcodes;
}

static const zend_string *class_of_temporary(const search_t *search, const zend_op *op,
                                             zend_uchar type, znode_op operand)
{
    if (!(type & (IS_TMP_VAR | IS_VAR))) {
        return NULL;
    }
    for (const zend_op *limit = look_back_limit(search, op); op > limit;) {
        op--;
        if (!(op->result_type & (IS_TMP_VAR | IS_VAR)) || op->result.var != operand.var) {
            continue;
        }
        if (op->opcode == ZEND_FETCH_OBJ_R && op->op1_type == IS_UNUSED) {
            return class_of_property(search, constant(op, op->op2_type, op->op2));
        }
        return op->opcode == ZEND_NEW          ? named_class(search, op)
               : op->opcode == ZEND_FETCH_THIS ? own_class(search)
                                               : NULL;
    }
    return NULL;
}

/* From the last assignment to the variable, or else its type as a parameter. */
static const zend_string *class_of_variable(const search_t *search, const zend_op *op, uint32_t var)
{
    const zend_op_array *code = search->code;

    for (const zend_op *limit = look_back_limit(search, op); op > limit;) {
        op--;
        /* The optimizer's form of an assignment. */
        if (op->opcode == ZEND_QM_ASSIGN && op->result_type == IS_CV && op->result.var == var) {
            return class_of_temporary(search, op, op->op1_type, op->op1);
        }
        if (op->opcode == ZEND_ASSIGN && op->op1_type == IS_CV && op->op1.var == var) {
            return class_of_temporary(search, op, op->op2_type, op->op2);
        }
    }
    return EX_VAR_TO_NUM(var) < code->num_args
               ? class_of_type(search, code->arg_info[EX_VAR_TO_NUM(var)].type)
               : NULL;
}

/* `global $wpdb` holds a wpdb, and `global $wp_query` a WP_Query. */
static const zend_string *global_name(const search_t *search, const zend_op *op, uint32_t var)
{
    const zend_op *first = search->code->opcodes;

    for (const zend_op *at = first; at < op && at - first < LOOK_BACK_MAX; at++) {
        if (at->opcode == ZEND_BIND_GLOBAL && at->op1.var == var) {
            return constant(at, at->op2_type, at->op2);
        }
    }
    return NULL;
}

static xp_symbol_t method_of_object(const search_t *search, const zend_op *op)
{
    const zend_string *name = constant(op, op->op2_type, op->op2);
    const zend_string *class = NULL;
    xp_symbol_t unsure = 0;

    if (op->op1_type == IS_UNUSED) {
        class = own_class(search);
    } else if (op->op1_type & (IS_TMP_VAR | IS_VAR)) {
        class = class_of_temporary(search, op, op->op1_type, op->op1);
    } else if (op->op1_type == IS_CV) {
        class = class_of_variable(search, op, op->op1.var);
        if (class == NULL && (class = global_name(search, op, op->op1.var)) != NULL) {
            unsure = XP_SYMBOL_UNSURE;
        }
    }
    return intern(search, XP_SYMBOL_METHOD, intern(search, XP_SYMBOL_CLASS, 0, class), name) |
           unsure;
}

static xp_symbol_t method_of_class(const search_t *search, const zend_op *op)
{
    xp_symbol_t class = intern(search, XP_SYMBOL_CLASS, 0, named_class(search, op));

    if (op->opcode == ZEND_NEW || op->op2_type == IS_UNUSED) {
        return class != 0 ? xp_catalog_intern(search->catalog, XP_SYMBOL_METHOD, class,
                                              ZEND_STRL(ZEND_CONSTRUCTOR_FUNC_NAME))
                          : 0;
    }
    return intern(search, XP_SYMBOL_METHOD, class, constant(op, op->op2_type, op->op2));
}

static xp_symbol_t callee_of(const search_t *search, const zend_op *op)
{
    switch (op->opcode) {
    case ZEND_INIT_FCALL:
    case ZEND_INIT_FCALL_BY_NAME:
    case ZEND_INIT_USER_CALL:
        return intern(search, XP_SYMBOL_FUNCTION, 0, constant(op, op->op2_type, op->op2));
    case ZEND_INIT_NS_FCALL_BY_NAME:
        return intern(search, XP_SYMBOL_FUNCTION, 0, constant(op, op->op2_type, op->op2)) |
               XP_SYMBOL_UNSURE;
    case ZEND_INIT_METHOD_CALL:
        return method_of_object(search, op);
    case ZEND_INIT_STATIC_METHOD_CALL:
    case ZEND_NEW:
        return method_of_class(search, op);
    default:
        return 0;
    }
}

static void search_code(search_t search, const zend_op_array *code, unsigned depth)
{
    search.code = code;
    for (const zend_op *op = code->opcodes; op < code->opcodes + code->last; op++) {
        xp_symbol_t callee = callee_of(&search, op);

        if (callee != 0) {
            xp_links_add(search.links, callee);
        }
    }
    for (uint32_t i = 0; i < code->num_dynamic_func_defs && depth < CLOSURE_DEPTH_MAX; i++) {
        if (code->dynamic_func_defs[i]->fn_flags & ZEND_ACC_CLOSURE) {
            search_code(search, code->dynamic_func_defs[i], depth + 1);
        }
    }
}

void xp_call_sites_find(xp_links_t *links, xp_catalog_t *catalog, const zend_op_array *code)
{
    search_code((search_t){.links = links, .catalog = catalog, .scope = code->scope}, code, 0);
}
