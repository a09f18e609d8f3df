/* language_tiles: the primitives, and the ways of indexing a tile that decide where it lives. */
#include "language.h"

CASE(views)
{
    float padded[6][20];
    int8_t saturated[3][2][8];
    int64_t wide[5][4];
    tile_load(padded, tile_view(f, 9, 17), t.minus_three + 1, t.minus_three, -1);
    tile_store(tile_view(g, 7, 24), 2, 4, padded);
    tile_load(saturated, tile_view(a, 2, 4, 4, 32), 1, 2, 1, 28, 1000);
    tile_store(tile_strided(tile_view(z, 3, 2, 7), 1, 100, 5), 0, 0, 0, saturated);
    tile_load(wide, tile_view(a + 8, t.n / 256, 4), 0, 0, 77);
    tile_store(tile_view(y, 8, 4), -1, 0, wide);
    tile_each(i, 40) {
        float row[4];
        tile_load(row, tile_view(f, 64, 16), s[i], 4 * (i % 5), 0.5);
        for (int j = 1; j < 4; j++)
            row[j] += row[j - 1];
        tile_store(tile_view(g + 1024, 40, 4), i, 0, row);
    }
}

CASE(reductions)
{
    float v[7][33], rows[7], columns[33], total;
    int64_t cube[3][5][12], middle[3][12], least[3][5];
    uint32_t bits[300], most;
    tile_load(v, tile_view(f, 7, 33), 0, 0, 0);
    tile_row_sum(rows, v);
    tile_reduce(columns, v, 0, KILN_MIN);
    tile_row_max(total, rows);
    tile_each(i, 7)
        tile_each(j, 33)
            g[i * 33 + j] = v[i][j] + 2 * rows[i] + 4 * columns[j] + total;
    tile_each(j, 33)
        v[3][j] = j == 20 ? NAN : 0;
    tile_row_max(rows, v);
    tile_each(i, 7)
        z[1 + i] = isnan(rows[i]);

    tile_load(cube, tile_view(a, 3, 5, 12), 0, 0, 0, 0);
    tile_reduce(middle, cube, 1, KILN_SUM);
    tile_row_min(least, cube);
    tile_store(tile_view(y, 3, 12), 0, 0, middle);
    tile_store(tile_view(y + 100, 3, 5), 0, 0, least);
    tile_each(i, 300)
        bits[i] = (uint32_t)s[i];
    tile_row_max(most, bits);
    z[0] = (int32_t)most;
}

CASE(scans)
{
    int32_t ragged[777], few[5];
    int64_t wide[130];
    float sums[512];
    tile_load(ragged, tile_view(s, t.n), 0, 0);
    tile_load(few, tile_view(s, t.n), 9, 0);
    tile_load(wide, tile_view(a, t.n), 0, 0);
    tile_load(sums, tile_view(f, t.n), 4, 0);
    z[2000] = tile_scan(ragged, ragged);
    z[2001] = tile_scan(few, few);
    y[2000] = tile_scan(wide, wide);
    g[2000] = tile_scan(sums, sums);
    tile_store(tile_view(z, t.n), 0, ragged);
    tile_store(tile_view(z, 2 * t.n), t.n, few);
    tile_store(tile_view(y, t.n), 0, wide);
    tile_store(tile_view(g, t.n), 0, sums);
}

static void symmetrise(int N, float (*to)[N][N], float from[N][N])
{
    tile_fill(*to, 1);
    tile_each(i, N)
        tile_each(j, N)
            (*to)[i][j] += from[i][j] + from[j][i];
}

CASE(shared_tiles)
{
    float square[24][24], symmetric[24][24];
    tile_load(square, tile_view(f, 24, 24), 0, 0, 0);
    symmetrise(24, &symmetric, square);
    tile_store(tile_view(g, 24, 24), 0, 0, symmetric);

    int64_t cells[200], next[200];
    tile_load(cells, tile_view(s, t.n), 0, 0);
    for (int step = 0; step < t.seven; step++) {
        tile_each(i, 200)
            next[i] = cells[(i + 199) % 200] * 3 + cells[(i + 67) % 200];
        if (next[step] % 2)
            next[0] += next[199];
        tile_each(i, 200)
            cells[i] = next[199 - i];
    }
    tile_store(tile_view(y, 200), 0, cells);

    float left[10][6], right[6][14], product[10][14];
    tile_load(left, tile_view(f, 10, 6), 0, 0, 0);
    tile_load(right, tile_view(f + 60, 6, 14), 0, 0, 0);
    tile_fill(product, 0);
    for (int k = 0; k < t.seven - 1; k++)
        tile_each(i, 10)
            tile_each(j, 14)
                product[i][j] += left[i][k] * right[k][j];
    tile_store(tile_view(g + 1000, 10, 14), 0, 0, product);
}

CASE(nests)
{
    int32_t v[12][40], firsts[12], found[12];
    tile_each(i, 12) {
        const int32_t scale = s[i];
        firsts[i] = scale;
        if (scale % 3) {
            tile_each(j, 40)
                v[i][j] = scale * s[j];
        } else {
            tile_fill(v[i], i);
        }
    }
    tile_each(i, 12) {
        const int32_t pivot = v[i][0];
        tile_each(j, 40)
            v[i][j] -= pivot;
    }
    tile_each(i, 12)
        tile_each(j, 40)
            if (j == 3 * i)
                found[i] = v[i][j] + firsts[i];
    tile_store(tile_view(z, 12, 40), 0, 0, v);
    tile_store(tile_view(z + 500, 12), 0, found);

    tile_each(i, t.seven)
        tile_each(j, s[i] + 20)
            y[100 * i + j] = i * j + 1;
    tile_each(i, t.minus_three)
        y[0] = -1;
    tile_each(i, t.n - 5)
        if (i % 7)
            g[i] = f[i] + (float)(100 % (s[i] | 1));
    tile_each(i, t.n)
        g[2048 + i] = 2 * f[i];
}

CASE(order_and_atomics)
{
    int32_t histogram[101], before[3];
    tile_fill(histogram, 0);
    tile_each(i, COUNT) {
        kiln_atomic_add(&histogram[s[i] + 50], 1);
        kiln_atomic_min(&z[200], s[i]);
        kiln_atomic_max((uint32_t *)z + 201, s[i]);
        kiln_atomic_xor(&z[202], s[i] * i);
        kiln_atomic_or(&z[203], 1 << i % 20);
    }
    tile_store(tile_view(z, 101), 0, histogram);
    tile_each(i, 3)
        before[i] = z[300 + i]++ + kiln_atomic_add(&z[310 + i], 5) + z[i + 40];
    tile_store(tile_view(z + 320, 3), 0, before);
    z[400] = kiln_atomic_exchange(&z[200], 9) + kiln_atomic_compare_exchange(&z[310], 5, 6);
    kiln_atomic_and(&z[203], 0x555);
    for (int round = 0; round < t.seven; round++) {
        y[0] += round;
        tile_each(i, 300)
            y[1 + 300 * (round + 1) + i] = y[1 + 300 * round + 299 - i] + y[0] + i;
    }
}

KILN_VARIANTS(language, tiling, knobs, prepare) = {
    RUN(views, { 32 }, { 256 }), RUN(reductions, { 32 }, { 256 }),
    RUN(scans, { 32 }, { 256 }), RUN(shared_tiles, { 32 }, { 256 }),
    RUN(nests, { 32 }, { 256 }), RUN(order_and_atomics, { 32 }, { 256 }),
};
