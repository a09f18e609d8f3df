/* depthwise_conv2d in nhwc, under a square filter of TAPS. A lane keeps the filters of N0 channels in
   registers, and walks down a strip of M0 columns. Each row of the input is loaded once, EARLY turns before
   it is needed, and goes into all the rows of sums that are open. depthwise_conv2d.c includes this. */
#ifndef DEPTHWISE_STRIPS_H
#define DEPTHWISE_STRIPS_H

/* A run past the last channel gets the next column's, whose results are not stored. */
static inline void load_rows(int STRIDE, int WIDTH, int N0, T rows[STRIDE][WIDTH][N0], const T *x, int32_t n,
                             int32_t top, int32_t left, int32_t o, const depthwise_tiling *t)
{
    for (int s = 0; s < STRIDE; s++)
        for (int k = 0; k < WIDTH; k++)
            tile_load(rows[s][k], tile_view(x, t->batch, t->h.in, t->w.in * t->outputs), n, top + s,
                      (left + k) * t->outputs + o, QUANTISED ? t->x.zero : 0);
}

/* The lanes of a strip ask for a piece each of its columns. */
static inline void prefetch_rows(int STRIDE, int M0, const T *x, int32_t n, int32_t top, int32_t j, int32_t o,
                                 const depthwise_tiling *t)
{
    const int64_t line = (int64_t)t->w.in * t->outputs,
                  at = ((int64_t)j * t->outputs + (int64_t)o * M0) * STRIDE;
    for (int s = 0; s < STRIDE; s++)
        if (n < t->batch && (uint32_t)(top + s) < (uint32_t)t->h.in && at < line)
            kiln_prefetch(x + (((int64_t)n * t->h.in + top + s) * line + at));
}

static inline void widen_rows(int STRIDE, int WIDTH, int N0, float terms[STRIDE][WIDTH][N0],
                              T rows[STRIDE][WIDTH][N0], const depthwise_tiling *t)
{
    for (int s = 0; s < STRIDE; s++)
        for (int k = 0; k < WIDTH; k++)
            for (int c = 0; c < N0; c++)
                terms[s][k][c] = (float)((term)rows[s][k][c] - (QUANTISED ? t->x.zero : 0));
}

KILN_KERNEL depthwise_strips(TENSORS, depthwise_tiling t, KILN_KNOB N0, KILN_KNOB M0, KILN_KNOB TAPS,
                             KILN_KNOB STRIDE, KILN_KNOB EARLY, KILN_KNOB LANES)
{
    const int WIDTH = (M0 - 1) * STRIDE + TAPS, OPEN = kiln_ceil_div(TAPS, STRIDE), AHEAD = 3;
    /* GPUs multiply floats twice as fast as integers, and these sums of 8-bit products are exact in them. */
    kiln_require(TAPS * TAPS * 255 * 255 < 1 << 24);

    tile_each(lane, LANES) {
        int32_t n = (int32_t)tile_block(0) * LANES + lane;
        const int32_t o = peel(n, t.grid[0]) * N0, j = peel(n, t.grid[1]) * M0;
        const int32_t first = peel(n, t.grid[2]) * t.band, turns = t.band + OPEN - 1;
        const int32_t top = first * STRIDE - t.h.before, left = j * STRIDE - t.w.before;
        T next[EARLY][STRIDE][WIDTH][N0];
        term start[N0];
        float input[STRIDE][WIDTH][N0], weight[TAPS][TAPS][N0];
        float total[OPEN][M0][N0]; /* by how many turns ago the row was opened */
        float scale[N0], v[M0][N0];

        for (int set = 0; set < EARLY; set++)
            load_rows(STRIDE, WIDTH, N0, next[set], x, n, top + set * STRIDE, left, o, &t);
        for (int p = 0; p < TAPS; p++)
            for (int q = 0; q < TAPS; q++)
                load_terms(N0, weight[p][q], t.w_zero, tile_view(w, TAPS * TAPS, t.outputs), p * TAPS + q, o);
        tile_fill(start, 0);
        if (bias)
            tile_load(start, tile_view(bias, t.outputs), o, 0);
        for (int c = 0; c < N0; c++)
            scale[c] = scale_of(w_scale, kiln_min(o + c, t.outputs - 1), &t);
        tile_fill(total, 0);
        widen_rows(STRIDE, WIDTH, N0, input, next[0], &t);

        for (int32_t done = 0; done < turns; done += EARLY)
            for (int set = 0; set < EARLY; set++) {
                const int32_t turn = done + set;
                load_rows(STRIDE, WIDTH, N0, next[set], x, n,
                          turn + EARLY < turns ? top + (turn + EARLY) * STRIDE : -STRIDE, left, o, &t);
                prefetch_rows(STRIDE, M0, x, n,
                              turn + AHEAD < turns ? top + (turn + AHEAD) * STRIDE : -STRIDE, j, o, &t);
                for (int age = OPEN - 1; age >= 0; age--)
                    for (int m = 0; m < M0; m++)
                        for (int c = 0; c < N0; c++) {
                            float s = age ? total[age - 1][m][c] : QUANTISED ? 0 : start[c];
                            for (int p = age * STRIDE; p < kiln_min((age + 1) * STRIDE, TAPS); p++)
                                for (int q = 0; q < TAPS; q++)
                                    s += input[p % STRIDE][m * STRIDE + q][c] * weight[p][q][c];
                            total[age][m][c] = s;
                        }
                for (int m = 0; m < M0; m++)
                    for (int c = 0; c < N0; c++)
                        v[m][c] = real_of(QUANTISED ? (sum)(term)total[OPEN - 1][m][c] + (sum)start[c]
                                                    : (sum)total[OPEN - 1][m][c],
                                          scale[c], &t);
                const int32_t i = first + turn - (OPEN - 1), rows = t.batch * t.h.out;
                const bool wanted = i >= first && turn < turns && i < t.h.out && n < t.batch;
                finish(M0, N0, N0, v, y, rows, t.w.out, t.outputs, wanted ? n * t.h.out + i : rows, j, o, &t,
                       operands);
                widen_rows(STRIDE, WIDTH, N0, input, next[(set + 1) % EARLY], &t);
            }
    }
}

/* Long strips waste little on opening their first rows. Short ones fill more cores, and leave fewer idle at
   the end, which is counted as half a round of the whole device. */
static int32_t choose_band(const kiln_profile *gpu, int64_t lanes, int64_t rows, depthwise_knobs k)
{
    const int64_t opening = kiln_ceil_div(k.TAPS, k.STRIDE) + 1;
    const double resident = (double)kiln_max(gpu->cores, 1u) * (k.TAPS > 5 ? 256 : 512);
    int64_t best = 0;
    double least = 0;
    for (int64_t most = 1; most <= 64; most++) {
        const int64_t bands = kiln_ceil_div(rows, most), band = kiln_ceil_div(rows, bands);
        const double cost = ((double)lanes * (double)bands / resident + 0.5) * (double)(band + opening);
        if (!best || cost < least) {
            best = band;
            least = cost;
        }
    }
    return (int32_t)best;
}

static const char *strips(kiln_tiler *p, const depthwise_conv2d *a, depthwise_tiling *t, depthwise_knobs k)
{
    const kiln_window *s = &t->window;
    if (is_mali(p->profile))
        return "Mali has rules of its own";
    if (!t->nhwc || t->multiplier.value > 1)
        return t->nhwc ? "the multiplier is above 1" : "the layout is not nhwc";
    const int64_t across = kiln_ceil_div(s->w.out, k.M0), groups = kiln_ceil_div(s->channels, k.N0);
    const char *refusal = check_axis(s->h, k) ?: check_axis(s->w, k);
    refusal = refusal ?: lay_out(a, t, s->h.out, across, groups); /* the most that a band can make it */
    if (refusal)
        return refusal;
    if ((s->w.out * k.STRIDE + s->w.in + s->w.before + 64) * s->channels >= INT32_MAX)
        return "a place in a row would not fit in 32 bits";
    if (k.EARLY > 1 && QUANTISED)
        kiln_score(p, -1, "8-bit rows are bound by arithmetic");
    else if (k.EARLY > 1 && t->outputs % k.N0 == 0)
        kiln_score(p, 2, "it is made for this filter, and Vulkan cannot prefetch in a loop");
    else if (t->outputs < 4 && k.N0 * k.M0 <= 2)
        kiln_score(p, 2, "with so few channels, only narrow strips store neighbours together");
    else if (t->outputs % k.N0 == 0 || k.TAPS > 3)
        kiln_score(p, 1, "it is made for this filter");
    kiln_post_use_runs(&t->post, k.N0, s->channels);
    t->band = choose_band(p->profile, s->batch * across * groups, s->h.out, k);
    lay_out(a, t, kiln_ceil_div(s->h.out, t->band), across, groups);
    kiln_launch(p, depthwise_strips, kiln_ceil_div(t->count, k.LANES));
    return NULL;
}

#endif
