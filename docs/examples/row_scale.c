/* row_scale: divides each row of x by its greatest magnitude. */
#include <kiln/dsl.h>

KILN_TYPE(T, f32, f16);

KILN_OP(row_scale)
{
    KILN_DIMS(rows);
    KILN_DIM(cols);
    KILN_IN(T, x, rows, cols);
    KILN_OUT(T, y, rows, cols);
};

typedef struct {
    int64_t rows, cols;
} tiling;

typedef struct {
    int ROWS, COLS;
} knobs;

KILN_KERNEL scale_rows(const T *x, T *y, tiling t, KILN_KNOB ROWS, KILN_KNOB COLS)
{
    float v[ROWS][COLS], size[ROWS][COLS], top[ROWS];
    int64_t row = tile_block(0) * ROWS;

    tile_load(v, tile_view(x, t.rows, t.cols), row, 0, 0);
    tile_each(i, ROWS)
        tile_each(j, COLS)
            size[i][j] = fabsf(v[i][j]);
    tile_row_max(top, size);
    tile_each(i, ROWS)
        tile_each(j, COLS)
            v[i][j] /= top[i];
    tile_store(tile_view(y, t.rows, t.cols), row, 0, v);
}

static const char *whole_rows(kiln_tiler *p, const row_scale *a, tiling *t, knobs k)
{
    if (a->cols > k.COLS)
        return "a row is longer than COLS";
    *t = (tiling){ a->rows, a->cols };
    kiln_launch(p, scale_rows, kiln_ceil_div(a->rows, k.ROWS));
    return NULL;
}

KILN_VARIANTS(row_scale, tiling, knobs, NULL) = {
    { KILN_KEY_DIMENSION_BASE,
      "rows",
      whole_rows,
      { { .ROWS = 16, .COLS = 256 }, { .ROWS = 1, .COLS = 8192 } } },
};
