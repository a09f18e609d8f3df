/* Settles how each MMA is done: by which matrix unit, if any; how its sums are dealt out to the lanes; and
   how its factors lie in shared memory.

   The sums get a tile of their own with that layout, which is copied from the user's before and back after.
   Where the user's tile can take the same layout, the copies come to nothing. They stand outside all loops
   that leave the user's tile alone, so a unit can keep its sums to itself for that long. */
#include "codegen/ir/rewrite.h"
#include "codegen/passes/passes.h"
#include "codegen/passes/product_spans.h"
#include "codegen/passes/product_tiles.h"

#include <string.h>

enum { WIDEST_WARP_GROUP = 256, MOST_SUMS_PER_LANE = 256, MOST_HELD_REGISTERS = 32 };

typedef struct {
    const ir_inst *mma;
    const ir_inst *span; /* the MMA, or a loop around it */
    const matrix_unit *unit;
    ir_layout rows, columns;
    bool a_in_registers;
    const ir_inst *a_span; /* the loop before which a's fragments are loaded, if any */
    ir_var *sums, *held_a;
} product;

typedef struct {
    ir_rewriter r;
    const kiln_profile *profile;
    uint64_t features;
    KILN_LIST(product) products;
    bool several; /* then one may feed another, which takes whole rows in one subgroup */
} planner;

static int64_t depth_of(const ir_inst *mma)
{
    return ir_var_elements(mma->source) / mma->var->extents[0];
}

static bool takes_factor(const matrix_unit *unit, const ir_var *factor)
{
    return factor->element == unit->factor ||
           (factor->element == KILN_U8 && unit->factor == KILN_S8 && unit->takes_unsigned);
}

static bool can_do(const planner *p, const matrix_unit *unit, const ir_inst *mma)
{
    const ir_kernel *kernel = p->r.b.kernel;
    int64_t m = mma->var->extents[0], n = mma->var->extents[1];
    if (!strstr(unit->isas, must_format(kernel->arena, " %s ", p->profile->isa)) ||
        unit->feature & ~p->features || !takes_factor(unit, mma->source) || !takes_factor(unit, mma->other) ||
        kernel->lanes < unit->subgroup || m % unit->m || n % unit->n || depth_of(mma) % unit->k)
        return false;
    return unit->kind != UNIT_WARP_GROUP ||
           (kernel->lanes >= WARP_GROUP_LANES && m % (kernel->lanes / unit->subgroup * unit->m) == 0 &&
            n <= WIDEST_WARP_GROUP && m * n / kernel->lanes <= MOST_SUMS_PER_LANE &&
            (unit->factor != KILN_S8 || mma->imm == IR_TRANS_B) &&
            mma->source->element == mma->other->element); /* u8 by s8 would need PTX 8.4 */
}

static ir_layout unit_axis(int64_t extent, lane_field field, int per_subgroup, int shift, int bits)
{
    return (ir_layout){ extent,
                        field.run,
                        field.shift,
                        field.bits,
                        .of_tiles = true,
                        .of_block = true,
                        .group_shift = bits ? shift : 0,
                        .group_bits = bits,
                        .group_stride = bits ? per_subgroup : 0 };
}

/* The squarer a subgroup's share, the fewer factors it reads. */
static void lay_out_for_unit(const planner *p, product *it)
{
    const matrix_unit *unit = it->unit;
    int64_t m = it->mma->var->extents[0], n = it->mma->var->extents[1];
    int first = ceil_log2(unit->subgroup), down = 0, across = 0;
    for (int bit = first; 1 << bit < p->r.b.kernel->lanes; bit++) {
        bool can_halve_m = (m >> down) % (2L * unit->m) == 0,
             can_halve_n = (n >> across) % (2L * unit->n) == 0;
        if (can_halve_m &&
            (p->several || unit->kind == UNIT_WARP_GROUP || !can_halve_n || m >> down >= n >> across))
            down++;
        else if (can_halve_n)
            across++;
    }
    it->rows = unit_axis(m, unit->rows, unit->m, first, down);
    it->columns = unit_axis(n, unit->columns, unit->n, first + down, across);
}

/* The rows' layout depends on their number alone, so that products which feed each other agree on it. */
static void lay_out_for_scalars(const planner *p, product *it)
{
    int64_t m = it->mma->var->extents[0], n = it->mma->var->extents[1];
    int bits = ceil_log2(p->r.b.kernel->lanes), down = (int)min64(bits - bits / 2, ceil_log2(m));
    int run = it->mma->imm & IR_TRANS_B ? 1 : 4;
    while (run > 1 && n % (run << (bits - down)))
        run /= 2;
    it->rows = unit_axis(m, (lane_field){ 1, bits - down, down }, 0, 0, 0);
    it->columns = unit_axis(n, (lane_field){ run, 0, (int)min64(bits - down, ceil_log2(n / run)) }, 0, 0, 0);
}

static bool comes_from_memory(const ir_kernel *kernel, const ir_var *tile)
{
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_TILE_LOAD && inst->var == tile)
            return true;
        else if (inst->op == IR_SET && inst->var == tile && ir_enclosing_each(inst))
            ir_each(near, ir_enclosing_each(inst)->blocks)
                if (near->op == IR_LOAD)
                    return true;
    return false;
}

static bool takes_a_from_registers(const planner *p, const product *it)
{
    const matrix_unit *unit = it->unit;
    return p->several && unit && !(it->mma->imm & IR_TRANS_A) && it->columns.group_bits == 0 &&
           memcmp(&unit->depth, &unit->columns, sizeof unit->depth) == 0 &&
           !comes_from_memory(p->r.b.kernel, it->mma->source);
}

static bool is_of_kind(const product *it, unit_kind kind)
{
    return it->unit && it->unit->kind == kind;
}

static bool can_hold_a(const product *it)
{
    const ir_var *a = it->mma->source;
    const int64_t bytes = ir_var_elements(a) * ir_element_bytes(a->element) >> it->rows.group_bits;
    return is_of_kind(it, UNIT_COOPERATIVE) && !(it->mma->imm & IR_TRANS_A) &&
           bytes <= 4L * MOST_HELD_REGISTERS * it->unit->subgroup;
}

/* Either way, the same 16 bytes of eight neighbouring rows lie in different banks. */
static void place_factor(ir_var *tile, const matrix_unit *unit)
{
    int bytes = ir_element_bytes(tile->element);
    int64_t row_bytes = tile->extents[1] * bytes;
    tile->shared = tile->packed = true;
    if (unit && unit->kind != UNIT_COOPERATIVE && row_bytes % 32 == 0 && tile->extents[0] % 8 == 0)
        tile->swizzle = (int)min64(row_bytes & -row_bytes, 128);
    tile->pitch = tile->swizzle ? 0 : (ceil_div(row_bytes, 16) | 1) * 16 / bytes;
}

static void plan(planner *p, product *it)
{
    for (size_t i = 0; (it->unit = matrix_unit_at(i)) && !can_do(p, it->unit, it->mma); i++)
        ;
    (it->unit ? lay_out_for_unit : lay_out_for_scalars)(p, it);
    it->span = span_of_sums(it->mma, is_of_kind(it, UNIT_COOPERATIVE));
    it->a_in_registers = takes_a_from_registers(p, it);
    it->a_span = can_hold_a(it) && !it->a_in_registers ? span_of_factor(it->mma) : NULL;
    if (!it->a_in_registers)
        place_factor(it->mma->source, it->unit);
    place_factor(it->mma->other, it->unit);
}

/* Cooperative matrices start at zero, and what they gather is added to the user's tile at the end. */
static void open_sums(planner *p, product *it)
{
    ir_var *own = p->r.vars[it->mma->var->id];
    it->sums = declare_laid_out(&p->r.b, own, it->rows, it->columns);
    if (is_of_kind(it, UNIT_COOPERATIVE))
        it->sums->fragments = it->unit;
    else
        copy_matrix(&p->r.b, it->sums, own, false);
}

static void close_sums(planner *p, const product *it)
{
    ir_builder *b = &p->r.b;
    ir_var *own = p->r.vars[it->mma->var->id];
    if (is_of_kind(it, UNIT_COOPERATIVE))
        return copy_matrix(b, own, convert_tile(b, it->unit, it->sums),
                           !is_zero_before(it->span, it->mma->var));
    if (is_of_kind(it, UNIT_WARP_GROUP) && it->span != it->mma) {
        ir_build(b, &(ir_inst){ .op = IR_MMA_FINISH, .unit = it->unit, .var = it->sums, .source = it->sums },
                 0, NULL);
        ir_build(b, &(ir_inst){ .op = IR_BARRIER }, 0, NULL); /* only now are the factors free */
    }
    copy_matrix(b, own, it->sums, false);
}

static void hold_a(planner *p, product *it)
{
    ir_builder *b = &p->r.b;
    ir_var *own = p->r.vars[it->mma->source->id];
    it->held_a = declare_laid_out(b, own, it->rows, unit_axis(own->extents[1], it->unit->columns, 0, 0, 0));
    it->held_a->fragments = it->unit;
    ir_build(b,
             &(ir_inst){
                 .op = IR_MMA_HOLD, .unit = it->unit, .var = it->held_a, .source = it->held_a, .other = own },
             0, NULL);
}

/* The user's tile holds zeros, so only what the unit has gathered needs scaling. */
static void scale_rows(planner *p, const product *it, const ir_var *scales)
{
    ir_builder *b = &p->r.b;
    ir_layout columns = it->columns;
    columns.extent = it->unit->n << columns.group_bits;
    ir_var *wide = declare_laid_out(b, it->sums, it->rows, columns);
    copy_matrix(b, wide, p->r.vars[scales->id], false);
    wide = convert_tile(b, it->unit, wide);
    ir_build(b, &(ir_inst){ .op = IR_MMA_SCALE, .unit = it->unit, .var = it->sums, .source = wide }, 0, NULL);
}

static void multiply(planner *p, const product *it)
{
    ir_builder *b = &p->r.b;
    ir_inst model = { .op = IR_MMA,
                      .imm = it->mma->imm,
                      .unit = it->unit,
                      .var = it->sums,
                      .source = it->held_a ?: p->r.vars[it->mma->source->id],
                      .other = p->r.vars[it->mma->other->id] };
    if (it->a_in_registers) {
        ir_var *own = model.source;
        model.source =
            declare_laid_out(b, own, it->rows, unit_axis(own->extents[1], it->unit->depth, 0, 0, 0));
        copy_matrix(b, model.source, own, false);
        if (is_of_kind(it, UNIT_COOPERATIVE))
            model.source = convert_tile(b, it->unit, model.source);
    }
    ir_build(b, &model, IR_ARGS(ir_i32(b, 0), ir_i32(b, 0)));
}

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    planner *p = (planner *)r;
    product *const first = p->products.at, *const end = first + p->products.count;
    for (product *it = first; it < end; it++) {
        const ir_var *scales = ir_contains(it->span, old) ? row_scales_in(old, it->mma->var) : NULL;
        if (scales) {
            scale_rows(p, it, scales);
            return NULL;
        }
        if (it->a_span == old)
            hold_a(p, it);
        if (it->span == old)
            open_sums(p, it);
    }
    ir_inst *value = old->op == IR_MMA ? NULL : ir_copy(r, old);
    for (const product *it = first; it < end; it++) {
        if (it->mma == old)
            multiply(p, it);
        if (it->span == old)
            close_sums(p, it);
    }
    return value;
}

void plan_products(ir_kernel *kernel, const lowering_options *options)
{
    planner p = { .r.b.kernel = kernel,
                  .profile = options->profile,
                  .features = options->profile->features & ~options->without };
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_MMA) {
            PUSH(kernel->arena, p.products, { inst });
            p.several |= inst->var != p.products.at[0].mma->var;
        }
    for (uint32_t i = 0; i < p.products.count; i++)
        plan(&p, &p.products.at[i]);
    if (p.products.count)
        ir_rewrite(kernel, &p.r, visit);
}
