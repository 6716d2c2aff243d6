/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/php/values/command_line.h"

#include <php.h>
#include <SAPI.h>

#include <fcntl.h>
#include <sys/stat.h>

#include "engine/base/ascii.h"

#define MAX_ARGUMENTS 64
#define MAX_SUBCOMMAND 48
#define MAX_SHOWN_DIGITS 5    /* A longer number may be a password. */
#define MIN_SOUGHT_ARGUMENT 6 /* A shorter one is in other text by chance. */
#define SEARCHED_SCRIPT_BYTES 65536

#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define DIGITS "0123456789"

static int argument_count(void)
{
    return MIN(SG(request_info).argc, MAX_ARGUMENTS);
}

static const char *argument(int position)
{
    return SG(request_info).argv[position];
}

/* PHP has no script for `php -r`, or for code on its standard input. */
static const char *script_name(void)
{
    const char *path = argument_count() > 0 ? argument(0) : "";
    const char *slash = strrchr(path, '/');

    if (path[0] == '\0' || strcmp(path, "Standard input code") == 0) {
        return "php -r";
    }
    return slash ? slash + 1 : path;
}

static bool is_option_without_value(const char *text)
{
    return text[0] == '-' && text[1] != '\0' && !strchr(text, '=');
}

/* @param field its value is NULL if there is no `=` */
static bool split_option(xp_field_t *field, const char *text)
{
    const char *name = text + strspn(text, "-");
    size_t length = strcspn(name, "=");
    const char *value = name[length] == '=' ? name + length + 1 : NULL;

    *field = (xp_field_t){XP_FIELD_PARAMETER, name, length, value, value ? strlen(value) : 0};
    return name == text + 2;
}

void xp_command_line_learn(xp_secrets_t *secrets)
{
    for (int i = 1; i < argument_count(); i++) {
        xp_field_t field;

        if (!split_option(&field, argument(i))) {
            xp_secrets_learn_text(secrets, argument(i), strlen(argument(i)));
            continue;
        }
        if (!field.value && i + 1 < argument_count() && argument(i + 1)[0] != '-') {
            field.value = argument(i + 1);
            field.value_length = strlen(field.value);
        }
        if (field.value) {
            xp_secrets_learn_field(secrets, &field);
        }
    }
}

bool xp_command_line_may_be_in(const char *text)
{
    for (int i = 1; i < argument_count(); i++) {
        if (strlen(argument(i)) >= MIN_SOUGHT_ARGUMENT && strstr(text, argument(i))) {
            return true;
        }
    }
    const char *script = strstr(text, script_name());

    return script && strchr(script, ' ');
}

static bool script_has(const char *text)
{
    const char *path = SG(request_info).path_translated;
    struct stat status;

    /* Reading a pipe would take the script away from PHP. */
    if (!path || stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
        return false;
    }
    int file = open(path, O_RDONLY | O_CLOEXEC);
    char *source = malloc(SEARCHED_SCRIPT_BYTES);
    ssize_t length = file >= 0 && source ? read(file, source, SEARCHED_SCRIPT_BYTES) : -1;
    bool is_found = length > 0 && memmem(source, (size_t)length, text, strlen(text)) != NULL;

    free(source);
    if (file >= 0) {
        close(file);
    }
    return is_found;
}

static bool script_quotes(const char *word)
{
    char literal[MAX_SUBCOMMAND + 3];

    for (const char *quote = "'\""; *quote; quote++) {
        snprintf(literal, sizeof literal, "%c%s%c", *quote, word, *quote);
        if (script_has(literal)) {
            return true;
        }
    }
    return false;
}

static bool is_spelt_with(const char *word, const char *letters)
{
    return strspn(word, LOWER) > 0 && word[strspn(word, letters)] == '\0';
}

/* @param may_be_argument whether an earlier word may have been the real subcommand */
static bool is_subcommand(const char *word, bool may_be_argument, const xp_secrets_t *secrets)
{
    const char *extension = strrchr(script_name(), '.');
    bool is_console =
        extension ? strcmp(extension, ".phar") == 0 : strcmp(script_name(), "php -r") != 0;
    size_t length = strlen(word);

    if (length > MAX_SUBCOMMAND || strspn(word, LOWER) == 0 ||
        xp_secrets_equal(secrets, word, length)) {
        return false;
    }
    /* To a plain script, a word with a colon is more likely `user:password`. */
    bool is_likely =
        strchr(word, ':')
            ? is_spelt_with(word, LOWER DIGITS ":-_") && (is_console || script_has("Console"))
            : is_spelt_with(word, LOWER "/-_") && is_console && !may_be_argument;

    return is_likely || script_quotes(word);
}

/* Only the flags that consoles share are known to take no value. */
static bool may_take_value(const char *text)
{
    static const char *const flags[] = {"--ansi", "--quiet", "--silent", "--verbose", NULL};

    return is_option_without_value(text) && text[1 + strspn(text + 1, "nqvy")] != '\0' &&
           strncmp(text, "--no-", 5) != 0 && !xp_is_any_word(text, strlen(text), flags);
}

/* @return its position, or 0 */
static int find_subcommand(const xp_secrets_t *secrets)
{
    bool may_be_argument = false;

    for (int i = 1; i < argument_count(); i++) {
        const char *word = argument(i);

        if (word[0] == '-') {
            continue;
        }
        if (i == 1 || !may_take_value(argument(i - 1))) {
            return is_subcommand(word, may_be_argument, secrets) ? i : 0;
        }
        /* In `--force user:add bo:sesame`, either word may be the subcommand or a password. */
        if (strchr(word, ':') && is_spelt_with(word, LOWER DIGITS ":-_")) {
            return 0;
        }
        may_be_argument |= is_spelt_with(word, LOWER "/-_");
    }
    return 0;
}

static void write_text(xp_text_t *out, const xp_secrets_t *secrets, const char *text)
{
    xp_redact_text(out, secrets, text, strlen(text));
}

void xp_command_line_write_name(xp_text_t *out, const xp_secrets_t *secrets)
{
    int subcommand = find_subcommand(secrets);

    write_text(out, secrets, script_name());
    if (subcommand > 0) {
        xp_text_add(out, " ");
        write_text(out, secrets, argument(subcommand));
    }
}

static bool is_date(const char *text)
{
    return strlen(text) == sizeof "2000-01-01" - 1 && text[4] == '-' && text[7] == '-' &&
           text[strspn(text, DIGITS "-")] == '\0';
}

/* No name says what such a value is, so it is shown only if it is plainly no password. */
static void write_unnamed(xp_text_t *out, const xp_secrets_t *secrets, const char *text)
{
    size_t length = strlen(text);
    bool is_small_number = length <= MAX_SHOWN_DIGITS && strspn(text, DIGITS) == length;

    if (!xp_secrets_equal(secrets, text, length) &&
        (is_small_number || is_date(text) || access(text, F_OK) == 0)) {
        write_text(out, secrets, text);
    } else {
        xp_text_add(out, XP_REDACTED);
    }
}

/* In `-pSECRET`, all but the first letter is a value. `-vvv` has none. */
static void write_short_option(xp_text_t *out, const char *text)
{
    size_t length = 1 + strspn(text + 1, (const char[]){text[1], '\0'});

    xp_text_add_bytes(out, text, text[length] == '\0' ? length : 2);
    if (text[length] != '\0') {
        xp_text_add(out, XP_REDACTED);
    }
}

static void write_argument(xp_text_t *out, const xp_secrets_t *secrets, int position)
{
    const char *text = argument(position);
    xp_field_t field;

    if (split_option(&field, text)) {
        xp_text_add(out, "--");
        xp_redact_text(out, secrets, field.name, field.name_length);
        if (field.value) {
            const char *colon = strchr(field.value, ':');

            xp_text_add(out, "=");
            /* As in curl's --user=name:password. */
            if (colon && xp_is_word(field.name, field.name_length, "user")) {
                xp_redact_text(out, secrets, field.value, (size_t)(colon - field.value));
                xp_text_add(out, ":" XP_REDACTED);
                return;
            }
            xp_redact_field(out, secrets, &field);
        }
    } else if (text[0] == '-') {
        write_short_option(out, text);
    } else if (strcmp(argument(position - 1), "-p") == 0) {
        xp_text_add(out, XP_REDACTED);
    } else {
        write_unnamed(out, secrets, text);
    }
}

void xp_command_line_write(xp_text_t *out, const xp_secrets_t *secrets)
{
    int subcommand = find_subcommand(secrets);

    write_text(out, secrets, script_name());
    for (int i = 1; i < argument_count(); i++) {
        xp_text_add(out, " ");
        if (i == subcommand) {
            write_text(out, secrets, argument(i));
        } else {
            write_argument(out, secrets, i);
        }
    }
    if (SG(request_info).argc > MAX_ARGUMENTS) {
        xp_text_add(out, " ...");
    }
}
