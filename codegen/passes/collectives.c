/* Reductions and scans, in three steps: within a lane's registers, between the lanes of a subgroup by
   shuffles, and between subgroups through shared memory.

   The code is written for any subgroup size. Where that is not known until the kernel is loaded, the branches
   on it stay, and the driver's compiler folds them. All lanes that share a result combine the same values in
   the same order, so they agree to the bit. */
#include "codegen/passes/lane_builder.h"

#include <math.h>

enum { EXCHANGE_WORDS = 2048 };

typedef struct {
    lane_builder *l;
    ir_builder *b;
    const ir_layout *axis;
    kiln_dtype element;
    ir_combine kind;
    int words; /* per value */
} collective;

static ir_inst *combine(const collective *c, ir_inst *x, ir_inst *y)
{
    ir_builder *b = c->b;
    bool least = c->kind == IR_COMBINE_MIN;
    if (c->kind == IR_COMBINE_ADD)
        return ir_binary(b, c->element == KILN_F32 ? IR_FADD : IR_ADD, x, y);
    if (c->element != KILN_F32)
        return ir_binary(
            b, ir_is_signed(c->element) ? (least ? IR_SMIN : IR_SMAX) : (least ? IR_UMIN : IR_UMAX), x, y);
    ir_inst *wins = ir_binary(b, IR_FLE, least ? x : y, least ? y : x);
    ir_inst model = { .op = IR_SELECT, .type = IR_F32, .imm = least ? IR_LESSER : IR_GREATER };
    return ir_build(b, &model, IR_ARGS(ir_binary(b, IR_OR, wins, ir_binary(b, IR_FNE, x, x)), x, y));
}

static ir_inst *identity(const collective *c)
{
    ir_type type = ir_type_of(c->element);
    if (c->kind == IR_COMBINE_ADD)
        return ir_const(c->b, type, 0);
    if (c->element == KILN_F32)
        return ir_f32(c->b, c->kind == IR_COMBINE_MIN ? INFINITY : -INFINITY);
    int64_t most = !ir_is_signed(c->element) ? -1 : type == IR_I64 ? INT64_MAX : INT32_MAX;
    return ir_const(c->b, type, c->kind == IR_COMBINE_MIN ? most : ~most);
}

static ir_inst *get(const collective *c, ir_var *var, int64_t reg)
{
    ir_inst *index = ir_i32(c->b, reg);
    return ir_get(c->b, var, &index);
}

static void set(const collective *c, ir_var *var, int64_t reg, ir_inst *value)
{
    ir_inst *index = ir_i32(c->b, reg);
    ir_set(c->b, var, &index, value);
}

/* What the source holds at a register along the axis, or the identity where that lies past the end. */
static ir_inst *source_value(const collective *c, ir_var *source, int64_t flat, int64_t along)
{
    ir_inst *inside = ir_with(c->b, IR_SLT, index_of_register(c->l, c->axis, along), c->axis->extent);
    return ir_select(c->b, inside, get(c, source, flat), identity(c));
}

static void begin_within_subgroup(const collective *c, int distance)
{
    ir_begin(c->b, IR_IF, ir_binary(c->b, IR_SLT, ir_i32(c->b, distance), c->l->subgroup_size));
}

static void barrier(const collective *c)
{
    ir_build(c->b, &(ir_inst){ .op = IR_BARRIER }, 0, NULL);
}

static int first_distance(const collective *c)
{
    return 1 << c->axis->lane_shift;
}

static int group_span(const collective *c)
{
    return first_distance(c) << c->axis->lane_bits;
}

/* How many values per lane fit in the exchange area at a time. */
static int64_t batch_size(const collective *c)
{
    return max64(1, EXCHANGE_WORDS / (c->b->kernel->lanes * c->words));
}

static ir_inst *exchange_offset(const collective *c, int64_t number, ir_inst *lane)
{
    return ir_with(c->b, IR_ADD, ir_with(c->b, IR_MUL, lane, c->words),
                   c->l->tile_words + number * c->b->kernel->lanes * c->words);
}

static ir_inst *exchanged(const collective *c, int64_t number, ir_inst *lane)
{
    return load_shared(c->l, c->element, exchange_offset(c, number, lane), ir_bool(c->b, true));
}

/* Every lane shows all others `count` of its values. The first barrier waits for the readers of the last
 * exchange. */
static void publish(const collective *c, ir_var *values, int64_t first, int64_t count)
{
    barrier(c);
    for (int64_t i = 0; i < count; i++)
        store_shared(c->l, exchange_offset(c, i, c->l->lane), ir_bool(c->b, true), get(c, values, first + i));
    barrier(c);
    c->l->pool->shared_count =
        max64(c->l->pool->shared_count, c->l->tile_words + count * c->b->kernel->lanes * c->words);
}

/* Without subgroup operations the whole block stands for one subgroup, and shuffles through shared memory. */
static ir_inst *shuffle(const collective *c, ir_op op, ir_var *values, int64_t reg, int distance)
{
    ir_builder *b = c->b;
    if (!c->l->has_shuffles) {
        publish(c, values, reg, 1);
        return exchanged(c, 0,
                         op == IR_SHUFFLE_XOR
                             ? ir_with(b, IR_XOR, c->l->lane, distance)
                             : ir_with(b, IR_SMAX, ir_with(b, IR_ADD, c->l->lane, -distance), 0));
    }
    ir_inst *words[2];
    for (int i = 0, count = to_words(b, get(c, values, reg), words); i < count; i++)
        words[i] = ir_build(b, &(ir_inst){ .op = op, .type = IR_I32, .imm = distance }, IR_ARGS(words[i]));
    return from_words(b, ir_type_of(c->element), words);
}

/* The distance in lane id between the parts of the axis that lie in different subgroups. */
static ir_inst *part_distance(const collective *c)
{
    return ir_with(c->b, IR_SMIN, ir_with(c->b, IR_SMAX, c->l->subgroup_size, first_distance(c)),
                   group_span(c));
}

/* Opens a loop over those parts, and returns the lane that stands where this one does in the turn's part. */
static ir_inst *begin_each_part(const collective *c)
{
    ir_builder *b = c->b;
    ir_inst *distance = part_distance(c), *span = ir_i32(b, group_span(c));
    ir_inst *others =
        ir_binary(b, IR_AND, c->l->lane, ir_unary(b, IR_NOT, ir_binary(b, IR_SUB, span, distance)));
    ir_inst *part = ir_turn(b, ir_begin(b, IR_FOR, ir_binary(b, IR_UDIV, span, distance)));
    return ir_binary(b, IR_ADD, others, ir_binary(b, IR_MUL, part, distance));
}

static ir_inst *reduce_registers(const collective *c, ir_var *source, int64_t base, int64_t stride,
                                 int64_t from, int64_t to)
{
    if (to - from == 1)
        return source_value(c, source, base + from * stride, from);
    int64_t middle = (from + to) / 2;
    ir_inst *left = reduce_registers(c, source, base, stride, from, middle);
    return combine(c, left, reduce_registers(c, source, base, stride, middle, to));
}

/* Combines registers `first` to `end` of the lanes that differ in the bits from `from` up to `limit`. */
static void butterfly(const collective *c, ir_var *result, int64_t first, int64_t end, int from,
                      ir_inst *limit)
{
    ir_builder *b = c->b;
    bool order_shows = c->element == KILN_F32 && c->kind != IR_COMBINE_ADD; /* in the sign of a zero */
    for (int distance = from; distance < limit->high && distance < c->l->subgroup_size->high; distance *= 2) {
        ir_begin(b, IR_IF, ir_binary(b, IR_SLT, ir_i32(b, distance), limit));
        ir_inst *swap =
            order_shows ? ir_with(b, IR_NE, ir_with(b, IR_AND, c->l->lane, distance), 0) : ir_bool(b, false);
        for (int64_t r = first; r < end; r++) {
            ir_inst *mine = get(c, result, r), *other = shuffle(c, IR_SHUFFLE_XOR, result, r, distance);
            ir_inst *lower = ir_select(b, swap, other, mine);
            set(c, result, r, combine(c, lower, ir_select(b, swap, mine, other)));
        }
        ir_end(b);
    }
}

static void read_every_part(const collective *c, ir_var *result, int64_t first, int64_t batch)
{
    for (int64_t i = 0; i < batch; i++)
        set(c, result, first + i, identity(c));
    ir_inst *lane = begin_each_part(c);
    for (int64_t i = 0; i < batch; i++) {
        ir_inst *sum = get(c, result, first + i);
        set(c, result, first + i, combine(c, sum, exchanged(c, i, lane)));
    }
    ir_end(c->b);
}

/* The lanes of a subgroup take a part each, `step` lanes apart. */
static ir_inst *lane_of_own_part(const collective *c, ir_inst *parts, ir_inst *step)
{
    ir_builder *b = c->b;
    ir_inst *part = ir_binary(b, IR_AND, c->l->lane, ir_with(b, IR_ADD, parts, -1));
    return ir_binary(b, IR_ADD, ir_with(b, IR_AND, c->l->lane, -group_span(c)),
                     ir_binary(b, IR_MUL, part, step));
}

/* Each lane reads one part, from a lane of it that lies in a bank of its own, and the subgroup shuffles. */
static void read_one_part(const collective *c, ir_var *result, int64_t first, int64_t batch, ir_inst *parts)
{
    ir_inst *lane = lane_of_own_part(c, parts, ir_with(c->b, IR_ADD, c->l->subgroup_size, 1));
    for (int64_t i = 0; i < batch; i++)
        set(c, result, first + i, exchanged(c, i, lane));
    butterfly(c, result, first, first + batch, 1, parts);
}

static bool may_shuffle_parts(const collective *c)
{
    return c->l->has_shuffles && first_distance(c) == 1 && group_span(c) >= 64;
}

/* Opens a branch whose second block is for when shuffles are the cheaper, from `least` parts on. They take as
   many as a subgroup has lanes. Returns the number of parts. */
static ir_inst *begin_unless_shuffling_parts(const collective *c, int least)
{
    ir_builder *b = c->b;
    ir_inst *parts = ir_binary(b, IR_UDIV, ir_i32(b, group_span(c)), part_distance(c));
    ir_inst *few = ir_with(b, IR_SLT, parts, least),
            *too_many = ir_binary(b, IR_SLT, c->l->subgroup_size, parts);
    ir_begin(b, IR_IF, ir_binary(b, IR_OR, few, too_many));
    return parts;
}

static void combine_parts(const collective *c, ir_var *result, int64_t first, int64_t batch)
{
    if (!may_shuffle_parts(c))
        return read_every_part(c, result, first, batch);
    ir_inst *parts = begin_unless_shuffling_parts(c, 8);
    read_every_part(c, result, first, batch);
    ir_second_block(c->b);
    read_one_part(c, result, first, batch, parts);
    ir_end(c->b);
}

static void reduce_lanes(const collective *c, ir_var *result, int64_t count)
{
    ir_builder *b = c->b;
    butterfly(c, result, 0, count, first_distance(c),
              ir_with(b, IR_SMIN, c->l->subgroup_size, group_span(c)));
    ir_inst *spans_subgroups = ir_with(b, IR_SLT, c->l->subgroup_size, group_span(c));
    if (ir_is(spans_subgroups, 0))
        return;
    ir_begin(b, IR_IF, spans_subgroups);
    for (int64_t first = 0; first < count; first += batch_size(c)) {
        int64_t batch = min64(batch_size(c), count - first);
        publish(c, result, first, batch);
        combine_parts(c, result, first, batch);
    }
    ir_end(b);
}

static collective describe(lane_builder *l, const ir_inst *old)
{
    kiln_dtype element = old->source->element;
    return (collective){ l,       &l->b,     old->source->axes[old->imm],
                         element, old->kind, ir_element_bytes(element) / 4 };
}

void build_reduce(lane_builder *l, const ir_inst *old, ir_var *result, ir_var *source)
{
    collective c = describe(l, old);
    int64_t along = ir_layout_registers(c.axis), inner = 1, count = ir_var_elements(result);
    for (int d = (int)old->imm + 1; d < old->source->rank; d++)
        inner *= ir_layout_registers(old->source->axes[d]);
    for (int64_t r = 0; r < count; r++)
        set(&c, result, r,
            reduce_registers(&c, source, r / inner * along * inner + r % inner, inner, 0, along));
    const ir_layout fields[] = { *c.axis,
                                 { .lane_shift = c.axis->group_shift, .lane_bits = c.axis->group_bits } };
    for (c.axis = fields; c.axis < fields + COUNT_OF(fields); c.axis++)
        if (c.axis->lane_bits > 0)
            reduce_lanes(&c, result, count);
}

/* Makes each of `sums` the inclusive sum over the lanes of the subgroup's part of the axis. */
static void scan_subgroup(const collective *c, ir_var *sums, ir_inst *position)
{
    for (int distance = first_distance(c); distance < group_span(c) && distance < c->l->subgroup_size->high;
         distance *= 2) {
        begin_within_subgroup(c, distance);
        ir_inst *is_early = ir_with(c->b, IR_SLT, position, distance);
        for (int64_t r = 0; r < sums->extents[0]; r++) {
            ir_inst *mine = get(c, sums, r);
            set(c, sums, r,
                ir_select(c->b, is_early, mine,
                          combine(c, shuffle(c, IR_SHUFFLE_UP, sums, r, distance), mine)));
        }
        ir_end(c->b);
    }
}

static ir_var *new_registers(const collective *c, const char *name, int64_t count)
{
    return ir_declare(c->b, (ir_var){ .name = name, .element = c->element, .rank = 1, .extents = { count } });
}

static void add_every_part(const collective *c, ir_var *sums, ir_var *before, int64_t first, int64_t batch,
                           ir_inst *last)
{
    ir_builder *b = c->b;
    ir_inst *lane = begin_each_part(c), *is_earlier = ir_binary(b, IR_SLT, lane, c->l->lane);
    for (int64_t i = 0; i < batch; i++) {
        ir_inst *part = exchanged(c, i, ir_binary(b, IR_OR, lane, last)), *sum = get(c, before, first + i);
        set(c, before, first + i, ir_select(b, is_earlier, combine(c, sum, part), sum));
        set(c, sums, first + i, combine(c, get(c, sums, first + i), part));
    }
    ir_end(b);
}

/* Each lane reads one part's sum, and the subgroup adds up all of them, and those before its own. */
static void add_one_part(const collective *c, ir_var *sums, ir_var *before, int64_t first, int64_t batch,
                         ir_inst *last, ir_inst *parts)
{
    ir_builder *b = c->b;
    ir_inst *start = lane_of_own_part(c, parts, c->l->subgroup_size);
    ir_inst *end = ir_binary(b, IR_OR, start, last), *is_earlier = ir_binary(b, IR_SLT, end, c->l->lane);
    ir_var *earlier = new_registers(c, "earlier", batch);
    for (int64_t i = 0; i < batch; i++) {
        set(c, sums, first + i, exchanged(c, i, end));
        set(c, earlier, i, ir_select(b, is_earlier, get(c, sums, first + i), identity(c)));
    }
    butterfly(c, sums, first, first + batch, 1, parts);
    butterfly(c, earlier, 0, batch, 1, parts);
    for (int64_t i = 0; i < batch; i++)
        set(c, before, first + i, combine(c, get(c, earlier, i), get(c, before, first + i)));
}

/* From each lane's sum of a run, in `sums`: the sum of the runs in earlier lanes, and that of all. */
static void scan_lanes(const collective *c, ir_var *sums, ir_var *before)
{
    ir_builder *b = c->b;
    ir_inst *last =
        ir_with(b, IR_ADD, part_distance(c), -first_distance(c)); /* also the mask of a lane's position */
    ir_inst *position = ir_binary(b, IR_AND, c->l->lane, last), *is_first = ir_with(b, IR_EQ, position, 0);
    ir_inst *previous =
        ir_select(b, is_first, c->l->lane, ir_with(b, IR_ADD, c->l->lane, -first_distance(c)));
    scan_subgroup(c, sums, position);
    for (int64_t first = 0; first < sums->extents[0]; first += batch_size(c)) {
        int64_t batch = min64(batch_size(c), sums->extents[0] - first);
        publish(c, sums, first, batch);
        for (int64_t i = 0; i < batch; i++) {
            set(c, before, first + i, ir_select(b, is_first, identity(c), exchanged(c, i, previous)));
            set(c, sums, first + i, identity(c));
        }
        ir_inst *parts = may_shuffle_parts(c) ? begin_unless_shuffling_parts(c, 16) : NULL;
        add_every_part(c, sums, before, first, batch, last);
        if (parts) {
            ir_second_block(b);
            add_one_part(c, sums, before, first, batch, last, parts);
            ir_end(b);
        }
    }
}

ir_inst *build_scan(lane_builder *l, const ir_inst *old, ir_var *result, ir_var *source)
{
    collective c = describe(l, old);
    int64_t registers = ir_layout_registers(c.axis), run = c.axis->lane_bits ? c.axis->run : registers,
            runs = registers / run;
    ir_var *sums = new_registers(&c, "sums", runs), *before = new_registers(&c, "before", runs);
    for (int64_t r = 0; r < runs; r++) {
        set(&c, sums, r, reduce_registers(&c, source, 0, 1, r * run, (r + 1) * run));
        set(&c, before, r, identity(&c));
    }
    if (c.axis->lane_bits > 0)
        scan_lanes(&c, sums, before);

    ir_inst *total = identity(&c);
    for (int64_t r = 0; r < runs; r++) {
        ir_inst *sum = combine(&c, total, get(&c, before, r));
        for (int64_t reg = r * run; reg < (r + 1) * run; reg++) {
            set(&c, result, reg, sum);
            sum = combine(&c, sum, source_value(&c, source, reg, reg));
        }
        total = combine(&c, total, get(&c, sums, r));
    }
    return total;
}
