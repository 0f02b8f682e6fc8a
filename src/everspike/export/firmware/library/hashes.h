/* The two hashes that Python must be able to repeat. */
#ifndef EVERSPIKE_HASHES_H
#define EVERSPIKE_HASHES_H

#include <stddef.h>
#include <stdint.h>

typedef uint64_t es_digest;

/* BLAKE2b (RFC 7693) of 8 bytes, by which a model recognises an example. */
es_digest es_digest_of(const uint8_t *bytes, size_t count);

/* zlib's CRC-32, continued from `crc`, which starts as 0. */
uint32_t es_crc(uint32_t crc, const void *bytes, size_t count);

#endif
