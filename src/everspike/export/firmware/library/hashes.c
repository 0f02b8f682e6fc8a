#include "hashes.h"

#include <string.h>

enum { BLOCK = 128, ROUNDS = 12 };

static const uint64_t START[8] = {
    0x6a09e667f3bcc908, 0xbb67ae8584caa73b, 0x3c6ef372fe94f82b, 0xa54ff53a5f1d36f1,
    0x510e527fade682d1, 0x9b05688c2b3e6c1f, 0x1f83d9abfb41bd6b, 0x5be0cd19137e2179,
};

/* The order in which each round takes a block's words: a hexadecimal digit each, from the left. */
static const uint64_t ORDERS[10] = {
    0x0123456789abcdef, 0xea489fd61c02b753, 0xb8c052fdae367194, 0x7931dcbe265a40f8,
    0x905724afe1bc683d, 0x2c6a0b834d75fe19, 0xc51fed4a0763928b, 0xdb7ec13950f4862a,
    0x6fe9b308c2d714a5, 0xa2847615fb9e3cd0,
};

static uint64_t turned(uint64_t word, int bits) { return word >> bits | word << (64 - bits); }

static void compress(uint64_t *hash, const uint64_t *words, size_t done, int last) {
    uint64_t v[16];
    for (int i = 0; i < 8; i++) v[i] = hash[i], v[i + 8] = START[i];
    v[12] ^= done;
    if (last) v[14] = ~v[14];
    for (int round = 0; round < ROUNDS; round++) {
        uint64_t order = ORDERS[round % 10];
        /* The four columns, and then the four diagonals. */
        for (unsigned i = 0; i < 8; i++, order <<= 8) {
            unsigned slant = i / 4, at_a = i % 4, at_b = 4 + (i + slant) % 4;
            unsigned at_c = 8 + (i + 2 * slant) % 4, at_d = 12 + (i + 3 * slant) % 4;
            uint64_t a = v[at_a], b = v[at_b], c = v[at_c], d = v[at_d];
            a += b + words[order >> 60];
            c += d = turned(d ^ a, 32);
            b = turned(b ^ c, 24);
            a += b + words[order >> 56 & 15];
            c += d = turned(d ^ a, 16);
            v[at_a] = a, v[at_b] = turned(b ^ c, 63), v[at_c] = c, v[at_d] = d;
        }
    }
    for (int i = 0; i < 8; i++) hash[i] ^= v[i] ^ v[i + 8];
}

es_digest es_digest_of(const uint8_t *bytes, size_t count) {
    uint64_t hash[8];
    memcpy(hash, START, sizeof hash);
    hash[0] ^= 0x01010000 | sizeof(es_digest); /* no key, and no tree */
    size_t done = 0;
    do {
        uint64_t words[BLOCK / 8] = {0};
        size_t part = count - done < BLOCK ? count - done : BLOCK;
        memcpy(words, bytes + done, part);
        done += part;
        compress(hash, words, done, done == count);
    } while (done < count);
    return hash[0];
}

#define BIT(crc) ((crc) >> 1 ^ ((crc) & 1) * 0xedb88320u)
#define NIBBLE(crc) BIT(BIT(BIT(BIT(crc))))
#define FOUR(crc) NIBBLE(crc), NIBBLE(crc + 1), NIBBLE(crc + 2), NIBBLE(crc + 3)

uint32_t es_crc(uint32_t crc, const void *bytes, size_t count) {
    static const uint32_t NIBBLES[16] = {FOUR(0u), FOUR(4u), FOUR(8u), FOUR(12u)};
    crc = ~crc;
    for (const uint8_t *byte = bytes; count--; byte++) {
        crc ^= *byte;
        crc = crc >> 4 ^ NIBBLES[crc & 15];
        crc = crc >> 4 ^ NIBBLES[crc & 15];
    }
    return ~crc;
}
