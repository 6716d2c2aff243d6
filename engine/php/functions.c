/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/functions.h"

#include "engine/php/jobs/jobs.h"
#include "engine/php/tracing/application.h"

// clang-format off
ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(trace_id_arguments, 0, 0, IS_STRING, 1)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(set_endpoint_arguments, 0, 1, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, name, IS_STRING, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(annotate_arguments, 0, 2, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, name, IS_STRING, 0)
    ZEND_ARG_TYPE_INFO(0, value, IS_MIXED, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(span_start_arguments, 0, 1, IS_LONG, 0)
    ZEND_ARG_TYPE_INFO(0, name, IS_STRING, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(span_end_arguments, 0, 1, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, span, IS_LONG, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(job_start_arguments, 0, 1, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO(0, name, IS_STRING, 0)
ZEND_END_ARG_INFO()

ZEND_BEGIN_ARG_WITH_RETURN_TYPE_INFO_EX(job_end_arguments, 0, 0, IS_VOID, 0)
    ZEND_ARG_TYPE_INFO_WITH_DEFAULT_VALUE(0, failed, _IS_BOOL, 0, "false")
ZEND_END_ARG_INFO()

const zend_function_entry xp_application_functions[] = {
    PHP_FE(xprof_trace_id, trace_id_arguments)
    PHP_FE(xprof_set_endpoint, set_endpoint_arguments)
    PHP_FE(xprof_annotate, annotate_arguments)
    PHP_FE(xprof_span_start, span_start_arguments)
    PHP_FE(xprof_span_end, span_end_arguments)
    PHP_FE(xprof_job_start, job_start_arguments)
    PHP_FE(xprof_job_end, job_end_arguments)
    PHP_FE_END
};
// clang-format on
