/* SPDX-License-Identifier: Apache-2.0 */
/*
 * simulate_incidents SEED DAYS SLOWDOWNS
 *
 * Feeds the detector a site's simulated traffic, with planted slowdowns, and prints JSON: each
 * slowdown with the seconds until it was found, and the number of false alarms. Every alarm on an
 * endpoint without a slowdown is false, although the collector would join many into one incident.
 */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <apr_general.h>
#include <jansson.h>

#include "engine/watch/detect/detector.h"

#define START_US (INT64_C(1767225600) * XP_SECOND)
#define DAY 86400

#define ENDPOINTS 50
#define REQUESTS_PER_SECOND 10.0 /* The mean, shared by Zipf's law. */
#define NIGHT_SHARE 0.1          /* Of the mean. */
#define PEAK_SLOWNESS 1.2        /* Beside the night. */
#define TAIL_SHARE 0.03          /* These requests get a Pareto factor of infinite variance. */
#define FAILURE_SHARE 0.002
#define BURSTS_PER_DAY 6.0  /* 1 to 10 minutes of five times the traffic, a tenth slower. */
#define STALLS_PER_DAY 10.0 /* 2 to 20 seconds in which all is 3 to 10 times slower. */
#define SLOWDOWN_SECONDS (2 * 3600)

typedef struct {
    char name[16];
    double share;
    double median_us;
    double spread;       /* Of the logarithm. */
    double cached_share; /* These requests take a fifth of the time. */
    bool is_alarmed;

    json_t *slowdown; /* The latest, or NULL. */
    int began;
    double factor;
} endpoint_t;

static endpoint_t endpoints[ENDPOINTS];
static unsigned short seed[3];

static double uniform(double least, double most)
{
    return least + (most - least) * erand48(seed);
}

static bool happens(double chance)
{
    return erand48(seed) < chance;
}

static double normal(void)
{
    return sqrt(-2 * log(1 - erand48(seed))) * cos(uniform(0, 2 * M_PI));
}

static void make_endpoints(void)
{
    double sum = 0;

    for (int i = 0; i < ENDPOINTS; i++) {
        sum += 1.0 / (i + 1);
    }
    for (int i = 0; i < ENDPOINTS; i++) {
        endpoint_t *endpoint = &endpoints[i];

        (void)snprintf(endpoint->name, sizeof endpoint->name, "GET /%d", i);
        endpoint->share = 1.0 / (i + 1) / sum;
        endpoint->median_us = 20000 * pow(50, uniform(0, 1));
        endpoint->spread = uniform(0.15, 0.7);
        endpoint->cached_share = i % 4 == 3 ? 0.3 : 0;
    }
}

static bool is_slowed(const endpoint_t *endpoint, int second, int afterwards)
{
    return endpoint->slowdown != NULL && second < endpoint->began + SLOWDOWN_SECONDS + afterwards;
}

static void request(xp_detector_t *detector, int second, double slowness)
{
    endpoint_t *endpoint = endpoints;

    for (double left = uniform(0, 1);
         (left -= endpoint->share) > 0 && endpoint < &endpoints[ENDPOINTS - 1];) {
        endpoint++;
    }
    double duration_us = endpoint->median_us * slowness * exp(endpoint->spread * normal());

    duration_us /= happens(endpoint->cached_share) ? 5 : 1;
    duration_us *= happens(TAIL_SHARE) ? 2 * pow(1 - uniform(0, 1), -1 / 1.2) : 1;
    duration_us *= is_slowed(endpoint, second, 0) ? endpoint->factor : 1;

    int64_t now_us = START_US + second * XP_SECOND;
    int64_t duration = llround(fmin(duration_us, XP_MINUTE));
    xp_digest_t digest = {.summary = {.start_us = now_us - duration,
                                      .duration_us = duration,
                                      .status = happens(FAILURE_SHARE) ? 500 : 200,
                                      .has_php = true,
                                      .vhost = "shop",
                                      .endpoint = endpoint->name}};
    xp_detector_add(detector, &digest, now_us);
}

/* On any endpoint and at any hour. Half are of exactly 50%. */
static void plant(json_t *slowdowns, int second)
{
    endpoint_t *endpoint;

    do {
        endpoint = &endpoints[(int)uniform(0, ENDPOINTS)];
    } while (is_slowed(endpoint, second, 6 * 3600));
    endpoint->began = second;
    endpoint->factor = happens(0.5) ? 1.5 : uniform(1.5, 3);
    endpoint->slowdown = json_pack("{sf sf si sn}", "factor", endpoint->factor, "per_hour",
                                   endpoint->share * REQUESTS_PER_SECOND * 3600, "hour",
                                   second % DAY / 3600, "found_after");
    json_array_append_new(slowdowns, endpoint->slowdown);
}

/* @return how many false alarms began */
static int look(xp_detector_t *detector, int second, apr_pool_t *scratch)
{
    static int failing_before;
    const apr_array_header_t *signals =
        xp_detector_signals(detector, START_US + second * XP_SECOND, scratch);
    bool is_slower[ENDPOINTS] = {false};
    int failing = 0;
    int false_alarms = 0;

    for (int i = 0; i < signals->nelts; i++) {
        const xp_signal_t *signal = XP_AT(signals, i, xp_signal_t);

        if (signal->kind == XP_SIGNAL_SLOWER) {
            is_slower[strtol(strchr(signal->endpoint, '/') + 1, NULL, 10)] = true;
        } else {
            failing++;
        }
    }
    for (int i = 0; i < ENDPOINTS; i++) {
        endpoint_t *endpoint = &endpoints[i];

        if (is_slower[i] && !endpoint->is_alarmed) {
            if (!is_slowed(endpoint, second, 30)) {
                false_alarms++;
            } else if (json_is_null(json_object_get(endpoint->slowdown, "found_after"))) {
                json_object_set_new(endpoint->slowdown, "found_after",
                                    json_integer(second - endpoint->began));
            }
        }
        endpoint->is_alarmed = is_slower[i];
    }
    false_alarms += failing > failing_before ? failing - failing_before : 0;
    failing_before = failing;
    apr_pool_clear(scratch);
    return false_alarms;
}

/* @param rate set to the requests per second */
static double slowness_at(double *rate, int second)
{
    static int burst_until;
    static int stall_until;
    static double stall;
    static double noise; /* It wanders by 3%, and takes ten minutes to forget itself. */
    double daytime = (1 - cos(2 * M_PI * (second % DAY - 4 * 3600) / DAY)) / 2;

    noise += -noise / 600 + 0.03 * sqrt(2.0 / 600) * normal();
    if (happens(BURSTS_PER_DAY / DAY)) {
        burst_until = second + (int)uniform(60, 600);
    }
    if (happens(STALLS_PER_DAY / DAY)) {
        stall_until = second + (int)uniform(2, 21);
        stall = uniform(3, 10);
    }
    *rate = REQUESTS_PER_SECOND * (NIGHT_SHARE + 2 * (1 - NIGHT_SHARE) * daytime) *
            (second < burst_until ? 5 : 1);
    return exp(noise) * pow(PEAK_SLOWNESS, daytime) * (second < burst_until ? 1.1 : 1) *
           (second < stall_until ? stall : 1);
}

int main(int count, char **arguments)
{
    apr_pool_t *pool;
    apr_pool_t *scratch;

    if (count != 4 || apr_initialize() != APR_SUCCESS) {
        return EXIT_FAILURE;
    }
    int seconds = (int)strtol(arguments[2], NULL, 10) * DAY;
    int wanted = (int)strtol(arguments[3], NULL, 10);
    int planting_step = (seconds - DAY - SLOWDOWN_SECONDS) / (wanted > 0 ? wanted : 1);
    json_t *slowdowns = json_array();
    int false_alarms = 0;

    seed[2] = (unsigned short)strtol(arguments[1], NULL, 10);
    apr_pool_create(&pool, NULL);
    apr_pool_create(&scratch, pool);
    make_endpoints();

    xp_detector_t *detector = xp_detector_create(pool);
    for (int second = 0; second < seconds; second++) {
        double rate;
        double slowness = slowness_at(&rate, second);

        if (second >= DAY && (second - DAY) % planting_step == 0 &&
            json_array_size(slowdowns) < (size_t)wanted) {
            plant(slowdowns, second);
        }
        for (double time = 0; (time -= log(1 - uniform(0, 1)) / rate) < 1;) {
            request(detector, second, slowness);
        }
        false_alarms += second % 5 == 0 ? look(detector, second, scratch) : 0;
    }
    json_t *result = json_pack("{si so}", "false_alarms", false_alarms, "slowdowns", slowdowns);
    int status = json_dumpf(result, stdout, 0) == 0 ? EXIT_SUCCESS : EXIT_FAILURE;

    json_decref(result);
    apr_terminate();
    return status;
}
