/* long_loop: steps a random number generator `turns` times from the seed x, in one loop. */
#include <kiln/dsl.h>

KILN_OP(long_loop)
{
    KILN_IN(uint32_t, x, 1);
    KILN_OUT(uint32_t, y, 1);
    KILN_INT(turns);
};

typedef struct {
    int64_t turns;
} loop;

KILN_KERNEL step(const uint32_t *x, uint32_t *y, loop t)
{
    uint32_t state = x[0];
    for (int64_t turn = 0; turn < t.turns; turn++)
        state = state * 1664525 + 1013904223;
    y[0] = state;
}

static const char *one_block(kiln_tiler *p, const long_loop *a, loop *t, kiln_no_knobs k)
{
    (void)k;
    t->turns = a->turns;
    kiln_launch(p, step, 1);
    return NULL;
}

KILN_VARIANTS(long_loop, loop, kiln_no_knobs, NULL) = {
    { KILN_KEY_SIMT, "one_block", one_block, { { .LANES = 32 } } },
};
