/* Batch norm, neurons and pooling for training, one sample to a call.
 *
 * Currents are (frame, sample, height, width, channel) and spikes are
 * (step, sample, height / pool, width / pool, channel). `rows` holds three values for each
 * channel, as three rows. `sums` is (sample, 2, channel), so that no result depends on which
 * thread took which sample. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum { LANES = 16, MAX_STEPS = 64, DRAW_LEVELS = 4096 };
enum gradient { ZEROTH_ORDER, ZEROTH_ORDER_MEAN, SURROGATE };

typedef struct {
    int frames, samples, height, width, channels, steps, pool_height, pool_width, burst;
    int cells; /* pooling windows in a frame */
    float leak;
    const float *currents, *rows, *incoming, *draws;
    float *spikes, *outgoing, *sums;
    int gradient;
    uint32_t seed, first_sample;
    uint64_t stream; /* where one sample's random numbers start */
} job;

/* sums = the currents' sums and sums of squares. */
void neuron_moments(const job *work, int sample);
/* spikes, from rows = scale, shift, threshold. */
void neuron_fire(const job *work, int sample);
/* outgoing = the gradient at the neurons' input; sums = its sums, plain and times the current. */
void neuron_through_neurons(const job *work, int sample);
/* outgoing = a * outgoing + b * current + c, from rows = a, b, c. */
void neuron_through_norm(const job *work, int sample);
