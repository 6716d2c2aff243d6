/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/shm/ring.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#define REGION_SIZE 16384
#define MAX_BODY 700
#define WRITERS 4
#define RECORDS_PER_WRITER 20000

/* A record's body follows from its label, so the reader can tell whether it is whole. */
typedef struct {
    uint32_t writer;
    uint32_t number;
} label_t;

typedef struct {
    unsigned char *region;
    xp_ring_t ring;
    xp_ring_reader_t reader;
    uint64_t now_ns;
    uint32_t next[WRITERS];
    bool allows_gaps;
    size_t received;
    unsigned char buffer[REGION_SIZE];
} fixture_t;

static size_t make_body(unsigned char *body, label_t label)
{
    unsigned seed = label.number * WRITERS + label.writer;
    size_t length = (size_t)rand_r(&seed) % MAX_BODY;

    for (size_t i = 0; i < length; i++) {
        body[i] = (unsigned char)(seed + i * 7);
    }
    return length;
}

static bool push(const xp_ring_t *ring, uint32_t writer, uint32_t number)
{
    unsigned char body[MAX_BODY];
    label_t label = {writer, number};

    return xp_ring_push(ring, &label, sizeof label, body, make_body(body, label));
}

static void check_record(void *context, const void *record, size_t length)
{
    fixture_t *fixture = context;
    unsigned char body[MAX_BODY];
    label_t label;

    assert_true(length >= sizeof label);
    memcpy(&label, record, sizeof label);
    assert_in_range(label.writer, 0, WRITERS - 1);
    assert_int_equal(length - sizeof label, make_body(body, label));
    assert_memory_equal((const char *)record + sizeof label, body, length - sizeof label);
    if (fixture->allows_gaps) {
        assert_true(label.number >= fixture->next[label.writer]);
    } else {
        assert_int_equal(label.number, fixture->next[label.writer]);
    }
    fixture->next[label.writer] = label.number + 1;
    fixture->received++;
}

static size_t drain(fixture_t *fixture)
{
    return xp_ring_drain(&fixture->ring, &fixture->reader, fixture->now_ns, check_record, fixture);
}

static void let_patience_run_out(fixture_t *fixture)
{
    for (int i = 0; i < 3; i++) {
        fixture->now_ns += XP_RING_PATIENCE_NS;
        drain(fixture);
    }
}

static int set_up(void **state)
{
    fixture_t *fixture = calloc(1, sizeof *fixture);

    fixture->region =
        mmap(NULL, REGION_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    fixture->ring = xp_ring_at(fixture->region, REGION_SIZE);
    fixture->reader.buffer = fixture->buffer;
    fixture->reader.buffer_size = sizeof fixture->buffer;
    fixture->now_ns = 1;
    *state = fixture;
    return 0;
}

static int tear_down(void **state)
{
    fixture_t *fixture = *state;

    munmap(fixture->region, REGION_SIZE);
    free(fixture);
    return 0;
}

static void delivers_in_order_what_it_accepted(void **state)
{
    fixture_t *fixture = *state;
    unsigned seed = 1;
    uint32_t accepted = 0;
    size_t refused = 0;

    for (int step = 0; step < 50000; step++) {
        if (rand_r(&seed) % 60 == 0) {
            drain(fixture);
            assert_int_equal(fixture->received, accepted);
        } else if (push(&fixture->ring, 0, accepted)) {
            accepted++;
        } else {
            /* It refuses only when nearly full. */
            assert_true((accepted - fixture->received + 1) * (MAX_BODY + 48) > REGION_SIZE);
            refused++;
        }
    }
    assert_true(refused > 0);
    assert_int_equal(fixture->reader.lost, 0);
}

static void refuses_a_record_beyond_its_limit(void **state)
{
    fixture_t *fixture = *state;
    size_t limit = xp_ring_max_record(&fixture->ring);

    assert_false(xp_ring_push(&fixture->ring, fixture->buffer, 1, fixture->buffer, limit));
    assert_false(xp_ring_push(&fixture->ring, fixture->buffer, 2, fixture->buffer, SIZE_MAX));
    assert_true(xp_ring_push(&fixture->ring, NULL, 0, fixture->buffer, limit));
}

static void a_new_reader_goes_on_without_repeats(void **state)
{
    fixture_t *fixture = *state;

    assert_true(push(&fixture->ring, 0, 0));
    assert_int_equal(drain(fixture), 1);
    assert_true(push(&fixture->ring, 0, 1));
    fixture->reader = (xp_ring_reader_t){.buffer = fixture->buffer, .buffer_size = REGION_SIZE};
    assert_int_equal(drain(fixture), 1);
}

static void leave_quietly(int number)
{
    _exit(number);
}

static void check_recovery_from_one_death(fixture_t *fixture)
{
    uint32_t number = 0;

    assert_true(push(&fixture->ring, 0, number++));
    assert_int_equal(drain(fixture), 1);
    assert_int_equal(fixture->reader.lost, 0);
    let_patience_run_out(fixture);
    assert_int_equal(fixture->reader.lost, 1);
    for (; number < 1000; number++) {
        assert_true(push(&fixture->ring, 0, number));
        assert_int_equal(drain(fixture), 1);
    }
}

static void die_in_a_record(fixture_t *fixture)
{
    void *unreadable = mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    int status;
    pid_t child = fork();

    if (child == 0) {
        (void)signal(SIGSEGV, leave_quietly);
        xp_ring_push(&fixture->ring, "head", 4, unreadable, 500);
        _exit(0);
    }
    waitpid(child, &status, 0);
    munmap(unreadable, 4096);
    assert_int_equal(WEXITSTATUS(status), SIGSEGV);
}

static void die_before_the_header(fixture_t *fixture)
{
    /* The region starts with the position up to which space is reserved. */
    *(uint64_t *)fixture->region += 512;
}

static void a_writer_that_dies_in_a_record_delays_nobody(void **state)
{
    die_in_a_record(*state);
    check_recovery_from_one_death(*state);
}

static void nor_does_one_that_dies_before_its_header(void **state)
{
    die_before_the_header(*state);
    check_recovery_from_one_death(*state);
}

static void a_flood_behind_dead_writers_is_never_refused(void **state)
{
    fixture_t *fixture = *state;
    uint32_t number = 0;

    for (int deaths = 0; deaths < 10; deaths++) {
        (deaths % 2 ? die_in_a_record : die_before_the_header)(fixture);
        for (int round = 0; round < 20; round++) {
            for (int i = 0; i < 8; i++) {
                assert_true(push(&fixture->ring, 0, number++));
            }
            fixture->now_ns += XP_RING_CROWDED_PATIENCE_NS;
            assert_int_equal(drain(fixture), 8);
        }
        assert_int_equal(fixture->reader.lost, deaths + 1);
    }
}

static void scribbles_lose_records_but_never_change_one(void **state)
{
    fixture_t *fixture = *state;
    unsigned seed = 2;
    uint32_t number = 0;

    fixture->allows_gaps = true;
    for (int round = 0; round < 3000; round++) {
        size_t length = 1 + (size_t)rand_r(&seed) % 40;
        size_t start =
            (size_t)rand_r(&seed) % (round % 3 ? REGION_SIZE - length : XP_RING_OVERHEAD);

        for (int i = 0; i < 12; i++) {
            push(&fixture->ring, 0, number++);
        }
        for (size_t i = 0; i < length; i++) {
            fixture->region[start + i] = (unsigned char)rand_r(&seed);
        }
        drain(fixture);
        let_patience_run_out(fixture);
        assert_true(push(&fixture->ring, 0, number++));
        assert_int_equal(drain(fixture), 1);
    }
    assert_true(fixture->reader.lost > 0);
}

typedef struct {
    const xp_ring_t *ring;
    uint32_t index;
} writer_t;

static void *write_all(void *argument)
{
    const writer_t *writer = argument;

    for (uint32_t number = 0; number < RECORDS_PER_WRITER; number++) {
        while (!push(writer->ring, writer->index, number)) {
            usleep(10);
        }
    }
    return NULL;
}

static void concurrent_writers_lose_nothing(void **state)
{
    fixture_t *fixture = *state;
    pthread_t threads[WRITERS];
    writer_t writers[WRITERS];

    for (uint32_t i = 0; i < WRITERS; i++) {
        writers[i] = (writer_t){&fixture->ring, i};
        assert_int_equal(pthread_create(&threads[i], NULL, write_all, &writers[i]), 0);
    }
    while (fixture->received < (size_t)WRITERS * RECORDS_PER_WRITER) {
        if (drain(fixture) == 0) {
            usleep(10);
        }
        assert_int_equal(fixture->reader.lost, 0);
    }
    for (size_t i = 0; i < WRITERS; i++) {
        pthread_join(threads[i], NULL);
    }
}

#define RING_TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void)
{
    const struct CMUnitTest tests[] = {
        RING_TEST(delivers_in_order_what_it_accepted),
        RING_TEST(refuses_a_record_beyond_its_limit),
        RING_TEST(a_new_reader_goes_on_without_repeats),
        RING_TEST(a_writer_that_dies_in_a_record_delays_nobody),
        RING_TEST(nor_does_one_that_dies_before_its_header),
        RING_TEST(a_flood_behind_dead_writers_is_never_refused),
        RING_TEST(scribbles_lose_records_but_never_change_one),
        RING_TEST(concurrent_writers_lose_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
