/* SPDX-License-Identifier: Apache-2.0 */
#include "engine/watch/detect/durations.h"

#include <math.h>
#include <string.h>

#include "engine/watch/periods.h"

#define PER_OCTAVE 8
#define FIRST_OCTAVE 7
#define LAST (XP_DURATION_BUCKETS - 1)

/* A slowdown must exceed both of these. */
#define MARGIN 1.25
#define MARGIN_US 3000.0

/* Durations that are this much above the usual ones must still give hardly any false alarms. */
#define DRIFT 1.05

/* Short enough to follow the daily cycle. A quiet endpoint keeps some history, however old. */
#define HALF_LIFE_US (1.0 * XP_HOUR)
#define MIN_KEPT 400.0

#define MAX_SCALE 32.0
#define STORED_FRACTIONS 64

/* Where a duration lies, in buckets. */
static double place_of(double duration_us)
{
    return fmin(fmax(0, (log2(fmax(duration_us, 1)) - FIRST_OCTAVE) * PER_OCTAVE), LAST + 0.999);
}

static double duration_at(double place)
{
    return exp2(place / PER_OCTAVE + FIRST_OCTAVE);
}

static double usual_in(const xp_durations_t *durations, int bucket)
{
    return durations->usual[bucket] - (bucket > 0 ? durations->usual[bucket - 1] : 0);
}

/*
 * The rank, less the middle. The usual median is itself an estimate, so the middle is raised by its
 * standard error.
 */
static double score(const xp_durations_t *durations, double duration_us)
{
    double known = xp_durations_known(durations);
    double place = place_of(fmin(duration_us / MARGIN, duration_us - MARGIN_US));
    int bucket = (int)place;
    double below = durations->usual[bucket] - (bucket + 1 - place) * usual_in(durations, bucket);

    return below / known - 0.5 - 0.29 / sqrt(known);
}

/*
 * A sum of scores times a scale reaches h with a chance of at most e^-h, provided that the mean of
 * exp(scale * score) is at most 1 (Lundberg's inequality). Find the largest such scale. One request
 * slower than all the known ones is assumed, since such requests do come.
 */
static float find_scale(const xp_durations_t *durations)
{
    double known = xp_durations_known(durations);
    double scores[XP_DURATION_BUCKETS + 1] = {0.5};
    double counts[XP_DURATION_BUCKETS + 1] = {1};
    int used = 1;
    double low = 0;
    double high = MAX_SCALE;

    for (int bucket = 0; bucket <= LAST; bucket++) {
        if (usual_in(durations, bucket) > 0) {
            counts[used] = usual_in(durations, bucket);
            scores[used++] = score(durations, DRIFT * duration_at(bucket + 0.5));
        }
    }
    while (high - low > 0.05) {
        double scale = (low + high) / 2;
        double sum = 0;

        for (int i = 0; i < used; i++) {
            sum += counts[i] * exp(scale * scores[i]);
        }
        *(sum <= known + 1 ? &low : &high) = scale;
    }
    return (float)low;
}

double xp_durations_add(xp_durations_t *durations, int64_t duration_us)
{
    durations->recent[(int)place_of((double)duration_us)]++;
    return durations->scale > 0 ? durations->scale * score(durations, (double)duration_us) : 0;
}

void xp_durations_learn(xp_durations_t *durations, int64_t elapsed_us)
{
    double known = xp_durations_known(durations);
    double fading = fmax(exp2(-(double)elapsed_us / HALF_LIFE_US), MIN_KEPT / fmax(known, 1));
    float factor = (float)fmin(1, fading);
    float added = 0;

    for (int bucket = 0; bucket <= LAST; bucket++) {
        added += durations->recent[bucket];
        durations->usual[bucket] = durations->usual[bucket] * factor + added;
    }
    xp_durations_forget_recent(durations);
    durations->unscaled += added;
    if (durations->unscaled > known / 8) {
        durations->scale = find_scale(durations);
        durations->unscaled = 0;
    }
}

void xp_durations_forget_recent(xp_durations_t *durations)
{
    memset(durations->recent, 0, sizeof durations->recent);
}

double xp_durations_recent_count(const xp_durations_t *durations)
{
    double count = 0;

    for (int bucket = 0; bucket <= LAST; bucket++) {
        count += durations->recent[bucket];
    }
    return count;
}

static int64_t median_us(const float *cumulative)
{
    int bucket = 0;

    while (bucket < LAST && cumulative[bucket] < cumulative[LAST] / 2) {
        bucket++;
    }
    return llround(duration_at(bucket + 0.5));
}

int64_t xp_durations_usual_us(const xp_durations_t *durations)
{
    return median_us(durations->usual);
}

int64_t xp_durations_recent_us(const xp_durations_t *durations)
{
    float cumulative[XP_DURATION_BUCKETS];
    float sum = 0;

    for (int bucket = 0; bucket <= LAST; bucket++) {
        cumulative[bucket] = sum += durations->recent[bucket];
    }
    return median_us(cumulative);
}

/* Each bucket in use is written as its number plus 1, then its two counts. 0 ends. */
void xp_durations_put(xp_buffer_t *out, const xp_durations_t *durations)
{
    for (int bucket = 0; bucket <= LAST; bucket++) {
        uint64_t usual = (uint64_t)llround(fmax(0, usual_in(durations, bucket)) * STORED_FRACTIONS);

        if (usual > 0 || durations->recent[bucket] > 0) {
            xp_buffer_varint(out, (uint64_t)bucket + 1);
            xp_buffer_varint(out, usual);
            xp_buffer_varint(out, (uint64_t)durations->recent[bucket]);
        }
    }
    xp_buffer_varint(out, 0);
}

void xp_durations_get(xp_durations_t *durations, xp_wire_t *wire)
{
    uint64_t number;

    *durations = (xp_durations_t){0};
    while ((number = xp_wire_number(wire, XP_DURATION_BUCKETS)) != 0) {
        durations->usual[number - 1] = (float)xp_wire_number(wire, INT64_MAX) / STORED_FRACTIONS;
        durations->recent[number - 1] = (float)xp_wire_number(wire, INT64_MAX);
    }
    for (int bucket = 1; bucket <= LAST; bucket++) {
        durations->usual[bucket] += durations->usual[bucket - 1];
    }
    durations->scale = xp_durations_known(durations) > 0 ? find_scale(durations) : 0;
}
