/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Preloaded in sanitizer runs: pthread_create() returns only once the thread runs. ASan allocates
 * while it sets a thread up, and unlike glibc does not lock its allocator around fork(). A child
 * that was forked just then would wait for that lock for ever.
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>

typedef struct {
    void *(*routine)(void *);
    void *argument;
    sem_t is_running;
} start_t;

static void *run(void *argument)
{
    start_t *start = argument;
    void *(*routine)(void *) = start->routine;

    argument = start->argument;
    sem_post(&start->is_running);
    return routine(argument);
}

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): those of libc are reserved.
int pthread_create(pthread_t *thread, const pthread_attr_t *attributes, void *(*routine)(void *),
                   void *argument)
{
    __typeof__(&pthread_create) next = (__typeof__(next))dlsym(RTLD_NEXT, "pthread_create");
    start_t start = {.routine = routine, .argument = argument};

    sem_init(&start.is_running, 0, 0);

    int error = next(thread, attributes, run, &start);
    while (error == 0 && sem_wait(&start.is_running) != 0) {
    }
    return error;
}
