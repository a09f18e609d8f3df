/* Gives a pipeline's loads (see feeds.c) to a producer, and makes the blocks persistent.

   The kernel becomes two programs. The producer's is what is left when all is cut away but those loads; the
   block's is all the rest. Each place of the rings has two phases, for `full` and `empty`:

       producer:  wait until empty; expect the bytes; copy
       block:     wait until full; work; arrive at empty

   Both programs walk over the same share of the grid, and the rings run on from one block into the next. So
   the next one's first tiles arrive while this one's results are stored. */
#include "codegen/ir/rewrite.h"
#include "codegen/ir/tiles.h"
#include "codegen/passes/feeds.h"
#include "codegen/passes/passes.h"

#include <string.h>

enum { PHASE_WORDS = 2, SUBGROUP_LANES = 32 };

typedef struct {
    ir_rewriter r;
    feed f;
    int stages;
    bool producing;
    ir_var *rings[MANIFEST_MOST_VIEWS];
    int64_t phases; /* the first one's word: all the `full`, and then all the `empty` */
    ir_var *place, *parity;
    ir_inst *block[3], *this_place;
    const ir_inst *lagging;
} splitter;

static ir_var *declare_counter(ir_builder *b, const char *name, ir_inst *first)
{
    ir_var *var = ir_declare(b, (ir_var){ .name = name, .element = KILN_I32 });
    ir_set(b, var, NULL, first);
    return var;
}

static ir_inst *phase_at(splitter *s, bool empty, ir_inst *place)
{
    ir_builder *b = &s->r.b;
    return ir_with(b, IR_ADD, ir_with(b, IR_MUL, place, PHASE_WORDS),
                   s->phases + (empty ? s->stages * PHASE_WORDS : 0));
}

static void emit(ir_builder *b, ir_op op, int64_t imm, int arg_count, ir_inst *const *args)
{
    ir_build(b, &(ir_inst){ .op = op, .imm = imm }, arg_count, args);
}

static int64_t place_words(const ir_var *ring)
{
    return shared_words_in(ring) / ring->extents[0];
}

/* A coordinate that is far outside stays so in 32 bits. One copy makes a panel of the swizzled tile. */
static void copy_tile(splitter *s, int number)
{
    ir_builder *b = &s->r.b;
    const ir_inst *load = s->f.loads.at[number];
    const ir_var *ring = s->rings[number];
    ir_inst *args[IR_BULK_ORIGIN + MANIFEST_VIEW_RANK], **origin = args + IR_BULK_ORIGIN;
    for (int axis = 0; axis < load->imm; axis++) {
        ir_inst *far = s->r.values[ir_tile_axis(load, axis)[IR_AXIS_ORIGIN]->id];
        far = ir_with(b, IR_SMIN, ir_with(b, IR_SMAX, far, -MANIFEST_VIEW_EXTENT), MANIFEST_VIEW_EXTENT);
        origin[axis] = ir_resize(b, IR_I32, far);
    }
    args[IR_BULK_PHASE] = phase_at(s, false, s->this_place);
    const int64_t panel_words = ring->extents[1] * ring->swizzle / 4;
    for (int64_t word = 0; word < place_words(ring); word += panel_words) {
        args[IR_BULK_WORD] = ir_with(b, IR_ADD, ir_with(b, IR_MUL, s->this_place, place_words(ring)),
                                     ring->shared_offset + word);
        emit(b, IR_BULK_COPY, number, IR_BULK_ORIGIN + (int)load->imm, args);
        origin[0] = ir_with(b, IR_ADD, origin[0], ring->swizzle / ir_element_bytes(ring->element));
    }
}

static ir_inst *place_before(splitter *s, ir_inst *place)
{
    ir_builder *b = &s->r.b;
    return ir_select(b, ir_with(b, IR_EQ, place, 0), ir_i32(b, s->stages - 1), ir_with(b, IR_ADD, place, -1));
}

static void release(splitter *s, ir_inst *place, ir_inst *condition)
{
    emit(&s->r.b, IR_PHASE_ARRIVE, 0, IR_ARGS(phase_at(s, true, place), condition));
}

/* A fresh phase counts as having ended with parity 1, so the producer's first round does not wait. */
static void build_turns(splitter *s, const ir_inst *old)
{
    ir_builder *b = &s->r.b;
    ir_inst *turn = s->r.values[old->id] = ir_turn(b, ir_begin(b, IR_FOR, ir_operand(&s->r, old, 0)));
    ir_inst *place = s->this_place = ir_get(b, s->place, NULL), *parity = ir_get(b, s->parity, NULL);
    emit(b, IR_PHASE_WAIT, 0, IR_ARGS(phase_at(s, s->producing, place), parity));
    if (s->producing) {
        int64_t bytes = 0;
        for (uint32_t i = 0; i < s->f.loads.count; i++)
            bytes += 4 * place_words(s->rings[i]);
        emit(b, IR_PHASE_EXPECT, bytes, IR_ARGS(phase_at(s, false, place)));
    }
    ir_rewrite_block(&s->r, old->blocks);
    if (!s->producing && s->lagging)
        release(s, place_before(s, place), ir_with(b, IR_NE, turn, 0));
    else if (!s->producing)
        release(s, place, ir_bool(b, true));
    ir_inst *wraps = ir_with(b, IR_EQ, place, s->stages - 1);
    ir_set(b, s->place, NULL, ir_select(b, wraps, ir_i32(b, 0), ir_with(b, IR_ADD, place, 1)));
    ir_set(b, s->parity, NULL, ir_select(b, wraps, ir_with(b, IR_XOR, parity, 1), parity));
    ir_end(b);
}

static int ring_of(const splitter *s, const ir_var *tile)
{
    for (uint32_t i = 0; i < s->f.loads.count; i++)
        if (s->f.loads.at[i]->var == tile)
            return (int)i;
    return -1;
}

static void multiply(splitter *s, const ir_inst *old)
{
    ir_inst model = *old, *places[2];
    ir_var **factors[] = { &model.source, &model.other };
    for (int i = 0; i < 2; i++) {
        const int ring = ring_of(s, *factors[i]);
        places[i] = ring < 0 ? ir_i32(&s->r.b, 0) : s->this_place;
        *factors[i] = ring < 0 ? s->r.vars[(*factors[i])->id] : s->rings[ring];
    }
    model.var = s->r.vars[old->var->id];
    model.imm |= old == s->lagging ? IR_MMA_LAGS : 0;
    ir_build(&s->r.b, &model, 2, places);
}

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    splitter *s = (splitter *)r;
    ir_builder *b = &r->b;
    if (old->op == IR_BLOCK_ID)
        return s->block[old->imm];
    if (old == s->f.loop) {
        build_turns(s, old);
    } else if (ring_of(s, old->var) >= 0) {
        if (s->producing && old->op == IR_TILE_LOAD)
            copy_tile(s, ring_of(s, old->var));
    } else if (s->producing) {
        return s->f.beyond[old->id] ? NULL : ir_copy(r, old);
    } else if (old->op == IR_MMA) {
        multiply(s, old);
    } else if (s->lagging && old == s->f.loop->next) {
        ir_copy(r, old);
        release(s, place_before(s, ir_get(b, s->place, NULL)),
                ir_with(b, IR_NE, ir_operand(r, s->f.loop, 0), 0));
    } else {
        return ir_copy(r, old);
    }
    return NULL;
}

/* The blocks are dealt out in turn, x first. `at` holds their digits, of which the first may have overrun. */
static void build_walk(splitter *s, const ir_block *body, bool producing)
{
    ir_builder *b = &s->r.b;
    s->producing = producing;
    s->place = declare_counter(b, "place", ir_i32(b, 0));
    s->parity = declare_counter(b, "parity", ir_i32(b, producing));
    ir_var *at[3];
    for (int axis = 0; axis < 3; axis++)
        at[axis] =
            declare_counter(b, "block", axis ? ir_i32(b, 0) : ir_leaf(b, IR_GRID, IR_I32, IR_GRID_OWN));

    ir_begin(b, IR_WHILE, NULL);
    ir_inst *digit = ir_get(b, at[0], NULL);
    ir_begin(b, IR_IF, ir_unary(b, IR_NOT, ir_binary(b, IR_ULT, digit, ir_leaf(b, IR_GRID, IR_I32, 0))));
    for (int axis = 0; axis < 2; axis++) {
        ir_inst *extent = ir_leaf(b, IR_GRID, IR_I32, axis), *carry = ir_binary(b, IR_UDIV, digit, extent);
        ir_set(b, at[axis], NULL, ir_binary(b, IR_SUB, digit, ir_binary(b, IR_MUL, carry, extent)));
        digit = ir_binary(b, IR_ADD, ir_get(b, at[axis + 1], NULL), carry);
    }
    ir_set(b, at[2], NULL, digit);
    ir_end(b);
    emit(b, IR_TEST, 0,
         IR_ARGS(ir_binary(b, IR_ULT, ir_get(b, at[2], NULL), ir_leaf(b, IR_GRID, IR_I32, 2))));

    ir_second_block(b);
    for (int axis = 0; axis < 3; axis++)
        s->block[axis] = ir_with(b, IR_AND, ir_get(b, at[axis], NULL), INT32_MAX);
    ir_rewrite_block(&s->r, body);
    ir_set(b, at[0], NULL, ir_binary(b, IR_ADD, s->block[0], ir_leaf(b, IR_GRID, IR_I32, IR_GRID_RESIDENT)));
    ir_end(b);
}

/* The rings and their phases are never idle, so they have the start of shared memory to themselves. */
static void declare_rings(splitter *s)
{
    ir_builder *b = &s->r.b;
    int64_t words = 0;
    for (uint32_t i = 0; i < s->f.loads.count; i++) {
        ir_var ring = *s->f.loads.at[i]->var;
        memmove(ring.extents + 1, ring.extents, (size_t)ring.rank++ * sizeof *ring.extents);
        ring.extents[0] = s->stages;
        ring.placed = true;
        ring.shared_offset = ceil_div(words, shared_alignment(&ring)) * shared_alignment(&ring);
        words = ring.shared_offset + shared_words_in(&ring);
        s->rings[i] = ir_declare(b, ring);
    }
    s->phases = words;
    b->kernel->reserved_words = words + 2L * s->stages * PHASE_WORDS;
    for (int i = 0; i < 2 * s->stages; i++)
        emit(b, IR_PHASE_INIT, i < s->stages ? 1 : b->kernel->lanes / SUBGROUP_LANES,
             IR_ARGS(phase_at(s, false, ir_i32(b, i))));
    emit(b, IR_BARRIER, IR_FOR_UNITS, 0, NULL);
}

/* A product can run on into the next turn if it is the only one, and nothing else there touches its sums. */
static const ir_inst *product_that_may_lag(const splitter *s)
{
    const ir_inst *loop = s->f.loop, *mma = NULL;
    ir_each(inst, loop->blocks)
        mma = inst->op == IR_MMA ? inst : mma;
    if (!mma || ring_of(s, mma->source) < 0 || ring_of(s, mma->other) < 0)
        return NULL;
    ir_each_nested(inst, loop->blocks)
        if (inst != mma && (inst->op == IR_MMA || inst->var == mma->var))
            return NULL;
    return loop->next && loop->next->op == IR_MMA_FINISH && loop->next->var == mma->var ? mma : NULL;
}

static void split(ir_kernel *kernel, splitter *s)
{
    ir_builder *b = &s->r.b;
    s->stages = (int)s->f.loop->imm;
    s->lagging = product_that_may_lag(s);
    for (uint32_t i = 0; i < s->f.views.count; i++) {
        ir_slot *slot = s->f.views.at[i].slot;
        slot->abi.alignment = (uint32_t)max64(slot->abi.alignment, 16);
        PUSH(kernel->arena, kernel->views, s->f.views.at[i]);
    }
    const ir_block *body = ir_rewrite_begin(kernel, &s->r, visit);
    declare_rings(s);
    ir_begin(b, IR_IF, ir_leaf(b, IR_IS_PRODUCER, IR_BOOL, 0));
    build_walk(s, body, true);
    ir_second_block(b);
    build_walk(s, body, false);
    ir_end(b);
}

void add_producer(ir_kernel *kernel, const lowering_options *options)
{
    bool any = false;
    ir_each_nested(inst, kernel->body)
        any |= inst->op == IR_TILE_LOAD;
    if (!any)
        return;
    ir_number(kernel);
    splitter s = { 0 };
    if (plan_feed(kernel, options, &s.f))
        split(kernel, &s);
    kernel->wants_producer = false;
    expand_tiles(kernel, options);
    remove_dead_code(kernel, options);
}
