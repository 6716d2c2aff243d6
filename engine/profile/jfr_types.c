/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/profile/jfr.h"

#include <string.h>

#include <apr_strings.h>

#include "engine/profile/writers.h"

#define MAX_FIELDS 8
#define EVENT "jdk.jfr.Event"
#define ANNOTATION "java.lang.annotation.Annotation"

typedef enum {
    INLINE,
    POOLED,
    ARRAY
} storage_t;

typedef struct {
    const char *name;
    xp_jfr_type_t type;
    storage_t storage;
    xp_jfr_type_t annotation; /* says what a number measures */
} field_t;

typedef struct {
    xp_jfr_type_t id;
    const char *name;
    const char *super;
    bool simple;
    field_t fields[MAX_FIELDS];
} type_t;

#define VALUE(name, type)                                                                          \
    {                                                                                              \
        name, XP_JFR_##type, INLINE, 0                                                             \
    }
#define REFERENCE(name, type)                                                                      \
    {                                                                                              \
        name, XP_JFR_##type, POOLED, 0                                                             \
    }
#define MEASURE(name, annotation)                                                                  \
    {                                                                                              \
        name, XP_JFR_LONG, INLINE, XP_JFR_##annotation                                             \
    }

/* Names and field order are the JDK's, since some readers assume them. */
static const type_t types[] = {
    {.id = XP_JFR_BOOLEAN, .name = "boolean"},
    {.id = XP_JFR_INT, .name = "int"},
    {.id = XP_JFR_LONG, .name = "long"},
    {.id = XP_JFR_STRING, .name = "java.lang.String"},
    {XP_JFR_CLASS, "java.lang.Class",
     .fields = {REFERENCE("classLoader", CLASS_LOADER), REFERENCE("name", SYMBOL),
                REFERENCE("package", PACKAGE), VALUE("modifiers", INT)}},
    {XP_JFR_CLASS_LOADER, "jdk.types.ClassLoader",
     .fields = {REFERENCE("type", CLASS), REFERENCE("name", SYMBOL)}},
    {XP_JFR_PACKAGE, "jdk.types.Package", .fields = {REFERENCE("name", SYMBOL)}},
    {XP_JFR_THREAD, "java.lang.Thread",
     .fields = {VALUE("osName", STRING), VALUE("osThreadId", LONG), VALUE("javaName", STRING),
                VALUE("javaThreadId", LONG)}},
    {XP_JFR_SYMBOL, "jdk.types.Symbol", .simple = true, .fields = {VALUE("string", STRING)}},
    {XP_JFR_FRAME_TYPE, "jdk.types.FrameType", .simple = true,
     .fields = {VALUE("description", STRING)}},
    {XP_JFR_THREAD_STATE, "jdk.types.ThreadState", .simple = true,
     .fields = {VALUE("name", STRING)}},
    {XP_JFR_METHOD, "jdk.types.Method",
     .fields = {REFERENCE("type", CLASS), REFERENCE("name", SYMBOL),
                REFERENCE("descriptor", SYMBOL), VALUE("modifiers", INT),
                VALUE("hidden", BOOLEAN)}},
    {XP_JFR_STACK_FRAME, "jdk.types.StackFrame",
     .fields = {REFERENCE("method", METHOD), VALUE("lineNumber", INT), VALUE("bytecodeIndex", INT),
                REFERENCE("type", FRAME_TYPE)}},
    {XP_JFR_STACK_TRACE, "jdk.types.StackTrace",
     .fields = {VALUE("truncated", BOOLEAN), {"frames", XP_JFR_STACK_FRAME, ARRAY, 0}}},
    {XP_JFR_EXECUTION_SAMPLE, "jdk.ExecutionSample", EVENT,
     .fields = {MEASURE("startTime", TIMESTAMP), REFERENCE("sampledThread", THREAD),
                REFERENCE("stackTrace", STACK_TRACE), REFERENCE("state", THREAD_STATE)}},
    {XP_JFR_ALLOCATION_SAMPLE, "jdk.ObjectAllocationSample", EVENT,
     .fields = {MEASURE("startTime", TIMESTAMP), REFERENCE("eventThread", THREAD),
                REFERENCE("stackTrace", STACK_TRACE), REFERENCE("objectClass", CLASS),
                MEASURE("weight", DATA_AMOUNT)}},
    {XP_JFR_MONITOR_ENTER, "jdk.JavaMonitorEnter", EVENT,
     .fields = {MEASURE("startTime", TIMESTAMP), MEASURE("duration", TIMESPAN),
                REFERENCE("eventThread", THREAD), REFERENCE("stackTrace", STACK_TRACE),
                REFERENCE("monitorClass", CLASS), REFERENCE("previousOwner", THREAD),
                VALUE("address", LONG)}},
    {XP_JFR_TIMESTAMP, "jdk.jfr.Timestamp", ANNOTATION, .fields = {VALUE("value", STRING)}},
    {XP_JFR_TIMESPAN, "jdk.jfr.Timespan", ANNOTATION, .fields = {VALUE("value", STRING)}},
    {XP_JFR_DATA_AMOUNT, "jdk.jfr.DataAmount", ANNOTATION, .fields = {VALUE("value", STRING)}},
};

#define TYPE_COUNT (sizeof types / sizeof *types)

/* The metadata is a tree of elements, as in XML, whose strings are in a table before it. */
typedef struct {
    xp_buffer_t *bytes;
    xp_string_table_t strings;
    apr_pool_t *pool;
} tree_t;

typedef struct {
    const char *name;
    const char *value; /* NULL leaves the attribute out */
} attribute_t;

#define MAX_ATTRIBUTES 4
#define ATTRIBUTES(...) ((const attribute_t[MAX_ATTRIBUTES]){__VA_ARGS__})

/* The caller writes that many children next. */
static void put_element(tree_t *tree, const char *name, const attribute_t *attributes,
                        size_t children)
{
    size_t present = 0;

    for (size_t i = 0; i < MAX_ATTRIBUTES; i++) {
        present += attributes[i].value != NULL;
    }
    xp_buffer_varint(tree->bytes, xp_string_table_add(&tree->strings, name));
    xp_buffer_varint(tree->bytes, present);
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++) {
        if (attributes[i].value != NULL) {
            xp_buffer_varint(tree->bytes, xp_string_table_add(&tree->strings, attributes[i].name));
            xp_buffer_varint(tree->bytes, xp_string_table_add(&tree->strings, attributes[i].value));
        }
    }
    xp_buffer_varint(tree->bytes, children);
}

static void put_field(tree_t *tree, const field_t *field)
{
    put_element(tree, "field",
                ATTRIBUTES({"name", field->name}, {"class", apr_itoa(tree->pool, field->type)},
                           {"constantPool", field->storage == POOLED ? "true" : NULL},
                           {"dimension", field->storage == ARRAY ? "1" : NULL}),
                field->annotation != 0);
    if (field->annotation != 0) {
        const char *unit = field->annotation == XP_JFR_DATA_AMOUNT ? "BYTES" : "TICKS";

        put_element(tree, "annotation",
                    ATTRIBUTES({"class", apr_itoa(tree->pool, field->annotation)}, {"value", unit}),
                    0);
    }
}

static void put_type(tree_t *tree, const type_t *type)
{
    size_t count = 0;

    while (count < MAX_FIELDS && type->fields[count].name != NULL) {
        count++;
    }
    put_element(tree, "class",
                ATTRIBUTES({"name", type->name}, {"id", apr_itoa(tree->pool, type->id)},
                           {"superType", type->super},
                           {"simpleType", type->simple ? "true" : NULL}),
                count);
    for (size_t i = 0; i < count; i++) {
        put_field(tree, &type->fields[i]);
    }
}

void xp_jfr_metadata(xp_buffer_t *out, apr_pool_t *scratch)
{
    tree_t tree = {xp_buffer_create(scratch), xp_string_table_make(scratch), scratch};
    xp_buffer_t *body = xp_buffer_create(scratch);

    put_element(&tree, "root", ATTRIBUTES({0}), 2);
    put_element(&tree, "metadata", ATTRIBUTES({0}), TYPE_COUNT);
    for (size_t i = 0; i < TYPE_COUNT; i++) {
        put_type(&tree, &types[i]);
    }
    put_element(&tree, "region", ATTRIBUTES({"locale", "en_US"}, {"gmtOffset", "0"}), 0);

    xp_buffer_varint(body, XP_JFR_METADATA);
    xp_buffer_varint(body, 0); /* start */
    xp_buffer_varint(body, 0); /* duration */
    xp_buffer_varint(body, 1); /* id */
    xp_buffer_varint(body, (uint64_t)tree.strings.strings->nelts);
    for (int i = 0; i < tree.strings.strings->nelts; i++) {
        xp_jfr_string(body, APR_ARRAY_IDX(tree.strings.strings, i, const char *));
    }
    xp_buffer_move(body, tree.bytes);
    xp_jfr_record(out, body);
}

void xp_jfr_string(xp_buffer_t *out, const char *text)
{
    enum {
        ENCODING_UTF8 = 3
    };

    xp_buffer_char(out, ENCODING_UTF8);
    xp_buffer_varint(out, strlen(text));
    xp_buffer_text(out, text);
}

void xp_jfr_record(xp_buffer_t *out, xp_buffer_t *body)
{
    size_t width = 1;

    /* The size counts its own bytes. */
    while ((body->length + width) >> (7 * width) != 0) {
        width++;
    }
    xp_buffer_varint(out, body->length + width);
    xp_buffer_move(out, body);
}
