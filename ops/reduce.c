/* reduce: the sum, mean, maximum or minimum over a set of axes.

   A block keeps a tile of running results, and folds one tile of x after another into it; each is a step.
   Where there are too few outputs to fill the device, several blocks share an output's steps, and a second
   launch combines their partial results. So the order of a sum depends on the plan alone.

   A minimum is worked out as -max(-x). */
#include <kiln/dsl.h>

KILN_TYPE(T, f32, f16, bf16);

KILN_OP(reduce)
{
    KILN_DIMS(shape);
    KILN_DIMS(reduced);
    KILN_IN(T, x, shape);
    KILN_OUT(T, y, reduced);
    KILN_CHOICE(kind, sum, mean, max, min);
    KILN_OPTIONAL_INTS(axis);
    KILN_INT(keep_dims, 0);
};

/* Once neighbours of a kind are merged, kept and reduced axes alternate: at most this many of each. */
enum { GROUPS = KILN_MAX_RANK / 2 };

/* The kept or the reduced axes of x, from the innermost outward. */
typedef struct {
    int64_t count; /* of elements */
    int32_t rank;
    struct {
        int64_t stride;
        kiln_divisor extent;
    } at[GROUPS];
} axes;

typedef struct {
    int32_t kind;
    float nothing;                         /* the value that changes no result */
    int64_t parts, steps, steps_per_part;  /* of one output */
    int64_t repeats, outer, length, inner; /* x, as the tiles see it: the first and third are reduced */
    kiln_divisor strips, pieces;           /* tiles across `inner`, and along `length` */
    axes outputs, terms;
} reduce_tiling;

typedef struct {
    int LINES, TERMS, COLS, LANES;
} reduce_knobs;

enum { PARTIAL_LINES = 4, PARTIAL_TERMS = 256 };

static inline bool is_sum(reduce_tiling t)
{
    return t.kind <= kind_mean;
}

static inline float sign_of(reduce_tiling t)
{
    return t.kind == kind_min ? -1 : 1;
}

/* Folds x into a running result. */
static inline float fold(reduce_tiling t, float result, float x)
{
    float signed_x = x * sign_of(t);
    return is_sum(t) ? result + x : signed_x > result || isnan(x) ? signed_x : result;
}

#define COMBINE(t, result, tile, axis) \
    if (is_sum(t)) \
        tile_reduce(result, tile, axis, KILN_SUM); \
    else \
        tile_reduce(result, tile, axis, KILN_MAX)

static inline void finish(T *y, reduce_tiling t, int64_t output, float result)
{
    y[output] = (T)(t.kind == kind_mean ? result / (float)t.terms.count : result * sign_of(t));
}

static inline void deliver(T *y, float *partial, reduce_tiling t, int64_t output, float result)
{
    int64_t at = output * t.parts + tile_block(1);
    if (t.parts == 1)
        finish(y, t, at, result);
    else
        partial[at] = result * sign_of(t);
}

KILN_KERNEL reduce_tiles(const T *x, T *y, float *partial, reduce_tiling t, KILN_KNOB LINES, KILN_KNOB TERMS,
                         KILN_KNOB COLS)
{
    float v[LINES][TERMS][COLS], running[LINES][TERMS][COLS], result[LINES][COLS];
    const int64_t inner = COLS == 1 ? 1 : t.inner, band = kiln_divide(tile_block(0), t.strips);
    const int64_t line = band * LINES, col = COLS == 1 ? 0 : (tile_block(0) - band * t.strips.value) * COLS;
    const int64_t first = tile_block(1) * t.steps_per_part, end = kiln_min(first + t.steps_per_part, t.steps);

    tile_fill(running, t.nothing * sign_of(t));
    for (int64_t step = first; step < end; step++) {
        int64_t repeat = kiln_divide(step, t.pieces), term = (step - repeat * t.pieces.value) * TERMS;
        tile_load(v, tile_view(x, t.repeats, t.outer, t.length, inner), repeat, line, term, col, t.nothing);
        tile_each(i, LINES)
            tile_each(k, TERMS)
                tile_each(j, COLS)
                    running[i][k][j] = fold(t, running[i][k][j], v[i][k][j]);
    }
    COMBINE(t, result, running, 1);
    tile_each(i, LINES)
        tile_each(j, COLS)
            if (line + i < t.outer && col + j < inner)
                deliver(y, partial, t, (line + i) * inner + col + j, result[i][j]);
}

static inline int64_t offset_of(const axes *along, int64_t index)
{
    int64_t offset = 0;
    for (int32_t d = 0; d < along->rank; d++) {
        int64_t rest = kiln_divide(index, along->at[d].extent);
        offset += (index - rest * along->at[d].extent.value) * along->at[d].stride;
        index = rest;
    }
    return offset;
}

/* Any set of axes: an element lies at the sum of its output's offset and its term's. */
KILN_KERNEL reduce_gather(const T *x, T *y, float *partial, reduce_tiling t, KILN_KNOB LINES, KILN_KNOB TERMS)
{
    float running[LINES][TERMS], result[LINES];
    int64_t start[LINES];
    const int64_t line = tile_block(0) * LINES;
    const int64_t first = tile_block(1) * t.steps_per_part, end = kiln_min(first + t.steps_per_part, t.steps);

    tile_fill(running, t.nothing * sign_of(t));
    tile_each(i, LINES)
        start[i] = offset_of(&t.outputs, line + i);
    for (int64_t step = first; step < end; step++)
        tile_each(i, LINES)
            tile_each(k, TERMS) {
                int64_t term = step * TERMS + k, at = start[i] + offset_of(&t.terms, term);
                running[i][k] = fold(t, running[i][k], term < t.terms.count ? (float)x[at] : t.nothing);
            }
    COMBINE(t, result, running, 1);
    tile_each(i, LINES)
        if (line + i < t.outputs.count)
            deliver(y, partial, t, line + i, result[i]);
}

KILN_KERNEL reduce_partials(const float *partial, T *y, reduce_tiling t)
{
    float v[PARTIAL_LINES][PARTIAL_TERMS], running[PARTIAL_LINES][PARTIAL_TERMS], result[PARTIAL_LINES];
    const int64_t line = tile_block(0) * PARTIAL_LINES;

    tile_fill(running, t.nothing * sign_of(t));
    for (int64_t part = 0; part < t.parts; part += PARTIAL_TERMS) {
        tile_load(v, tile_view(partial, t.outputs.count, t.parts), line, part, t.nothing);
        tile_each(i, PARTIAL_LINES)
            tile_each(k, PARTIAL_TERMS)
                running[i][k] = fold(t, running[i][k], v[i][k]);
    }
    COMBINE(t, result, running, 1);
    tile_each(i, PARTIAL_LINES)
        if (line + i < t.outputs.count)
            finish(y, t, line + i, result[i]);
}

static const char *choose_axes(kiln_tiler *p, const reduce *a, bool chosen[KILN_MAX_RANK])
{
    int rank = kiln_max(a->x.rank, 1);
    for (int d = 0; d < KILN_MAX_RANK; d++)
        chosen[d] = !kiln_given(p, a->axis);
    for (int64_t i = 0; i < a->axis.count; i++) {
        int64_t axis = a->axis.at[i], d = axis < 0 ? axis + rank : axis;
        if (d < 0 || d >= rank)
            return kiln_say(p, "axis %lld is outside the %d axes of x", (long long)axis, a->x.rank);
        if (chosen[d])
            return kiln_say(p, "axis %lld is named twice", (long long)d);
        chosen[d] = true;
    }
    return NULL;
}

/* For an x that is not empty. */
static void group_axes(const kiln_operand *x, const bool chosen[KILN_MAX_RANK], reduce_tiling *t)
{
    const axes *previous = NULL;
    int64_t stride = 1;
    t->outputs.count = t->terms.count = 1;
    for (int d = x->rank - 1; d >= 0; stride *= x->shape[d--]) {
        if (x->shape[d] == 1)
            continue;
        axes *group = chosen[d] ? &t->terms : &t->outputs;
        if (group != previous)
            group->at[group->rank++].stride = stride;
        group->at[group->rank - 1].extent =
            kiln_make_divisor(stride * x->shape[d] / group->at[group->rank - 1].stride);
        group->count *= x->shape[d];
        previous = group;
    }
}

static const char *prepare(kiln_tiler *p, reduce *a, reduce_tiling *t)
{
    bool chosen[KILN_MAX_RANK];
    const char *refusal = choose_axes(p, a, chosen);
    if (refusal)
        return refusal;
    if (a->keep_dims != 0 && a->keep_dims != 1)
        return kiln_say(p, "keep_dims is %lld, but must be 0 or 1", (long long)a->keep_dims);

    int64_t shape[KILN_MAX_RANK];
    int rank = 0;
    for (int d = 0; d < a->x.rank; d++)
        if (!chosen[d] || a->keep_dims)
            shape[rank++] = chosen[d] ? 1 : a->x.shape[d];
    kiln_set_shape(p, &a->y, rank, shape);

    *t = (reduce_tiling){ .kind = a->kind, .outputs.count = a->y.count };
    t->nothing = is_sum(*t) ? 0 : -INFINITY * sign_of(*t);
    if (a->x.count > 0)
        group_axes(&a->x, chosen, t);
    return NULL;
}

/* Shares the steps out until each core has several blocks, as long as each block keeps several steps. */
static void share_steps(kiln_tiler *p, reduce_tiling *t, int64_t blocks, int64_t steps)
{
    enum { BLOCKS_PER_CORE = 16, LEAST_STEPS = 8 };
    int64_t wanted = kiln_max((int64_t)p->profile->cores * BLOCKS_PER_CORE / blocks, 1);
    t->steps = steps;
    t->steps_per_part = kiln_max(kiln_ceil_div(steps, wanted), LEAST_STEPS);
    t->parts = kiln_max(kiln_ceil_div(steps, t->steps_per_part), 1);
    kiln_scratch(p, float, partial, t->parts > 1 ? t->outputs.count * t->parts : 0);
}

static int64_t partial_blocks(const reduce_tiling *t)
{
    return t->parts > 1 ? kiln_ceil_div(t->outputs.count, PARTIAL_LINES) : 0;
}

/* How much of the tiles that cover an extent lies inside it. */
static double filling(int64_t extent, int tile)
{
    return extent ? (double)extent / ((double)kiln_ceil_div(extent, tile) * tile) : 0;
}

static int64_t extent_of(const axes *along, int d)
{
    return d < along->rank ? along->at[d].extent.value : 1;
}

static bool is_innermost(const axes *along)
{
    return along->rank > 0 && along->at[0].stride == 1;
}

static const char *tiles(kiln_tiler *p, const reduce *a, reduce_tiling *t, reduce_knobs k)
{
    int inner_rank = is_innermost(&t->outputs);
    if (t->terms.count == 0)
        return "there is nothing to reduce";
    if (t->terms.rank > 2 || t->outputs.rank > inner_rank + 1)
        return "kept and reduced axes alternate too often";
    if (inner_rank != (k.COLS > 1))
        return inner_rank ? "the last axis is kept" : "the last axis is reduced";
    t->inner = inner_rank ? extent_of(&t->outputs, 0) : 1;
    t->outer = extent_of(&t->outputs, inner_rank);
    t->length = extent_of(&t->terms, 0);
    t->repeats = extent_of(&t->terms, 1);
    t->strips = kiln_make_divisor(kiln_ceil_div(t->inner, k.COLS));
    t->pieces = kiln_make_divisor(kiln_ceil_div(t->length, k.TERMS));

    /* In tenths, so that the earlier knob set wins unless a later one is clearly better. */
    double filled = filling(t->outer, k.LINES) * filling(t->length, k.TERMS) * filling(t->inner, k.COLS);
    kiln_score(p, 10 * (int)(10 * filled + 0.5), "the score is the percentage of a tile that lies inside x");
    int64_t blocks = kiln_ceil_div(t->outer, k.LINES) * t->strips.value;
    share_steps(p, t, blocks, t->repeats * t->pieces.value);
    kiln_launch(p, reduce_tiles, blocks, t->parts);
    kiln_launch(p, reduce_partials, partial_blocks(t));
    return NULL;
}

static const char *gather(kiln_tiler *p, const reduce *a, reduce_tiling *t, reduce_knobs k)
{
    double filled = filling(t->outputs.count, k.LINES) * filling(t->terms.count, k.TERMS);
    bool lanes_are_neighbours = is_innermost(k.TERMS > k.LINES ? &t->terms : &t->outputs);
    kiln_score(p, (int)((lanes_are_neighbours ? 25 : 15) * filled), "it works out each element's place");
    int64_t blocks = kiln_ceil_div(t->outputs.count, k.LINES);
    share_steps(p, t, blocks, kiln_ceil_div(t->terms.count, k.TERMS));
    kiln_launch(p, reduce_gather, blocks, t->parts);
    kiln_launch(p, reduce_partials, partial_blocks(t));
    return NULL;
}

KILN_VARIANTS(reduce, reduce_tiling, reduce_knobs, prepare) = {
    { KILN_KEY_DIMENSION_BASE,
      "rows",
      tiles,
      { { 1, 2048, 1, 128 }, { 8, 256, 1, 128 }, { 64, 32, 1, 128 } } },
    { KILN_KEY_DIMENSION_BASE + 1, "columns", tiles, { { 1, 16, 128, 128 }, { 1, 128, 16, 128 } } },
    { KILN_KEY_SIMT, "gather", gather, { { 512, 1, 1, 128 }, { 1, 512, 1, 128 } } },
};
