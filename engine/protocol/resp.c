/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/protocol/resp.h"

#include <stdlib.h>

#include "engine/base/ascii.h"

/* No length is larger, so that sums of lengths cannot overflow. */
#define MAX_NUMBER ((uint64_t)1 << 40)

typedef struct {
    char name[XP_RESP_NAME_SIZE]; /* first, for the search */
    xp_resp_lookup_t lookup;
    bool is_script; /* Its keys follow the script and their count. */
} keyed_command_t;

/* The commands that take a key, in the order of strcmp(). */
// clang-format off
#define KEY(name) {name, XP_RESP_NO_LOOKUP, false}
#define EACH(name) {name, XP_RESP_EACH, false}
#define WHOLE(name) {name, XP_RESP_WHOLE, false}
#define SCRIPT(name) {name, XP_RESP_NO_LOOKUP, true}
static const keyed_command_t KEYED[] = {
    KEY("APPEND"), KEY("BITCOUNT"), KEY("BITFIELD"), KEY("BLMOVE"), KEY("BLPOP"), KEY("BRPOP"),
    KEY("BRPOPLPUSH"), KEY("BZPOPMAX"), KEY("BZPOPMIN"), KEY("COPY"), KEY("DECR"), KEY("DECRBY"),
    KEY("DEL"), KEY("DUMP"), SCRIPT("EVAL"), SCRIPT("EVALSHA"), SCRIPT("EVALSHA_RO"),
    SCRIPT("EVAL_RO"), WHOLE("EXISTS"), KEY("EXPIRE"), KEY("EXPIREAT"), SCRIPT("FCALL"),
    SCRIPT("FCALL_RO"), KEY("GEOADD"), KEY("GEODIST"), KEY("GEOPOS"), KEY("GEORADIUS"),
    KEY("GEOSEARCH"), EACH("GET"), KEY("GETBIT"), EACH("GETDEL"), EACH("GETEX"), KEY("GETRANGE"),
    KEY("GETSET"), KEY("HDEL"), WHOLE("HEXISTS"), EACH("HGET"), WHOLE("HGETALL"), KEY("HINCRBY"),
    KEY("HINCRBYFLOAT"), KEY("HKEYS"), KEY("HLEN"), EACH("HMGET"), KEY("HMSET"), KEY("HSCAN"),
    KEY("HSET"), KEY("HSETNX"), KEY("HVALS"), KEY("INCR"), KEY("INCRBY"), KEY("INCRBYFLOAT"),
    KEY("JSON.DEL"), EACH("JSON.GET"), KEY("JSON.SET"), KEY("KEYS"), KEY("LINDEX"), KEY("LINSERT"),
    KEY("LLEN"), KEY("LMOVE"), KEY("LPOP"), KEY("LPOS"), KEY("LPUSH"), KEY("LPUSHX"), KEY("LRANGE"),
    KEY("LREM"), KEY("LSET"), KEY("LTRIM"), EACH("MGET"), KEY("MSET"), KEY("MSETNX"),
    KEY("PERSIST"), KEY("PEXPIRE"), KEY("PEXPIREAT"), KEY("PFADD"), KEY("PFCOUNT"), KEY("PSETEX"),
    KEY("PSUBSCRIBE"), KEY("PTTL"), KEY("PUBLISH"), KEY("RENAME"), KEY("RENAMENX"), KEY("RESTORE"),
    KEY("RPOP"), KEY("RPOPLPUSH"), KEY("RPUSH"), KEY("RPUSHX"), KEY("SADD"), KEY("SCARD"),
    KEY("SDIFF"), KEY("SET"), KEY("SETBIT"), KEY("SETEX"), KEY("SETNX"), KEY("SETRANGE"),
    KEY("SINTER"), KEY("SINTERSTORE"), KEY("SISMEMBER"), KEY("SMEMBERS"), KEY("SMISMEMBER"),
    KEY("SMOVE"), KEY("SORT"), KEY("SPOP"), KEY("SRANDMEMBER"), KEY("SREM"), KEY("SSCAN"),
    KEY("STRLEN"), KEY("SUBSCRIBE"), KEY("SUNION"), KEY("SUNIONSTORE"), KEY("TOUCH"), KEY("TTL"),
    KEY("TYPE"), KEY("UNLINK"), KEY("WATCH"), KEY("XACK"), KEY("XADD"), KEY("XAUTOCLAIM"),
    KEY("XCLAIM"), KEY("XDEL"), KEY("XLEN"), KEY("XPENDING"), KEY("XRANGE"), KEY("XREVRANGE"),
    KEY("XTRIM"), KEY("ZADD"), KEY("ZCARD"), KEY("ZCOUNT"), KEY("ZINCRBY"), KEY("ZINTERSTORE"),
    KEY("ZPOPMAX"), KEY("ZPOPMIN"), KEY("ZRANGE"), KEY("ZRANGEBYLEX"), KEY("ZRANGEBYSCORE"),
    KEY("ZRANK"), KEY("ZREM"), KEY("ZREMRANGEBYRANK"), KEY("ZREMRANGEBYSCORE"), KEY("ZREVRANGE"),
    KEY("ZREVRANGEBYSCORE"), KEY("ZREVRANK"), KEY("ZSCAN"), KEY("ZSCORE"), KEY("ZUNIONSTORE"),
};
// clang-format on

typedef struct {
    const char *at;
    size_t length;
} span_t;

/* Take a line such as "$3\r\n". */
static bool take_length(uint64_t *number, span_t *rest, char type)
{
    size_t end = 1;

    *number = 0;
    for (; end < rest->length && xp_is_digit(rest->at[end]) && *number < MAX_NUMBER; end++) {
        *number = *number * 10 + (uint64_t)(rest->at[end] - '0');
    }
    if (end == 1 || end + 2 > rest->length || rest->at[0] != type || rest->at[end] != '\r' ||
        rest->at[end + 1] != '\n') {
        return false;
    }
    *rest = (span_t){rest->at + end + 2, rest->length - end - 2};
    return true;
}

/* @return the argument as far as it is there; empty if it is not */
static span_t take_argument(span_t *rest)
{
    uint64_t length;

    if (!take_length(&length, rest, '$')) {
        return (span_t){rest->at, 0};
    }
    span_t argument = {rest->at, length < rest->length ? length : rest->length};
    size_t used = length + 2 < rest->length ? length + 2 : rest->length;

    *rest = (span_t){rest->at + used, rest->length - used};
    return argument;
}

/* Redis can rename a command, and the new name is then a password. Such names are not words. */
static void copy_name(char name[XP_RESP_NAME_SIZE], span_t word)
{
    for (size_t i = 0; i < word.length && word.length < XP_RESP_NAME_SIZE; i++) {
        char c = word.at[i];

        if (!xp_is_letter(c) && c != '.' && c != '_') {
            name[0] = '\0';
            return;
        }
        name[i] = (char)(xp_is_lower(c) ? c - 'a' + 'A' : c);
    }
}

static int compare_names(const void *name, const void *keyed)
{
    int order = *(const char *)name - *(const char *)keyed;

    return order != 0 ? order : strcmp(name, keyed);
}

bool xp_resp_command_read(xp_resp_command_t *command, const char *bytes, size_t length)
{
    span_t rest = {bytes, length};
    uint64_t count;

    *command = (xp_resp_command_t){.key = bytes};
    if (!take_length(&count, &rest, '*') || count == 0) {
        return false;
    }
    span_t name = take_argument(&rest);

    copy_name(command->name, name);

    const keyed_command_t *keyed =
        bsearch(command->name, KEYED, sizeof KEYED / sizeof *KEYED, sizeof *KEYED, compare_names);
    if (!keyed) {
        return name.length > 0;
    }
    if (keyed->is_script) {
        take_argument(&rest);
        span_t key_count = take_argument(&rest);

        if (key_count.length == 0 || key_count.at[0] < '1' || key_count.at[0] > '9') {
            return true;
        }
    }
    span_t key = take_argument(&rest);

    command->lookup = keyed->lookup;
    command->key = key.at;
    command->key_length = key.length;
    return true;
}

static void end_element(xp_resp_reader_t *reader)
{
    reader->elements--;
    reader->counts.messages += reader->elements == 0 && !reader->is_push;
}

static void begin_line(xp_resp_reader_t *reader, char type)
{
    if (reader->elements == 0) {
        reader->is_push = type == '>';
    }
    reader->type = type;
    reader->number = 0;
    reader->is_negative = false;
    reader->is_code_open = type == '-' && reader->counts.error[0] == '\0';
    reader->is_broken =
        type != '$' && type != '*' && (type == '\0' || !strchr(":+-_#,(!=%~>|", type));
}

static void read_in_line(xp_resp_reader_t *reader, char c)
{
    if (reader->is_code_open) {
        size_t length = strlen(reader->counts.error);

        reader->is_code_open = xp_is_upper(c) && length + 1 < sizeof reader->counts.error;
        if (reader->is_code_open) {
            reader->counts.error[length] = c;
            reader->counts.error[length + 1] = '\0';
        }
    } else if (xp_is_digit(c) && reader->number < MAX_NUMBER) {
        reader->number = reader->number * 10 + (uint64_t)(c - '0');
    } else {
        reader->is_negative |= c == '-';
    }
}

static void end_line(xp_resp_reader_t *reader)
{
    char type = reader->type;
    bool is_string = type == '$' || type == '=' || type == '!';
    bool is_map = type == '%' || type == '|';
    bool is_list = type == '*' || type == '~' || type == '>' || is_map;
    bool is_nil = type == '_' || ((is_string || is_list) && reader->is_negative);

    if (reader->elements == 0) {
        bool is_counted = !is_nil && (is_list || type == ':') && !reader->is_push;

        reader->elements = 1;
        reader->counts.filled += (type == '$' && !is_nil) || (is_counted && reader->number > 0);
        reader->counts.empty += is_nil || (is_counted && reader->number == 0);
    }
    reader->type = 0;
    reader->counts.nils += is_nil;
    if (is_string && !is_nil) {
        reader->counts.strings += type == '$' && !reader->is_push;
        reader->unread = reader->number + 2;
        return;
    }
    if (is_list && !is_nil) {
        /* Attributes come before the element that they describe. */
        reader->elements += reader->number * (is_map ? 2 : 1) + (type == '|');
        reader->is_broken = reader->elements >= MAX_NUMBER;
    }
    end_element(reader);
}

/* Most lines are a whole length. @return how many bytes were read, which may be only the type */
static size_t read_from_line_start(xp_resp_reader_t *reader, const char *bytes, size_t length)
{
    span_t rest = {bytes, length};
    uint64_t number;

    begin_line(reader, bytes[0]);
    if ((bytes[0] != '$' && bytes[0] != '*') || !take_length(&number, &rest, bytes[0])) {
        return 1;
    }
    reader->number = number;
    end_line(reader);
    return length - rest.length;
}

void xp_resp_read(xp_resp_reader_t *restrict reader, const char *restrict bytes, size_t length)
{
    for (size_t i = 0; i < length && !reader->is_broken;) {
        if (reader->unread > 0) {
            size_t skipped = reader->unread < length - i ? reader->unread : length - i;

            i += skipped;
            reader->unread -= skipped;
            if (reader->unread == 0) {
                end_element(reader);
            }
        } else if (reader->type == 0) {
            i += read_from_line_start(reader, bytes + i, length - i);
        } else if (bytes[i++] == '\n') {
            end_line(reader);
        } else {
            read_in_line(reader, bytes[i - 1]);
        }
    }
}
