/* Four independent sums each take every fourth 8-byte word, so their multiplications overlap. Every step can
   be undone, and therefore a change within one word always changes the result. */
#include "tiling/checksum.h"

#include <string.h>

static uint64_t stir(uint64_t sum, uint64_t word)
{
    sum = (sum ^ word) * UINT64_C(0x9e3779b97f4a7c15); /* odd: 2^64 over the golden ratio */
    return sum ^ sum >> 29;
}

uint64_t kiln_checksum(const void *data, size_t bytes, uint64_t seed)
{
    uint64_t sums[4] = { 1, 2, 3, 4 }, words[4];
    const unsigned char *next = data;
    size_t left = bytes;
    for (; left >= sizeof words; left -= sizeof words, next += sizeof words) {
        memcpy(words, next, sizeof words);
        for (int i = 0; i < 4; i++)
            sums[i] = stir(sums[i], words[i]);
    }
    memset(words, 0, sizeof words);
    if (left)
        memcpy(words, next, left);
    uint64_t sum = stir(seed, bytes);
    for (int i = 0; i < 4; i++)
        sum = stir(sum, stir(sums[i], words[i]));
    return sum;
}
