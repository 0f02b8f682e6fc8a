/* From a dense tensor to the masks and values that both kernels read. */
#include "sparse.h"

#ifdef SPARSE_KERNELS
#include <string.h>

enum { MAX_PARTS = 64 };

/* Whole vectors are stored, but never further into `values` than `dense` has been read. */
AVX512 static size_t compress_run(const float *dense, size_t vectors, uint16_t *masks,
                                  float *values) {
    size_t count = 0;
    for (size_t i = 0; i < vectors; i++) {
        __m512 vector = _mm512_loadu_ps(dense + i * LANES);
        /* The unordered comparison keeps NaN, so a diverged run still shows in the loss. */
        __mmask16 mask = _mm512_cmp_ps_mask(vector, _mm512_setzero_ps(), _CMP_NEQ_UQ);
        masks[i] = mask;
        _mm512_storeu_ps(values + count, _mm512_maskz_compress_ps(mask, vector));
        count += __builtin_popcount(mask);
    }
    return count;
}

size_t sparse_compress(const float *dense, size_t vectors, uint16_t *masks, float *values,
                       size_t threads) {
    size_t parts = smaller(threads, MAX_PARTS), counts[MAX_PARTS] = {0};
    PARALLEL_FOR(threads)
    for (size_t part = 0; part < parts; part++) {
        size_t first = cut(vectors, part, parts), last = cut(vectors, part + 1, parts);
        counts[part] = compress_run(dense + first * LANES, last - first, masks + first,
                                    values + first * LANES);
    }
    /* Closing the gaps afterwards is cheaper than reading the dense tensor twice. */
    size_t total = counts[0];
    for (size_t part = 1; part < parts; part++) {
        memmove(values + total, values + cut(vectors, part, parts) * LANES,
                counts[part] * sizeof(float));
        total += counts[part];
    }
    return total;
}

AVX512 void sparse_index_rows(const uint16_t *masks, size_t rows, size_t row_masks,
                              size_t *row_starts) {
    size_t count = 0;
    for (size_t row = 0; row < rows; row++) {
        row_starts[row] = count;
        for (size_t i = 0; i < row_masks; i++)
            count += __builtin_popcount(*masks++);
    }
    row_starts[rows] = count;
}
#endif
