/* faulty: y = x + 1, with a fault of the caller's choice in the variant `flawed`.
   It shows that the test harness notices each. */
#include <kiln/dsl.h>

KILN_OP(faulty)
{
    KILN_DIM(n, 0, 64);
    KILN_DATA_DIM(m, n);
    KILN_IN(float, x, n);
    KILN_OUT(float, y, m);
    KILN_CHOICE(fault, none, unwritten, wrong, overrun, underrun, overread, stale, spill);
    KILN_INT(drop, 0); /* elements missing from the real extent */
    KILN_DATA_ERROR(negative, "x is negative");
};

typedef struct {
    int32_t n, fault, drop;
} faulty_tiling;

KILN_KERNEL add_one(const float *x, float *y, int32_t *spare, faulty_tiling t)
{
    tile_each(i, t.n - (t.fault == fault_unwritten)) {
        y[i] = x[i] + (t.fault == fault_wrong && i == 1 ? 1.001F : 1);
        if (x[i] < 0)
            kiln_data_error(negative, i);
    }
    if (t.fault == fault_overrun)
        y[t.n] = 0;
    if (t.fault == fault_underrun)
        y[-1] = 0;
    if (t.fault == fault_overread)
        y[0] = kiln_max(y[0], x[t.n]);
    if (t.fault == fault_stale && spare[0] > 0)
        y[0] = kiln_bits_float(kiln_float_bits(y[0]) + 1);
    if (t.fault == fault_spill)
        spare[t.n + 128] = 0;
    kiln_set_extent(m, t.n - t.drop);
}

static const char *sound(kiln_tiler *p, const faulty *a, faulty_tiling *t, kiln_no_knobs k)
{
    (void)k;
    t->n = (int32_t)a->n;
    kiln_scratch(p, int32_t, spare, a->n);
    kiln_launch(p, add_one, 1);
    return NULL;
}

static const char *flawed(kiln_tiler *p, const faulty *a, faulty_tiling *t, kiln_no_knobs k)
{
    if (a->n < 4)
        return "x is too short";
    t->fault = a->fault;
    t->drop = (int32_t)a->drop;
    return sound(p, a, t, k);
}

KILN_VARIANTS(faulty, faulty_tiling, kiln_no_knobs, NULL) = {
    { KILN_KEY_DIMENSION_BASE, "sound", sound, { { .LANES = 32 } } },
    { KILN_KEY_SIMT, "flawed", flawed, { { .LANES = 32 } } },
};
