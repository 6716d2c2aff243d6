/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/redact/redact.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#define R XP_REDACTED
#define COUNT(array) (sizeof(array) / sizeof *(array))

typedef struct {
    const char *input;
    const char *expected; /* NULL if nothing changes */
} case_t;

static xp_redact_rules_t *rules;
static xp_secrets_t secrets;
static char buffer[1024];
static xp_text_t out;

static void use_settings(const xp_settings_t *settings)
{
    xp_redact_rules_destroy(rules);
    rules = xp_redact_rules_create(settings);
    xp_secrets_init(&secrets, rules);
}

static int set_up(void **state)
{
    (void)state;
    use_settings(NULL);
    return 0;
}

static xp_text_t *fresh(void)
{
    xp_text_init(&out, buffer, sizeof buffer);
    return &out;
}

static bool is_secret(const char *name)
{
    return xp_redact_is_secret_name(rules, name, strlen(name));
}

static xp_field_t field(xp_field_kind_t kind, const char *name, const char *value)
{
    return (xp_field_t){kind, name, strlen(name), value, strlen(value)};
}

static const char *redacted(xp_field_t input)
{
    xp_redact_field(fresh(), &secrets, &input);
    return buffer;
}

static void check_texts(const case_t *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        xp_redact_text(fresh(), &secrets, cases[i].input, strlen(cases[i].input));
        assert_string_equal(buffer, cases[i].expected ? cases[i].expected : cases[i].input);
    }
}

static void check_sql(xp_sql_dialect_t dialect, const case_t *cases, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        xp_redact_sql(fresh(), &secrets, dialect, cases[i].input, strlen(cases[i].input));
        assert_string_equal(buffer, cases[i].expected ? cases[i].expected : cases[i].input);
    }
}

static void knows_secret_names(void **state)
{
    static const char *const secret[] = {
        "pwd",
        "pass1",
        "user[password]",
        "user%5Bpw%5D",
        "_wpnonce",
        "apiKey",
        "X-Api-Key",
        "AWS_SECRET",
        "PHPSESSID",
        "oauth",
        "access_token",
        "csrfmiddleware",
        "X-Amz-Signature",
        "NONCE_SALT",
        "user_activation_key",
        "PHP_AUTH_PW",
        "credit_card",
        "cardNumber",
        "SENTRY_DSN",
        "wordpress_logged_in_1",
    };
    static const char *const plain[] = {
        "author",
        "post_author",
        "keyword",
        "meta_key",
        "passenger",
        "AUTH_TYPE",
        "announcement",
        "side",
        "design",
        "shipping",
        "s",
        "",
        "Keep-Alive",
        "WWW-Authenticate",
    };

    (void)state;
    for (size_t i = 0; i < COUNT(secret); i++) {
        assert_string_equal(is_secret(secret[i]) ? secret[i] : "shown", secret[i]);
    }
    for (size_t i = 0; i < COUNT(plain); i++) {
        assert_string_equal(is_secret(plain[i]) ? "hidden" : plain[i], plain[i]);
    }
}

static void patterns_add_names(void **state)
{
    static xp_settings_t settings = {.redact_count = 2, .redact = {"^phone$", "^x-tenant$"}};

    (void)state;
    use_settings(&settings);
    assert_true(is_secret("Phone") && is_secret("user[phone]") && is_secret("HTTP_X_TENANT"));
    assert_false(is_secret("phone_model"));

    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "has_password", "1")), "1");
    strcpy(settings.redact[1], "^has_");
    use_settings(&settings);
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "has_password", "1")), R);

    strcpy(settings.redact[1], "(");
    use_settings(&settings);
    assert_true(is_secret("anything"));
}

static void finds_secrets_inside_text(void **state)
{
    static const case_t cases[] = {
        {"/a?token=abc&p=1&key=", "/a?token=" R "&p=1&key="},
        {"/?user%5Bpassword%5D=a;b\"c&x=1", "/?user%5Bpassword%5D=" R "&x=1"},
        {"/in?to=%2Fa%3Fnonce%3Dabc%26p%3D1", "/in?to=%2Fa%3Fnonce%3D" R "%26p%3D1"},
        {"/cb?code=4f9a8b7c6d5e4f3a2b1c&state=1", "/cb?code=" R "&state=1"},
        {"/country?code=DE", NULL},
        {"user: bo, password: a&b)c ok", "user: bo, password: " R " ok"},
        {"Kennwort: 'a b' falsch", "Kennwort: " R " falsch"},
        {"denied for 'bo' (using password: YES)", NULL},
        {"Invalid token: expired; password_verify(): no", NULL},
        {"/?verification=918273&reset=0f8fad5b-d9cb-469f-a165-70867728950e",
         "/?verification=" R "&reset=" R},
        {"/?reset=filters&invitation_id=123456&sortKey=name", NULL},
        {"/?nopass=0&change_pw=1&showPassword=true&authAction=login&checkemail=confirm", NULL},
        {"/?change_pw=12&nopass=plum&otp1=1&user[pin]=0&checkemail=bo@example.org",
         "/?change_pw=" R "&nopass=" R "&otp1=" R "&user[pin]=" R "&checkemail=" R},
        {"mysql://app:p@ss@db/shop", "mysql://app:" R "@db/shop"},
        {"https://ghp_abc@example.com/x", "https://" R "@example.com/x"},
        {"http://example.com:8080/a@b", NULL},
        {"{\"user\":\"bo\",\"password\": \"a\\\"b\",\"pin\":1234}",
         "{\"user\":\"bo\",\"password\": \"" R "\",\"pin\":" R "}"},
        {"a:1:{s:3:\"pwd\";s:3:\"a\"b\";}", "a:1:{s:3:\"pwd\";s:3:\"" R "\";}"},
        {"host=db password='a b' user=x", "host=db password=" R " user=x"},
        {"caf\xE9 <b>", "caf\\xE9 <b>"},
    };

    (void)state;
    check_texts(cases, COUNT(cases));
}

static void knows_names_in_many_languages(void **state)
{
    static const char *const secret[] = {
        "kennwort",
        "mot_de_passe",
        "motDePasse",
        "nova_senha",
        "contraseña",
        "CONTRASEÑA",
        "contrasena",
        "contrase%C3%B1a",
        "contrase\361a",
        "contrase\\u00f1a",
        "contrasen\u0303a",
        "wachtwoord2",
        "hasło",
        "haslo",
        "heslo",
        "lösenord",
        "losenord",
        "salasana",
        "jelszó",
        "Şifre",
        "sifre",
        "mật_khẩu",
        "matkhau",
        "kata_sandi",
        "Пароль",
        "новый_пароль",
        "新密码",
        "パスワード",
        "비밀번호",
        "كلمة_المرور",
        "סיסמה",
        "รหัสผ่าน",
        "Κωδικός",
        "2fa_code",
        "totp",
        "verificationCode",
        "验证码",
        "card[number]",
        "numéro_de_carte",
        "billing_phone",
        "phone_number2",
        "Telefonnummer",
        "user[email]",
        "e-mail",
        "address_line_1",
        "Straße",
    };
    static const char *const plain[] = {
        "hotel", "email_type",  "address_id", "mobileaction", "desenhar", "is_sec_retry",
        "value", "REMOTE_ADDR", "ip_address", "product_code", "mailbox",  "city",
    };

    (void)state;
    for (size_t i = 0; i < COUNT(secret); i++) {
        assert_string_equal(is_secret(secret[i]) ? secret[i] : "shown", secret[i]);
    }
    for (size_t i = 0; i < COUNT(plain); i++) {
        assert_string_equal(is_secret(plain[i]) ? "hidden" : plain[i], plain[i]);
    }
}

#define MD5 "9e107d9d372bb6826bd81d3542a419d6"
#define UUID "3f2b8c1e-7a4d-4e9b-b6c2-91d0e5f7a8c3"

static void finds_secrets_by_their_shape(void **state)
{
    static const case_t cases[] = {
        {"/x/" MD5 MD5 "?a=1", "/x/" R "?a=1"},
        {"/bot123456789:AAHdqTcvCH1vGWJxfSeofSAs0K5PALDsaw-/sendMessage",
         "/bot123456789:" R "/sendMessage"},
        {"/password/reset/" UUID "/", "/password/reset/" R "/"},
        {"_transient_feed_" MD5, "_transient_feed_" R},
        {"got wJalrXUtnFEMI/K7MDENG/bPxRfiCYzq8Xk2LmQv.", "got " R "."},
        {"t=eyJhbGciOiJub25lIn0.eyJhIjoxfQ.abc&b", "t=" R "&b"},
        {"is $2y$10$abcdefghijklmnopqrstuu/abc.def!", "is " R "!"},
        {"h=%24P%24Babcdefgh%2Fijklmnop&b", "h=" R "&b"},
        {"4242424242424242, 3782 822463 10005 or 5555-5555-5555-4444 12", R ", " R " or " R " 12"},
        {"LIKE '%4012888888881881%'", "LIKE '%" R "%'"},
        {"to DE89 3704 0044 0532 0130 00 or GB82WEST12345698765432.", "to " R " or " R "."},
        {"»bob@example.com« o'neil+a@b.co.uk.", "»" R "« " R "."},
        {"a%40b.org a%2540b.org a\\u0040b.org a&#64;b.org jörg@müller.de",
         R " " R " " R " " R " " R},
        {"+49 171 2345678, (415) 555-2671, 06 12 34 56 78", R ", " R ", " R},
        {"/?n=%2B14155552671&code=918273", "/?n=" R "&code=" R},
        {"near CREATE USER bo IDENTIFIED BY 'goose'", "near CREATE USER bo IDENTIFIED BY '" R "'"},
        {"?q=INSERT+INTO+t+VALUES+%28%27a%27%29&p=1", "?q=INSERT+INTO+t+VALUES+%28%27" R "&p=1"},
        {"<params><string>a</string></params>.", "<params>" R "</params>."},
        {"name[]=city&name[]=pwd&value[]=Rome&value[]=a",
         "name[]=city&name[]=pwd&value[]=Rome&value[]=" R},
        {"{\"contrase\\u00f1a\":\"a\"} пароль=b", "{\"contrase\\u00f1a\":\"" R "\"} пароль=" R},
    };

    (void)state;
    check_texts(cases, COUNT(cases));
}

static void ordinary_values_stay(void **state)
{
    static const case_t cases[] = {
        {"/orders/" UUID "/507f1f77bcf86cd799439011/01ARZ3NDEKTSV4RRFFQ69G5FAV", NULL},
        {"1767166897 1767166897123 1767166897123456 20261231074137 1541815603606036480", NULL},
        {"2026-12-31T07:41:37+01:00 31.12.2026 07:41 01-02-2026 10:00 192.168.100.200", NULL},
        {"0.4242424242424242 4242424242424241 4006381333931 978-3-16-148410-0", NULL},
        {"/2026/top-10-things-to-do-in-szczebrzeszyn/geforce-rtx-4090-ti-24gb-gddr6x", NULL},
        {"WP_REST_Posts_Controller::getXmlHttpRequestById Base64UrlSafeEncoder2", NULL},
        {"Donaudampfschifffahrtsgesellschaft utf8mb4_unicode_520_ci IMG_20261231_074137", NULL},
        {"/views/" MD5 ".php /app." MD5 ".js /a.css?ver=" MD5, NULL},
        {"logo@2x.png jquery@3.7.1 class@anonymous root@localhost", NULL},
        {"https://" MD5 ".r2.example.com/reset/how-to-reset-in-2026", NULL},
        {"?s=order+123456789012&notify_email=on&code=404", NULL},
        {"Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/120.0.6099.109", NULL},
        {"Bearer authentication failed", NULL},
    };

    (void)state;
    check_texts(cases, COUNT(cases));
}

static void keeping_a_name_never_keeps_a_password(void **state)
{
    static xp_settings_t settings = {.keep_count = 1, .keep = {"^(email|ref|cart_key|password)$"}};
    static const case_t cases[] = {
        {"?email=a%40b.org&ref=" MD5 "&cart_key=1", NULL},
        {"?password=a&to=a%40b.org&ref=4242424242424242", "?password=" R "&to=" R "&ref=" R},
    };
    static const case_t sql[] = {{"SELECT 1 FROM u WHERE `email` = 'a@b.org'", NULL}};

    (void)state;
    use_settings(&settings);
    check_texts(cases, COUNT(cases));
    check_sql(XP_SQL_MYSQL, sql, COUNT(sql));
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "user[email]", "a@b.org")), "a@b.org");
    assert_string_equal(redacted(field(XP_FIELD_COOKIE, "ref", MD5)), MD5);
}

static void a_text_that_may_stay_in_one_place_still_goes_in_another(void **state)
{
    static xp_settings_t settings = {.keep_count = 1, .keep = {"^ref$"}};
    static const case_t sql[] = {{"phone=t.phone", NULL}};
    static const case_t texts[] = {{"phone=t.phone", "phone=" R}};

    (void)state;
    use_settings(&settings);
    for (int round = 0; round < 2; round++) {
        assert_string_equal(redacted(field(XP_FIELD_HEADER, "ETag", MD5)), MD5);
        assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "ref", "a@b.org")), "a@b.org");
        assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "q", MD5)), R);
        assert_string_equal(redacted(field(XP_FIELD_HEADER, "ETag", "a@b.org")), R);
        check_sql(XP_SQL_MYSQL, sql, COUNT(sql));
        check_texts(texts, COUNT(texts));
    }
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "q", "blue shoes")), "blue shoes");
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "pwd", "blue shoes")), R);
    xp_secrets_add(&secrets, "blue shoes", strlen("blue shoes"));
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "q", "blue shoes")), R);
}

static void more_names_than_are_remembered_keep_their_kinds(void **state)
{
    char name[32];

    (void)state;
    for (int i = 0; i < 40000; i++) {
        int number = i / 4 * 7 % 3000 + i % 2;

        (void)snprintf(name, sizeof name, number % 2 ? "password[%d]" : "page[%d]", number);
        assert_int_equal(is_secret(name), number % 2);
    }
}

static void overlapping_secrets_leave_nothing(void **state)
{
    static const case_t cases[] = {{"is ann@example.org!x1 too", "is " R " too"}};

    (void)state;
    xp_secrets_add(&secrets, "example.org!x1", strlen("example.org!x1"));
    check_texts(cases, COUNT(cases));
}

static void a_short_used_secret_goes_as_a_whole_word(void **state)
{
    static const case_t cases[] = {
        {"(cat, category, bobcat) a%3Dcat", "(" R ", category, bobcat) a%3D" R}};
    char value[16];

    (void)state;
    xp_secrets_add_used(&secrets, "cat", 3);
    check_texts(cases, COUNT(cases));
    for (int i = 0; i < XP_SECRETS_MAX; i++) {
        xp_secrets_add_used(&secrets, value, (size_t)snprintf(value, sizeof value, "value%d", i));
    }
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "f2", value)), R);
}

static void random_tokens_are_found_in_every_alphabet(void **state)
{
#define BASE36 "abcdefghijklmnopqrstuvwxyz0123456789"
#define BASE62 BASE36 "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
    static const struct {
        const char *alphabet;
        size_t length;
        int most_missed; /* of 10,000 */
    } kinds[] = {
        {"0123456789abcdef", 32, 1},
        {BASE62, 20, 50},
        {BASE62, 32, 10},
        {BASE36, 26, 100},
        {BASE62 "-_", 35, 50},
        {BASE62 "+/", 44, 50},
        {"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567", 32, 50},
    };
    uint64_t random = 1;

    (void)state;
    for (size_t kind = 0; kind < COUNT(kinds); kind++) {
        int missed = 0;

        for (int i = 0; i < 10000; i++) {
            char token[64];

            for (size_t at = 0; at < kinds[kind].length; at++) {
                random = random * 6364136223846793005U + 1442695040888963407U;
                token[at] = kinds[kind].alphabet[(random >> 33) % strlen(kinds[kind].alphabet)];
            }
            xp_redact_text(fresh(), &secrets, token, kinds[kind].length);
            /* A token is missed if more than half of it is left. */
            missed += !strstr(buffer, R) || out.length - strlen(R) > kinds[kind].length / 2;
        }
        print_message("%zu of %zu letters: %d missed\n", kinds[kind].length,
                      strlen(kinds[kind].alphabet), missed);
        assert_in_range(missed, 0, kinds[kind].most_missed);
    }
}

static void a_label_makes_a_forms_value_secret(void **state)
{
    static const case_t cases[] = {
        {"?d[0][name]=pwd&d[0][value]=a&d[1][name]=city&d[1][value]=Rome",
         "?d[0][name]=pwd&d[0][value]=" R "&d[1][name]=city&d[1][value]=Rome"},
        {"f%5Bvalue%5D=a&f%5Bid%5D=1&f%5Bname%5D=u%5Bpw%5D",
         "f%5Bvalue%5D=" R "&f%5Bid%5D=1&f%5Bname%5D=u%5Bpw%5D"},
        {"f[key]=pin&f[value][]=1&f[value][]=2", "f[key]=" R "&f[value][]=" R "&f[value][]=" R},
        {"/edit?Name=token&Value=a", "/edit?Name=token&Value=" R},
        {"to=%3Ff%255Bname%255D%3Dpwd%26f%255Bvalue%255D%3Da%26p",
         "to=%3Ff%255Bname%255D%3Dpwd%26f%255Bvalue%255D%3D" R "%26p"},
        {"af[name]=pwd&f[value]=1&f[names]=pwd&f[name][0]=pwd&name=city&value=pwd", NULL},
        {"f[name]=pwd&f[values]=1&f[old_value]=2", NULL},
    };

    (void)state;
    check_texts(cases, COUNT(cases));
}

static void a_label_makes_a_members_value_secret(void **state)
{
    static const case_t cases[] = {
        {"[{\"name\":\"pwd\",\"value\":\"a\"},{\"name\":\"city\",\"value\":\"Rome\"}]",
         "[{\"name\":\"pwd\",\"value\":\"" R "\"},{\"name\":\"city\",\"value\":\"Rome\"}]"},
        {"[{\"value\":\"Rome\"},{\"value\": \"}\\\"\\\\\", \"key\": \"pwd\"}]",
         "[{\"value\":\"Rome\"},{\"value\": \"" R "\", \"key\": \"" R "\"}]"},
        {"{\"name\":\"pin\",\"hint\":\"{\\\"%22\",\"o\":{\"a\":[1]},\"value\":12}",
         "{\"name\":\"pin\",\"hint\":\"{\\\"%22\",\"o\":{\"a\":[1]},\"value\":" R "}"},
        {"\"{\\\"name\\\":\\\"pwd\\\",\\\"value\\\":\\\"a\\\"}\"",
         "\"{\\\"name\\\":\\\"pwd\\\",\\\"value\\\":\\\"" R "\\\"}\""},
        {"j=%7B%22name%22%3A%22pwd%22%2C%22value%22%3A%22a%22%7D",
         "j=%7B%22name%22%3A%22pwd%22%2C%22value%22%3A%22" R "%22%7D"},
        {"j=%7B%22value%22%3A%22a%22%2C%22name%22%3A%22pwd%22%7D",
         "j=%7B%22value%22%3A%22" R "%22%2C%22name%22%3A%22pwd%22%7D"},
        {"(\n [name] => pwd\n [value] => a\n)\n(\n [value] => b\n)",
         "(\n [name] => pwd\n [value] => " R "\n)\n(\n [value] => b\n)"},
        {"array ('value' => 'a', 'name' => 'pwd')", "array ('value' => '" R "', 'name' => 'pwd')"},
        {"a:2:{s:4:\"name\";s:3:\"pwd\";s:5:\"value\";s:1:\"a\";}",
         "a:2:{s:4:\"name\";s:3:\"pwd\";s:5:\"" R "\";s:1:\"" R "\";}"},
        {"{\"o\":{\"name\":\"pwd\"},\"value\":1,\"title\":\"pwd\"}", NULL},
    };

    (void)state;
    check_texts(cases, COUNT(cases));
}

static void a_field_is_secret_if_its_query_string_said_so(void **state)
{
    static const char query[] = "f[name]=pin&f[value]=1+2&g[name]=n&g[value]=3";

    (void)state;
    xp_secrets_learn_text(&secrets, query, strlen(query));
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "f[value]", "1 2")), R);
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "g[value]", "3")), "3");
}

static size_t repeat(char *text, size_t size, const char *piece)
{
    size_t length = 0;

    while (length + strlen(piece) < size) {
        length += (size_t)snprintf(text + length, size - length, "%s", piece);
    }
    return length;
}

static void only_contrived_pairs_use_up_the_search(void **state)
{
    static char text[100000];

    (void)state;
    xp_secrets_learn_text(&secrets, text, repeat(text, sizeof text, "d[name]=a&d[value]=b&"));
    xp_secrets_learn_text(&secrets, text,
                          repeat(text, sizeof text, "{\"name\":\"a\",\"value\":1},"));
    assert_int_equal(secrets.count, 0);

    xp_redact_text(fresh(), &secrets, text, repeat(text, sizeof text, "\"value\":1,"));
    assert_non_null(strstr(buffer, R));
}

static void a_long_secret_goes_wherever_it_recurs(void **state)
{
    static const case_t cases[] = {
        {"no user with it's a/secret!", "no user with " R "!"},
        {"q=it%27s+a%2Fsecret&x", "q=" R "&x"},
        {"q=%69t%27s%20a%2fsecret", "q=" R},
        {"'it\\'s a\\/secret'", "'" R "'"},
        {"'it''s a/secret'", "'" R "'"},
        {"it's a/secre", NULL},
        {"short stays", NULL},
    };
    xp_field_t password = field(XP_FIELD_PARAMETER, "pwd", "it's a/secret");

    (void)state;
    xp_secrets_learn_field(&secrets, &password);
    xp_secrets_add(&secrets, "short", 5);
    check_texts(cases, COUNT(cases));
    assert_true(xp_secrets_equal(&secrets, "short", 5));
}

static void a_cut_never_shows_the_start_of_a_secret(void **state)
{
    char secret[600];
    char text[2000];

    (void)state;
    memset(secret, 'Z', sizeof secret);
    xp_secrets_add(&secrets, secret, sizeof secret);
    for (size_t before = sizeof buffer - 40; before < sizeof buffer + 10; before++) {
        memset(text, '.', sizeof text);
        memcpy(text + before, secret, sizeof secret);
        xp_redact_text(fresh(), &secrets, text, sizeof text);
        assert_true(out.cut);
        assert_null(strchr(buffer, 'Z'));
    }
}

static void reads_headers_and_cookies(void **state)
{
    xp_field_t basic = field(XP_FIELD_HEADER, "Authorization", "Basic Ym86aHVudGVyMmh1bnRlcjI=");

    (void)state;
    assert_string_equal(redacted(basic), "Basic " R);
    assert_string_equal(redacted(field(XP_FIELD_HEADER, "HTTP_AUTHORIZATION", "abc def")), R);
    assert_string_equal(
        redacted(field(XP_FIELD_HEADER, "HTTP_COOKIE",
                       "theme=dark; wordpress_ab=x; shop=9f8e7d6c5b4a39281706; lang=de")),
        "theme=dark; wordpress_ab=" R "; shop=" R "; lang=de");
    assert_string_equal(redacted(field(XP_FIELD_HEADER, "Set-Cookie", "a=b; path=/; HttpOnly")),
                        "a=" R "; path=/; HttpOnly");
    assert_string_equal(redacted(field(XP_FIELD_HEADER, "PWD", "/srv/www")), "/srv/www");
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "pwd", "/srv/www")), R);
    assert_string_equal(redacted(field(XP_FIELD_COOKIE, "theme", "dark")), "dark");

    xp_secrets_learn_field(&secrets, &basic);
    assert_string_equal(redacted(field(XP_FIELD_PARAMETER, "q", "hunter2hunter2")), R);
}

static void masks_what_sql_writes(void **state)
{
    static const case_t cases[] = {
        {"SELECT * FROM t WHERE name = 'bo' AND meta_key = '_edit_lock' LIMIT 1", NULL},
        {"SELECT REPLACE(a, 'x', 'y') FROM t WHERE b = 'c' FOR UPDATE", NULL},
        {"SET NAMES 'utf8mb4' COLLATE 'utf8mb4_unicode_520_ci'", NULL},
        {"SET SESSION sql_mode='NO_ENGINE_SUBSTITUTION'", NULL},
        {"SET @a = 'x'", "SET @a = '?'"},
        {"INSERT INTO t (a, b) VALUES ('it\\'s', 7), (\"x\"\"y\", 0xAB)",
         "INSERT INTO t (a, b) VALUES ('?', 7), ('?', '?')"},
        {"update t set a='x', b=(select c from u where d='y') where e='z'",
         "update t set a='?', b=(select c from u where d='?') where e='z'"},
        {"INSERT INTO t SELECT 'a' FROM u WHERE b='c' ON DUPLICATE KEY UPDATE d='e'",
         "INSERT INTO t SELECT '?' FROM u WHERE b='c' ON DUPLICATE KEY UPDATE d='?'"},
        {"/* it's */ REPLACE t SET a = 'x' # don't\n, b = 'y'",
         "/* it's */ REPLACE t SET a = '?' # don't\n, b = '?'"},
        {"UPDATE t SET a='x' WHERE b='y'; CALL p('z')",
         "UPDATE t SET a='?' WHERE b='y'; CALL p('?')"},
        {"INSERT INTO t VALUES ('never closed", "INSERT INTO t VALUES ('?'"},
    };

    (void)state;
    check_sql(XP_SQL_MYSQL, cases, COUNT(cases));
}

static void masks_every_string_beside_a_secret_name(void **state)
{
    static const case_t cases[] = {
        {"SELECT 1 FROM u WHERE login='bo' AND `user_pass`='x' LIMIT 5",
         "SELECT 1 FROM u WHERE login='?' AND `user_pass`='?' LIMIT 5"},
        {"SELECT 1 FROM m WHERE v='x' AND meta_key='session_tokens'",
         "SELECT 1 FROM m WHERE v='?' AND meta_key='?'"},
        {"SELECT 1 FROM u WHERE otp = 123456 AND id = 7",
         "SELECT 1 FROM u WHERE otp = ? AND id = 7"},
        {"CREATE USER bo IDENTIFIED BY 'x'", "CREATE USER bo IDENTIFIED BY '?'"},
        {"SELECT email FROM u WHERE a='b' AND phone IN ('55512', 55513) AND u.tel=v.tel",
         "SELECT email FROM u WHERE a='b' AND phone IN ('?', ?) AND u.tel=v.tel"},
        {"SELECT 1 FROM p WHERE title = 'the secret garden'", NULL},
    };

    (void)state;
    check_sql(XP_SQL_MYSQL, cases, COUNT(cases));
}

static void follows_each_dialect(void **state)
{
    static const case_t postgres[] = {
        {"INSERT INTO \"t\" VALUES ('a\\', E'b\\'c', $q$d'e$q$, $1)",
         "INSERT INTO \"t\" VALUES ('?', '?', '?', $1)"},
    };
    static const case_t sqlite[] = {
        {"insert into \"t\" (\"a\") values (\"x\")", "insert into \"t\" (\"a\") values ('?')"},
        {"update \"t\" set \"a\" = \"x\", \"b\" = \"t\".\"c\"",
         "update \"t\" set \"a\" = '?', \"b\" = \"t\".\"c\""},
    };

    (void)state;
    check_sql(XP_SQL_POSTGRES, postgres, COUNT(postgres));
    check_sql(XP_SQL_SQLITE, sqlite, COUNT(sqlite));
}

static void can_mask_every_literal(void **state)
{
    static const xp_settings_t settings = {.mask_all_sql = 1};
    static const case_t cases[] = {
        {"SELECT c1 FROM t2 WHERE a = 'x' AND b > 1.5",
         "SELECT c1 FROM t2 WHERE a = '?' AND b > ?"},
    };

    (void)state;
    use_settings(&settings);
    check_sql(XP_SQL_MYSQL, cases, COUNT(cases));
}

static void a_secret_name_past_the_output_still_counts(void **state)
{
    static char sql[400000];

    (void)state;
    for (int padding = 2000; padding < (int)sizeof sql; padding += 300000) {
        int length = snprintf(sql, sizeof sql, "SELECT 'hidden' %*s = user_pass", padding, "");

        xp_redact_sql(fresh(), &secrets, XP_SQL_MYSQL, sql, (size_t)length);
        assert_memory_equal(buffer, "SELECT '?' ", 11);
    }
}

static void errors_lose_the_values_that_they_quote(void **state)
{
    static const case_t cases[] = {
        {"Duplicate entry 'o'neil@x' for key 'email'", "Duplicate entry '?' for key 'email'"},
        {"right syntax to use near ''abc', 2)' at line 1",
         "right syntax to use near '?' at line 1"},
        {"ungültige Eingabesyntax für Typ integer: »a«b«",
         "ungültige Eingabesyntax für Typ integer: »?«"},
        {"Table 'shop.t' doesn't exist", "Table 'shop.t' doesn't exist"},
        {"violates unique constraint \"t_pkey\"\nDETAIL:  Key (a)=(x) already exists.",
         "violates unique constraint \"t_pkey\""},
    };

    (void)state;
    for (size_t i = 0; i < COUNT(cases); i++) {
        xp_redact_sql_error(fresh(), &secrets, cases[i].input, strlen(cases[i].input));
        assert_string_equal(buffer, cases[i].expected);
    }
}

static void a_request_has_one_budget_for_all_its_pairs(void **state)
{
    char pair[64];
    size_t learnt = 0;

    /* Each differs, since a text that is known to be harmless is not searched again. */
    (void)state;
    for (; learnt < 1000000 && !xp_secrets_equal(&secrets, "Wolfenbuettel", 13); learnt++) {
        (void)snprintf(pair, sizeof pair,
                       "{\"name\": \"town\", \"value\": \"Wolfenbuettel\"} %06zu", learnt);
        xp_secrets_learn_text(&secrets, pair, strlen(pair));
    }
    assert_in_range(learnt * strlen(pair), 250000, 2000000);
}

#define REDACT_TEST(name) cmocka_unit_test_setup(name, set_up)

int main(void)
{
    const struct CMUnitTest tests[] = {
        REDACT_TEST(knows_secret_names),
        REDACT_TEST(patterns_add_names),
        REDACT_TEST(knows_names_in_many_languages),
        REDACT_TEST(finds_secrets_by_their_shape),
        REDACT_TEST(ordinary_values_stay),
        REDACT_TEST(keeping_a_name_never_keeps_a_password),
        REDACT_TEST(a_text_that_may_stay_in_one_place_still_goes_in_another),
        REDACT_TEST(more_names_than_are_remembered_keep_their_kinds),
        REDACT_TEST(overlapping_secrets_leave_nothing),
        REDACT_TEST(a_short_used_secret_goes_as_a_whole_word),
        REDACT_TEST(random_tokens_are_found_in_every_alphabet),
        REDACT_TEST(finds_secrets_inside_text),
        REDACT_TEST(a_label_makes_a_forms_value_secret),
        REDACT_TEST(a_label_makes_a_members_value_secret),
        REDACT_TEST(a_field_is_secret_if_its_query_string_said_so),
        REDACT_TEST(only_contrived_pairs_use_up_the_search),
        REDACT_TEST(a_request_has_one_budget_for_all_its_pairs),
        REDACT_TEST(a_long_secret_goes_wherever_it_recurs),
        REDACT_TEST(a_cut_never_shows_the_start_of_a_secret),
        REDACT_TEST(reads_headers_and_cookies),
        REDACT_TEST(masks_what_sql_writes),
        REDACT_TEST(masks_every_string_beside_a_secret_name),
        REDACT_TEST(follows_each_dialect),
        REDACT_TEST(can_mask_every_literal),
        REDACT_TEST(a_secret_name_past_the_output_still_counts),
        REDACT_TEST(errors_lose_the_values_that_they_quote),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
