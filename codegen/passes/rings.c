/* Makes the loads of a tile_pipeline run ahead of its other work.

   The tile of each loader (see loaders.c) becomes a ring of copies in shared memory. With copies that run in
   the background, a turn starts the loads of a later one:

       wait for this turn's copies; barrier; start those of turn + ahead; work

   A warp group's product runs in the background too, so it may start before those copies, and end after.
   Elsewhere the next turns' loads wait in registers while this one works:

       barrier; load turn + ahead; work; put turn + 1 in the ring

   or, with one place and one set of registers, perhaps:

       barrier; work; barrier; put turn + 1 in the ring; load turn + 2

   These barriers are all that a loader's writes need, so they are marked `early` for insert_barriers. */
#include "codegen/ir/rewrite.h"
#include "codegen/ir/tiles.h"
#include "codegen/passes/loaders.h"
#include "codegen/passes/passes.h"

#include <string.h>

/* What stands for one of the body's tiles at the moment. */
typedef struct {
    ir_var *ring, *loaded, *held[MOST_REGISTER_SETS];
    ir_inst *place;  /* in the ring; NULL to take `loaded` */
    bool background; /* its loop waits for copies */
} ring_tile;

typedef struct {
    ir_rewriter r;
    const lowering_options *options;
    ir_kernel old;
    ring_tile *rings;       /* by the old variable's id */
    bool loading;           /* a loader is being built */
    ir_inst *wanted;        /* false where its loads are in vain; else NULL */
    const ir_inst *lagging; /* of the last pipeline that had such an MMA */
} pipeliner;

static ir_inst *count_of(const pipeliner *p, const pipeline *pl)
{
    return ir_operand(&p->r, pl->loop, 0);
}

static void emit(ir_builder *b, ir_op op, int64_t imm)
{
    ir_build(b, &(ir_inst){ .op = op, .imm = imm }, 0, NULL);
}

/* Points the body's tiles at a place in their rings; or, for NULL, at the registers. */
static void point_at(pipeliner *p, const pipeline *pl, ir_inst *place)
{
    for (uint32_t i = 0; i < pl->tiles.count; i++)
        p->rings[pl->tiles.at[i]->id].place = place;
}

static ir_inst *place_after(ir_builder *b, const pipeline *pl, ir_inst *place, int turns)
{
    if (pl->stages == 1)
        return ir_i32(b, 0);
    ir_inst *further = ir_with(b, IR_ADD, place, turns);
    return ir_select(b, ir_with(b, IR_ULT, further, pl->stages), further,
                     ir_with(b, IR_ADD, further, -pl->stages));
}

/* Opens a loop of `step` turns at a time, and gives the first one and its place in the rings. That is counted
   apart from the turn, which spares a division, and a truncation that NVIDIA's Vulkan driver gets wrong. */
static ir_inst *begin_turns(pipeliner *p, const pipeline *pl, int step, ir_inst **place)
{
    ir_builder *b = &p->r.b;
    ir_var *counter = ir_declare(b, (ir_var){ .name = "place", .element = KILN_I32 });
    ir_set(b, counter, NULL, ir_i32(b, 0));
    ir_inst *loop =
        ir_begin(b, IR_FOR, ir_with(b, IR_UDIV, ir_with(b, IR_ADD, count_of(p, pl), step - 1), step));
    loop->imm = pl->loop->imm;
    *place = pl->stages == 1 ? ir_i32(b, 0) : ir_get(b, counter, NULL);
    ir_set(b, counter, NULL, place_after(b, pl, *place, step % pl->stages));
    return ir_with(b, IR_MUL, ir_turn(b, loop), step);
}

static void build_body(pipeliner *p, const pipeline *pl, ir_inst *turn, bool loaders)
{
    p->r.values[pl->loop->id] = turn;
    p->loading = loaders;
    ir_each(top, pl->loop->blocks) {
        bool declares_ring = top->op == IR_VAR && is_ring(pl, top->var);
        if (pl->ahead[top->id] || (!declares_ring && loaders == (pl->fills[top->id] != NULL))) {
            p->r.b.position = top->position;
            p->r.values[top->id] = p->r.visit(&p->r, top);
        }
    }
    p->loading = false;
}

static void load_if_there(pipeliner *p, const pipeline *pl, ir_inst *turn, ir_inst *place)
{
    ir_begin(&p->r.b, IR_IF, ir_binary(&p->r.b, IR_ULT, turn, count_of(p, pl)));
    point_at(p, pl, place);
    build_body(p, pl, turn, true);
    ir_end(&p->r.b);
}

static void work(pipeliner *p, const pipeline *pl, ir_inst *turn, ir_inst *place)
{
    point_at(p, pl, place);
    build_body(p, pl, turn, false);
}

static void build_with_copies(pipeliner *p, const pipeline *pl)
{
    ir_builder *b = &p->r.b;
    const bool work_first = pl->lagging && pl->loads_under_it;
    int ahead = pl->stages - (pl->lagging && !work_first ? 2 : 1);
    ir_inst *place = ir_turn(b, ir_begin(b, IR_FOR, ir_i32(b, ahead)));
    load_if_there(p, pl, ir_resize(b, count_of(p, pl)->type, place), place);
    emit(b, IR_COPY_COMMIT, 0);
    ir_end(b);

    ir_inst *turn = begin_turns(p, pl, 1, &place);
    emit(b, IR_COPY_WAIT, ahead - 1);
    emit(b, IR_BARRIER, 0);
    if (work_first)
        work(p, pl, turn, place);
    load_if_there(p, pl, ir_with(b, IR_ADD, turn, ahead), place_after(b, pl, place, ahead));
    emit(b, IR_COPY_COMMIT, 0);
    if (work_first)
        ir_copy(&p->r, pl->loop->next); /* the MMA_FINISH */
    else
        work(p, pl, turn, place);
    ir_end(b);
}

/* `place` is NULL unless `to` is a ring. */
static void copy_tile(ir_builder *b, ir_var *to, ir_inst *place, ir_var *from)
{
    ir_inst *args[IR_MAX_RANK + 1] = { place }, **at = args + (place != NULL);
    for (int axis = 0; axis < from->rank; axis++)
        at[axis] = ir_turn(b, ir_begin(b, IR_EACH, ir_i32(b, from->extents[axis])));
    at[from->rank] = ir_get(b, from, at);
    ir_build(b, &(ir_inst){ .op = IR_SET, .var = to, .early = place != NULL }, to->rank + 1, args);
    for (int axis = 0; axis < from->rank; axis++)
        ir_end(b);
}

static ir_var *declare_like(ir_builder *b, const ir_var *tile, bool held)
{
    ir_var like = { .name = must_format(b->kernel->arena, "next_%s", tile->name),
                    .element = tile->element,
                    .rank = tile->rank,
                    .pinned = held,
                    .packed = held };
    memcpy(like.extents, tile->extents, sizeof like.extents);
    return ir_declare(b, like);
}

/* A turn that is not there goes through the first one's loaders, with the loads masked: a branch around them
   would make the lane wait for its loads at once. So would unpacking them. */
static void load_into_registers(pipeliner *p, const pipeline *pl, ir_inst *turn, int set)
{
    ir_builder *b = &p->r.b;
    for (uint32_t i = 0; i < pl->tiles.count; i++)
        p->rings[pl->tiles.at[i]->id].loaded = declare_like(b, pl->tiles.at[i], false);
    p->wanted = ir_binary(b, IR_ULT, turn, count_of(p, pl));
    point_at(p, pl, NULL);
    build_body(p, pl, ir_select(b, p->wanted, turn, ir_const(b, turn->type, 0)), true);
    p->wanted = NULL;
    for (uint32_t i = 0; i < pl->tiles.count; i++) {
        const ring_tile *tile = &p->rings[pl->tiles.at[i]->id];
        copy_tile(b, tile->held[set], NULL, tile->loaded);
    }
}

/* Registers cannot be indexed, so the loop is unrolled once for each set of them. */
static void build_through_registers(pipeliner *p, const pipeline *pl)
{
    ir_builder *b = &p->r.b;
    int sets = pl->register_sets;
    for (uint32_t i = 0; i < pl->tiles.count; i++)
        for (int set = 0; set < sets; set++)
            p->rings[pl->tiles.at[i]->id].held[set] = declare_like(b, pl->tiles.at[i], true);
    ir_begin(b, IR_IF, ir_with(b, IR_NE, count_of(p, pl), 0));
    for (int set = 0; set < (pl->loads_last ? sets : sets - 1); set++)
        load_into_registers(p, pl, ir_const(b, count_of(p, pl)->type, set + 1), set);
    load_if_there(p, pl, ir_const(b, count_of(p, pl)->type, 0), ir_i32(b, 0));
    ir_end(b);

    ir_inst *place, *first = begin_turns(p, pl, sets, &place);
    for (int set = 0; set < sets; set++) {
        ir_inst *turn = ir_with(b, IR_ADD, first, set);
        emit(b, IR_BARRIER, 0);
        if (!pl->loads_last)
            load_into_registers(p, pl, ir_with(b, IR_ADD, turn, sets), (set + sets - 1) % sets);
        if (set > 0)
            ir_begin(b, IR_IF, ir_binary(b, IR_ULT, turn, count_of(p, pl)));
        work(p, pl, turn, place);
        if (set > 0)
            ir_end(b);
        if (pl->stages == 1)
            ir_build(b, &(ir_inst){ .op = IR_BARRIER, .early = pl->loads_last }, 0, NULL);
        place = place_after(b, pl, place, 1);
        for (uint32_t i = 0; i < pl->tiles.count; i++) {
            const ring_tile *tile = &p->rings[pl->tiles.at[i]->id];
            copy_tile(b, tile->ring, place, tile->held[set]);
        }
        if (pl->loads_last)
            load_into_registers(p, pl, ir_with(b, IR_ADD, turn, sets + 1), set);
    }
    ir_end(b);
}

static bool build_pipeline(pipeliner *p, const ir_inst *loop)
{
    ir_builder *b = &p->r.b;
    pipeline pl;
    if (!plan_pipeline(&p->old, p->options, loop, &pl))
        return false;
    p->lagging = pl.lagging ?: p->lagging;
    for (uint32_t i = 0; i < pl.tiles.count; i++) {
        ir_var ring = *pl.tiles.at[i];
        memmove(ring.extents + 1, ring.extents, (size_t)ring.rank++ * sizeof *ring.extents);
        ring.extents[0] = pl.stages;
        ring.shared = true;
        p->rings[pl.tiles.at[i]->id] = (ring_tile){ ir_declare(b, ring), .background = pl.background };
    }
    if (b->block->owner) /* an earlier run of this loop may still be reading */
        emit(b, IR_BARRIER, 0);
    (pl.background ? build_with_copies : build_through_registers)(p, &pl);
    return true;
}

static ir_inst *access_ring(pipeliner *p, const ir_inst *old, const ring_tile *tile)
{
    ir_inst model = *old, *args[IR_MAX_OPERANDS] = { tile->place };
    int leading = tile->place != NULL;
    ir_operands(&p->r, old, args + leading);
    model.var = leading ? tile->ring : tile->loaded;
    model.early = leading && p->loading;
    model.background = model.early && tile->background;
    return ir_build(&p->r.b, &model, old->arg_count + leading, args);
}

static void multiply(pipeliner *p, const ir_inst *old)
{
    ir_inst model = *old, *places[2];
    ir_var **factors[] = { &model.source, &model.other };
    for (int i = 0; i < 2; i++) {
        const ring_tile *tile = &p->rings[(*factors[i])->id];
        places[i] = tile->place ?: ir_operand(&p->r, old, i); /* a producer's ring has a place already */
        *factors[i] = tile->ring ?: p->r.vars[(*factors[i])->id];
    }
    model.var = p->r.vars[old->var->id];
    model.imm |= old == p->lagging ? IR_MMA_LAGS : 0;
    ir_build(&p->r.b, &model, 2, places);
}

static bool is_only_copied(const ir_inst *load)
{
    int copies = 0, others = 0;
    for (const ir_inst *inst = load->next; inst; inst = ir_following(inst, load->parent))
        for (int i = 0; i < inst->arg_count; i++)
            if (inst->args[i] == load)
                *(copied_load(inst) == load && i == inst->var->rank ? &copies : &others) += 1;
    return copies && !others;
}

static ir_inst *visit(ir_rewriter *r, const ir_inst *old)
{
    pipeliner *p = (pipeliner *)r;
    if (old->op == IR_FOR && old->imm > 1 && build_pipeline(p, old))
        return NULL;
    if (old->op == IR_MMA) {
        multiply(p, old);
        return NULL;
    }
    if (old->var && p->rings[old->var->id].ring)
        return access_ring(p, old, &p->rings[old->var->id]);
    ir_inst *inst = ir_copy(r, old);
    if (old->op == IR_LOAD && p->wanted && is_only_copied(old)) {
        ir_remove(inst);
        inst->args[IR_ARG_MASK] = ir_binary(&r->b, IR_AND, inst->args[IR_ARG_MASK], p->wanted);
        inst->early = true;
        ir_append(r->b.block, inst);
    }
    return inst;
}

void build_rings(ir_kernel *kernel, const lowering_options *options)
{
    ir_number(kernel);
    pipeliner p = { .options = options,
                    .old = *kernel,
                    .rings = NEW(kernel->arena, ring_tile, kernel->var_count) };
    ir_each_nested(inst, kernel->body)
        if (inst->op == IR_FOR && inst->imm > 1)
            return ir_rewrite(kernel, &p.r, visit);
}
