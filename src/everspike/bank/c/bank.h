/* The class bank's arithmetic, for Python and for firmware alike. It needs no heap and no library.

   Only IEEE float32 additions, products and quotients are used, in a fixed order, and the dot
   products are integers. Built without fused multiply-add, every processor gives the same bits, and
   a score depends on neither the batch nor the other classes. */
#ifndef EVERSPIKE_BANK_H
#define EVERSPIKE_BANK_H

#include <stddef.h>
#include <stdint.h>

/* A direction is a unit vector times this, rounded. */
enum { ES_GRID = 2048 };

/* From integer features to the space where cosines are taken. With z = x * scale + bias, it is
   z - axes' (damping * (axes z)). */
typedef struct {
    size_t size, rank;
    const float *scale, *bias; /* one for each feature */
    const int8_t *axes;        /* (rank, size) */
    const float *damping;      /* one for each axis */
} es_head;

/* The unit vector of `total`, a sum of integer features whose weights add up to `weight`: 1 for one
   sample. `work` needs room for as many values as `vector`. */
void es_vector(const es_head *head, const int64_t *total, int64_t weight, float *vector,
               int16_t *work);

/* Normalise `vector` in place, and round it to a direction. */
void es_direction(float *vector, size_t size, int16_t *direction);

/* sqrt(1 + noise / examples), up to sqrt(2). */
float es_gain(float noise, int64_t examples);

/* What every score of a sample loses for its resembling an untaught thing: `weight` times its best
   cosine with the rivals' directions, or 0. */
float es_penalty(const int16_t *sample, size_t size, const int16_t *rivals, size_t count,
                 float weight);

/* A class's cosine with the sample, times its gain, less the sample's penalty. */
float es_score(const int16_t *sample, size_t size, const int16_t *direction, float gain,
               float penalty);

#endif
