/* language_products: tile_mma and tile_pipeline. All sums here are exact, in whatever order. */
#include "language.h"

/* Adds a product of M x K by K x N elements of `from` to a tile of ones, and stores that at `to`. */
#define PRODUCT(SUM, A, B, M, N, K, TRANSPOSED, from, to) \
    do { \
        A left[(TRANSPOSED) & KILN_TRANS_A ? (K) : (M)][(TRANSPOSED) & KILN_TRANS_A ? (M) : (K)]; \
        B right[(TRANSPOSED) & KILN_TRANS_B ? (N) : (K)][(TRANSPOSED) & KILN_TRANS_B ? (K) : (N)]; \
        SUM sum[M][N]; \
        tile_load(left, tile_strided(tile_view(from, 64, 64), 13, 3), 0, 0, 0); \
        tile_load(right, tile_strided(tile_view(from, 64, 64), 5, 11), 0, 0, 0); \
        tile_fill(sum, 1); \
        tile_mma(sum, left, right, TRANSPOSED); \
        tile_store(tile_view(to, M, N), 0, 0, sum); \
    } while (0)

CASE(transposes)
{
    PRODUCT(float, kiln_f16, kiln_f16, 64, 32, 32, 0, f, g);
    PRODUCT(float, kiln_f16, kiln_f16, 64, 16, 48, KILN_TRANS_A, f, g + 4096);
    PRODUCT(float, kiln_bf16, kiln_bf16, 64, 48, 16, KILN_TRANS_B, f, g + 8192);
    PRODUCT(float, kiln_bf16, kiln_bf16, 16, 32, 16, KILN_TRANS_A | KILN_TRANS_B, f, g + 12288);
}

CASE(other_types)
{
    PRODUCT(float, float, float, 32, 16, 8, 0, f, g);
    PRODUCT(int32_t, int8_t, int8_t, 64, 16, 32, KILN_TRANS_B, s, z);
    PRODUCT(int32_t, int8_t, int8_t, 16, 32, 32, KILN_TRANS_A, s, z + 4096);
    PRODUCT(int32_t, uint8_t, int8_t, 16, 16, 32, KILN_TRANS_B, a, z + 8192);
}

CASE(odd_extents)
{
    PRODUCT(float, kiln_f16, kiln_f16, 5, 7, 3, 0, f, g);
    PRODUCT(float, float, float, 33, 20, 6, KILN_TRANS_A | KILN_TRANS_B, f, g + 4096);
    PRODUCT(int32_t, int8_t, uint8_t, 1, 9, 5, KILN_TRANS_A, a, z);
}

/* Sums that cannot stay as the unit has them, and factors that are parts of a tile. */
CASE(awkward_tiles)
{
    kiln_f16 both[2][32][16], same[16][16];
    float sum[32][32], square[16][16], columns[32], rows[16], before[16];
    tile_load(both, tile_view(f, 2, 32, 16), 0, 0, 0, 0);
    tile_fill(sum, 0);
    for (int turn = 0; turn < t.seven - 5; turn++) {
        tile_mma(sum, both[turn], both[1], KILN_TRANS_B);
        sum[turn][t.seven] = 100;
    }
    tile_reduce(columns, sum, 0, KILN_SUM);
    tile_each(i, 32)
        tile_each(j, 32)
            g[i * 32 + j] = sum[j][i] + columns[j];

    tile_load(same, tile_view(f, 16, 16), 0, 0, 0);
    tile_fill(square, 0);
    tile_mma(square, same, same);
    tile_row_sum(rows, square);
    g[2000] = tile_scan(before, rows);
    tile_store(tile_view(g + 2048, 16), 0, before);
}

/* One product feeds the next, and both axes of its sums are reduced. */
CASE(chained)
{
    kiln_f16 left[64][16], right[32][16], middle[64][32];
    float first[64][32], second[64][16], top[64], least[16];
    tile_load(left, tile_view(s, 64, 16), 0, 0, 0);
    tile_load(right, tile_view(s + 77, 32, 16), 0, 0, 0);
    tile_fill(first, 0);
    tile_mma(first, left, right, KILN_TRANS_B);
    tile_row_max(top, first);
    tile_each(i, 64)
        tile_each(j, 32)
            middle[i][j] = (kiln_f16)floorf((top[i] - first[i][j]) / 256);
    tile_fill(second, 0);
    tile_mma(second, middle, right);
    tile_reduce(least, second, 0, KILN_MIN);
    tile_each(i, 64)
        tile_each(j, 16)
            g[i * 16 + j] = second[i][j] - least[j];
}

/* Rows are rescaled from turn to turn, in sums that start at zero and in sums that do not. One factor stays.
 */
CASE(rescaled)
{
    kiln_f16 left[32][16];
    float from_zero[32][16], from_one[32][16], scales[32];
    tile_load(left, tile_view(f, 32, 16), 0, 0, 0);
    tile_fill(from_zero, 0);
    tile_fill(from_one, 1);
    for (int turn = 0; turn < t.seven - 4; turn++) {
        kiln_f16 right[16][16];
        tile_load(right, tile_view(f, 64, 16), turn * 16, 0, 0);
        tile_each(i, 32)
            scales[i] = (float)(s[turn * 32 + i] % 3);
        tile_each(i, 32)
            tile_each(j, 16)
                from_zero[i][j] *= scales[i];
        tile_each(i, 32)
            tile_each(j, 16)
                from_one[i][j] *= scales[i];
        tile_mma(from_zero, left, right);
        tile_mma(from_one, left, right, KILN_TRANS_B);
    }
    tile_each(i, 32)
        tile_each(j, 16) {
            g[i * 16 + j] = from_zero[i][j] + 0.5f;
            g[512 + i * 16 + j] = from_one[i][j] + 0.5f;
        }
}

/* A factor that a pipeline loads ahead stays through an inner loop. */
CASE(held_from_a_ring)
{
    float sum[32][16];
    tile_fill(sum, 0);
    tile_pipeline(turn, t.seven - 4, 2)
    {
        kiln_f16 left[32][32];
        tile_load(left, tile_view(f, 32, 32), turn * 8, 0, 0);
        for (int inner = 0; inner < t.seven - 5; inner++) {
            kiln_f16 right[32][16];
            tile_load(right, tile_view(f, 64, 16), inner * 32, 0, 0);
            tile_mma(sum, left, right);
        }
    }
    tile_store(tile_view(g, 32, 16), 0, 0, sum);
}

/* Pipelines of no turn up to more than their stages, one after another. */
CASE(trip_counts)
{
    for (int turns = 0; turns < t.seven; turns++) {
        int32_t total[8][16];
        tile_fill(total, 0);
        tile_pipeline(turn, turns, 3)
        {
            int32_t rows[8][16];
            tile_load(rows, tile_view(s, 44, 16), turn * 8, 0, 0);
            tile_each(i, 8)
                tile_each(j, 16)
                    total[i][j] = total[i][j] * 3 + rows[7 - i][j];
        }
        tile_store(tile_view(z, 56, 16), turns * 8, 0, total);
    }
}

/* A gather can run ahead, even if its tile is changed later. The other two loads depend on earlier turns. */
CASE(dependences)
{
    int32_t start = 0;
    tile_pipeline(turn, t.seven, 4)
    {
        float gathered[6][4], moving[40];
        int32_t earlier[40];
        tile_each(i, 6)
            tile_load(gathered[i], tile_view(f, 40, 4), s[turn * 6 + i], 0, -1);
        tile_load(moving, tile_view(f, t.n), start, 0);
        tile_load(earlier, tile_view(z, RESULTS), turn * 40, 0);
        start += s[turn] & 15;
        gathered[turn % 6][1] += 2;
        tile_each(i, 40) {
            g[turn * 40 + i] = gathered[i % 6][i % 4] + moving[i];
            z[(turn + 1) * 40 + (39 - i)] = earlier[i] + i;
        }
    }
}

/* Two copies of a tile in turn, by the parity of a 64-bit count. */
CASE(parity)
{
    int32_t two[2][64], total[64];
    tile_fill(total, 0);
    tile_load(two[0], tile_view(s, t.n), 0, 0);
    for (int64_t turn = 0; turn < t.n / 76; turn++) {
        tile_load(two[((int32_t)turn + 1) & 1], tile_view(s, t.n), (turn + 1) * 64, 0);
        tile_each(i, 64)
            total[i] = total[i] * 3 + two[(int32_t)turn & 1][63 - i];
    }
    tile_store(tile_view(z, 64), 0, total);
}

/* On Hopper a producer makes these loads. Blocks and rounds differ in their number of turns, which may be
   none, and tiles hang over every edge of their views. */
KILN_KERNEL fed_rounds(const int64_t *a, int32_t *z, tiling t)
{
    const int64_t block = (tile_block(2) * 2 + tile_block(1)) * 3 + tile_block(0);
    const kiln_view bytes = tile_view((const int8_t *)a, t.seven, 12, 96);
    int32_t sum[64][16];
    tile_fill(sum, 0);
    for (int32_t round = 0; round < t.seven - 4; round++)
        tile_pipeline(turn, (block + round) % 5, 3)
        {
            int8_t left[64][64], right[16][64];
            tile_load(left, bytes, round - 1 + turn, block - 9, turn * 32 - 16, 0);
            tile_load(right, bytes, turn == 3 ? 1LL << 32 : turn, t.minus_three, round * 16, 0);
            tile_mma(sum, left, right, KILN_TRANS_B);
        }
    tile_store(tile_view(z, 12, 64, 16), block, 0, 0, sum);
}

static const char *run_fed_rounds(kiln_tiler *p, const language *op, tiling *t, knobs k)
{
    kiln_launch(p, clear, 1);
    kiln_launch(p, fed_rounds, 3, 2, 2);
    return NULL;
}

/* The second origin comes from the sums, so that load stays with the lanes. */
CASE(half_fed)
{
    const kiln_view bytes = tile_view((const int8_t *)a, 32, 256);
    int32_t sum[64][16], rows[64], total = 0;
    tile_fill(sum, 0);
    tile_pipeline(turn, t.seven, 2)
    {
        int8_t left[64][32], right[16][32];
        tile_load(left, bytes, 0, turn * 32, 0);
        tile_load(right, bytes, total & 15, 0, 0);
        tile_mma(sum, left, right, KILN_TRANS_B);
        tile_row_max(rows, sum);
        tile_row_sum(total, rows);
    }
    tile_store(tile_view(z, 64, 16), 0, 0, sum);
}

/* Only the first pipeline is fed. The second gets rings as usual, in what room is left. */
CASE(fed_first)
{
    const kiln_view bytes = tile_view((const int8_t *)a, 32, 256);
    int32_t sum[64][16];
    tile_fill(sum, 0);
    tile_pipeline(turn, t.seven - 4, 16)
    {
        int8_t left[64][128], right[16][128];
        tile_load(left, bytes, turn, 0, 0);
        tile_load(right, bytes, 0, turn * 32, 0);
        tile_mma(sum, left, right, KILN_TRANS_B);
    }
    tile_pipeline(turn, t.seven - 4, 16)
    {
        int8_t left[64][128], right[16][128];
        tile_load(left, bytes, 0, turn * 16, 0);
        tile_load(right, bytes, turn, 0, 0);
        tile_mma(sum, left, right, KILN_TRANS_B);
    }
    tile_store(tile_view(z, 64, 16), 0, 0, sum);
}

KILN_VARIANTS(language, tiling, knobs, prepare) = {
    RUN(transposes, { 128 }),       RUN(other_types, { 128 }),    RUN(odd_extents, { 32 }),
    RUN(awkward_tiles, { 256 }),    RUN(chained, { 128 }),        RUN(trip_counts, { 64 }),
    RUN(dependences, { 128 }),      RUN(parity, { 64 }),          RUN(rescaled, { 16 }),
    RUN(fed_rounds, { 128, true }), RUN(half_fed, { 128, true }), RUN(fed_first, { 128, true }),
    RUN(held_from_a_ring, { 64 }),
};
