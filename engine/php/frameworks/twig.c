/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Twig compiles a template to a class, whose methods return its name, its path and its lines as
 * literals. They are read from the opcodes, so the methods never run.
 */
#include "engine/php/frameworks/framework.h"

#define CLASS_PREFIX "__TwigTemplate_"

/* @param argument which one a SEND opcode must pass; 0 for the returned value */
static const zval *find_literal(const zend_class_entry *class, const char *method,
                                uint32_t argument)
{
    const zend_function *function =
        zend_hash_str_find_ptr(&class->function_table, method, strlen(method));
    uint32_t count = function && function->type == ZEND_USER_FUNCTION ? function->op_array.last : 0;

    for (uint32_t i = 0; i < count; i++) {
        const zend_op *opline = &function->op_array.opcodes[i];
        bool is_sent = (opline->opcode == ZEND_SEND_VAL || opline->opcode == ZEND_SEND_VAL_EX) &&
                       opline->op2_type == IS_UNUSED && opline->op2.num == argument;

        if (opline->op1_type == IS_CONST && (argument ? is_sent : opline->opcode == ZEND_RETURN)) {
            return RT_CONSTANT(opline, opline->op1);
        }
    }
    return NULL;
}

static bool find_template(xp_template_t *template, const zend_execute_data *frame)
{
    const zend_class_entry *class = frame->func->common.scope;

    if (!class || ZSTR_VAL(class->name)[0] != '_' ||
        strncmp(ZSTR_VAL(class->name), CLASS_PREFIX, strlen(CLASS_PREFIX)) != 0) {
        return false;
    }
    /* return new Source($code, $name, $path); */
    *template = (xp_template_t){
        .name = xp_as_string(find_literal(class, "getsourcecontext", 2)),
        .file = xp_as_string(find_literal(class, "getsourcecontext", 3)),
        .lines = xp_as_array(find_literal(class, "getdebuginfo", 0)),
    };

    /* A template from a string or a database has no path. */
    template->file = template->file ? template->file : template->name;
    return template->name != NULL;
}

const xp_framework_t xp_twig = {.find_template = find_template};
