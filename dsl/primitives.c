/* The meaning of the markers in <kiln/dsl/markers.h>. */
#include "codegen/ir/tiles.h"
#include "dsl/translator.h"

#include <string.h>

enum { MOST_TILE_RANK = 4, VIEW_RANK = 6, MOST_STAGES = 16 };
enum { VIEW_BASE, VIEW_DTYPE, VIEW_AXES, VIEW_EXTENT, VIEW_STRIDE };
enum { INDICES_COUNT, INDICES_AT };

typedef struct {
    const place *place;
    const node *syntax;
    ir_var shape; /* its element type and extents */
} tile;

static const node *argument(const node *call, int index)
{
    return call->kids.at[1 + index];
}

static int64_t constant_argument(translator *t, const node *call, int index, const char *what)
{
    return constant_of(t, argument(call, index), expression(t, argument(call, index)), what);
}

/* A tile takes two arguments: whether it must be an array, and its address. */
static tile tile_argument(translator *t, const node *call, int index)
{
    const node *n = bare(argument(call, index + 1))->kids.at[0];
    tile result = { expression(t, n), bare(n) };
    const ctype *type = result.place->type;
    for (; type->kind == TYPE_ARRAY; type = type->element) {
        if (result.shape.rank == MOST_TILE_RANK)
            fail(t->u, result.syntax, "a primitive takes tiles of at most %d axes", MOST_TILE_RANK);
        result.shape.extents[result.shape.rank++] = type->count;
    }
    if (type->kind == TYPE_POINTER && result.shape.rank == 0)
        fail(t->u, result.syntax,
             "this is a pointer, not a tile; a helper takes a whole tile as `float (*v)[ROWS][COLS]`, "
             "and passes on `*v`");
    if (type->kind != TYPE_SCALAR || (result.shape.rank == 0 && constant_argument(t, call, index, "this")))
        fail(t->u, result.syntax, "a tile must be an array of numbers");
    result.shape.element = type->dtype;
    return result;
}

static void build_on_tile(translator *t, const tile *operand, ir_inst model, int count, ir_inst **args)
{
    if (model.op != IR_TILE_STORE)
        check_writable(t, operand->syntax, operand->place);
    if (operand->place->kind != PLACE_VARIABLE)
        fail(t->u, operand->syntax, "a tile must be a local array that is not const");
    model.var = operand->place->storage->var;
    for (int i = 0; i < operand->place->index_count; i++)
        args[count++] = operand->place->indices[i];
    ir_build(t->b, &model, count, args);
}

static ir_inst *converted_argument(translator *t, const node *n, kiln_dtype to)
{
    const place *p = variadic_argument(t, n);
    ir_inst *value = read_scalar(t, n, p);
    return ir_convert_saturating(t->b, value, p->type->dtype, to);
}

static ir_inst *axis_value(translator *t, const node *where, const place *object, int field, int64_t axis)
{
    return read_scalar(t, where, element(t, where, member(t, object, field), ir_const(t->b, IR_I64, axis)));
}

static const place *transfer(translator *t, const node *call, ir_op op)
{
    tile operand = tile_argument(t, call, 0);
    const node *where = argument(call, 2);
    const place *view = expression(t, where), *origin = expression(t, argument(call, 3));
    if (view->kind != PLACE_PARTS || view->type->fields.count != VIEW_STRIDE + 1)
        fail(t->u, where, "this must be a tile_view, or a variable that is given one and never changed");
    int64_t rank = constant_of(t, where, member(t, view, VIEW_AXES), "a view's rank");
    int64_t given = constant_of(t, where, member(t, origin, INDICES_COUNT), "an origin's rank");
    if (rank < 0)
        fail(t->u, where, "tile_strided needs one stride for each axis of the view");
    if (given != rank)
        fail(t->u, call, "the view has %d axes, so the origin needs %d indices, not %d", (int)rank, (int)rank,
             (int)given);
    if (operand.shape.rank > rank)
        fail(t->u, call, "the tile has %d axes, but the view only %d", operand.shape.rank, (int)rank);
    const place *base = as_pointer(t, where, member(t, view, VIEW_BASE));
    if (!base->target || base->target->kind != PLACE_MEMORY)
        fail(t->u, where, "a view must be of a tensor or of scratch; copy between tiles with tile_each");
    const place *first = pointee(t, where, base);
    if (op == IR_TILE_STORE)
        check_writable(t, where, first);
    if (first->type->dtype == KILN_F64)
        fail(t->u, where, "a kernel cannot use double");

    ir_inst *args[IR_MAX_OPERANDS];
    args[IR_TILE_VALUE] = op == IR_TILE_LOAD ? converted_argument(t, argument(call, 4), operand.shape.element)
                                             : ir_const(t->b, ir_type_of(operand.shape.element), 0);
    args[IR_TILE_POINTER] = first->pointer;
    args[IR_TILE_BASE] = first->value;
    int count = IR_TILE_AXES;
    for (int64_t axis = VIEW_RANK - rank; axis < VIEW_RANK; axis++, count += IR_AXIS_OPERANDS) {
        args[count + IR_AXIS_ORIGIN] = axis_value(t, where, origin, INDICES_AT, axis);
        args[count + IR_AXIS_EXTENT] = axis_value(t, where, view, VIEW_EXTENT, axis);
        args[count + IR_AXIS_STRIDE] = axis_value(t, where, view, VIEW_STRIDE, axis);
    }
    build_on_tile(t, &operand,
                  (ir_inst){ .op = op, .imm = rank, .slot = first->slot, .element = first->type->dtype },
                  count, args);
    return &nothing;
}

static const place *load(translator *t, const node *call)
{
    return transfer(t, call, IR_TILE_LOAD);
}

static const place *store(translator *t, const node *call)
{
    return transfer(t, call, IR_TILE_STORE);
}

static const place *fill(translator *t, const node *call)
{
    tile operand = tile_argument(t, call, 0);
    ir_inst *args[IR_MAX_OPERANDS] = { converted_argument(t, argument(call, 2), operand.shape.element) };
    if (operand.shape.rank == 0)
        assign(t, operand.syntax, operand.place, value_place(t, operand.shape.element, args[0]));
    else
        build_on_tile(t, &operand, (ir_inst){ .op = IR_TILE_FILL }, 1, args);
    return &nothing;
}

static void copy_tile(translator *t, const node *where, const place *to, const place *from)
{
    if (to->type->kind == TYPE_SCALAR) {
        ir_inst *value = read_scalar(t, where, from);
        assign(t, where, to,
               value_place(t, to->type->dtype,
                           ir_convert_saturating(t->b, value, from->type->dtype, to->type->dtype)));
        return;
    }
    ir_inst *index = ir_turn(t->b, ir_begin(t->b, IR_EACH, ir_i32(t->b, to->type->count)));
    copy_tile(t, where, element(t, where, to, index), element(t, where, from, index));
    ir_end(t->b);
}

/* REDUCE and SCAN work on tiles of their own, which can always stay in registers. Where the user's tile can
   too, the copy between the two comes to nothing. */
static const place *pinned_tile(translator *t, const node *where, const ir_var *shape, kiln_dtype dtype)
{
    const ctype *type = scalar_type(t, dtype);
    for (int axis = shape->rank; axis-- > 0;)
        type = array_type(t, type, shape->extents[axis]);
    const place *p = new_variable(t, where, "operand", type);
    p->storage->var->pinned = true;
    return p;
}

static void check_whole_block(translator *t, const node *call)
{
    if (ir_current_each(t->b))
        fail(t->u, call,
             "the whole block works on this together, so it cannot stand inside tile_each; use `for`");
}

static ir_inst *collective(translator *t, const node *call, ir_inst model, const tile *result,
                           const tile *source)
{
    kiln_dtype dtype = result->shape.element;
    check_whole_block(t, call);
    if (ir_element_bytes(dtype) < 4 || dtype == KILN_F64)
        fail(t->u, result->syntax, "the result must be float, or an integer of 32 or 64 bits");
    const place *from = pinned_tile(t, call, &source->shape, dtype),
                *to = pinned_tile(t, call, &result->shape, dtype);
    copy_tile(t, source->syntax, from, source->place);
    model.source = from->storage->var;
    model.var = to->storage->var;
    ir_inst *inst = ir_build(t->b, &model, 0, NULL);
    copy_tile(t, result->syntax, result->place, to);
    return inst;
}

static const place *reduce(translator *t, const node *call)
{
    tile result = tile_argument(t, call, 0), source = tile_argument(t, call, 2);
    int64_t axis = constant_argument(t, call, 4, "the axis"),
            kind = constant_argument(t, call, 5, "the kind");
    int rank = source.shape.rank;
    if (axis < -rank || axis >= rank)
        fail(t->u, argument(call, 4), "axis %d is outside the tile's %d axes", (int)axis, rank);
    if (kind < IR_COMBINE_ADD || kind > IR_COMBINE_MAX)
        fail(t->u, argument(call, 5), "the kind must be KILN_SUM, KILN_MIN or KILN_MAX");
    axis += axis < 0 ? rank : 0;
    bool fits = result.shape.rank == rank - 1;
    for (int d = 0; fits && d < rank - 1; d++)
        fits = result.shape.extents[d] == source.shape.extents[d + (d >= axis)];
    if (!fits)
        fail(t->u, result.syntax, "the result must have the tile's extents without axis %d", (int)axis);
    collective(t, call, (ir_inst){ .op = IR_REDUCE, .imm = axis, .kind = (ir_combine)kind }, &result,
               &source);
    return &nothing;
}

static const place *scan(translator *t, const node *call)
{
    tile result = tile_argument(t, call, 0), source = tile_argument(t, call, 2),
         total = tile_argument(t, call, 4);
    if (source.shape.rank != 1 || result.shape.rank != 1 ||
        result.shape.extents[0] != source.shape.extents[0])
        fail(t->u, call, "tile_scan takes two tiles of one axis and the same extent");
    kiln_dtype dtype = result.shape.element;
    ir_inst *sum =
        collective(t, call, (ir_inst){ .op = IR_SCAN, .type = ir_type_of(dtype) }, &result, &source);
    assign(t, call, total.place, value_place(t, dtype, sum));
    return &nothing;
}

/* MMA takes whole variables, so any other matrix is copied. */
static const place *whole_matrix(translator *t, const tile *matrix)
{
    const place *p = matrix->place;
    if (p->kind == PLACE_VARIABLE && p->index_count == 0)
        return p;
    const place *copy = new_variable(t, matrix->syntax, "matrix", p->type);
    copy_tile(t, matrix->syntax, copy, p);
    return copy;
}

static bool product_types_fit(kiln_dtype sum, kiln_dtype a, kiln_dtype b)
{
    if (sum == KILN_F32)
        return ir_is_float(a) && a == b;
    return sum == KILN_I32 && (a == KILN_S8 || a == KILN_U8) && (b == KILN_S8 || b == KILN_U8);
}

static const place *product(translator *t, const node *call)
{
    check_whole_block(t, call);
    tile sum = tile_argument(t, call, 0), a = tile_argument(t, call, 2), b = tile_argument(t, call, 4);
    int64_t transposed = constant_argument(t, call, 6, "which operands are transposed");
    if (transposed & ~(IR_TRANS_A | IR_TRANS_B))
        fail(t->u, argument(call, 6), "this must be 0, KILN_TRANS_A, KILN_TRANS_B, or both");
    if (sum.shape.rank != 2 || a.shape.rank != 2 || b.shape.rank != 2)
        fail(t->u, call, "tile_mma takes three tiles of two axes");
    bool trans_a = transposed & IR_TRANS_A, trans_b = transposed & IR_TRANS_B;
    int rows = (int)a.shape.extents[trans_a], depth = (int)a.shape.extents[!trans_a];
    int b_depth = (int)b.shape.extents[trans_b], columns = (int)b.shape.extents[!trans_b];
    if (rows != sum.shape.extents[0] || columns != sum.shape.extents[1] || depth != b_depth)
        fail(t->u, call, "a product of %dx%d and %dx%d cannot be added to %dx%d", rows, depth, b_depth,
             columns, (int)sum.shape.extents[0], (int)sum.shape.extents[1]);
    if (!product_types_fit(sum.shape.element, a.shape.element, b.shape.element))
        fail(t->u, call,
             "tile_mma adds f32, f16 or bf16 operands of one type to float, or 8-bit ones to int32_t");
    check_writable(t, sum.syntax, sum.place);

    const place *total = whole_matrix(t, &sum);
    ir_inst model = { .op = IR_MMA, .imm = transposed, .var = total->storage->var };
    model.source = whole_matrix(t, &a)->storage->var;
    model.other = whole_matrix(t, &b)->storage->var;
    if (model.var == model.source || model.var == model.other)
        fail(t->u, sum.syntax, "the sum cannot be an operand too");
    ir_build(t->b, &model, IR_ARGS(ir_i32(t->b, 0), ir_i32(t->b, 0)));
    if (total != sum.place)
        copy_tile(t, sum.syntax, sum.place, total);
    return &nothing;
}

static const place *stages(translator *t, const node *call)
{
    int64_t count = constant_argument(t, call, 0, "the number of stages");
    if (count < 1 || count > MOST_STAGES)
        fail(t->u, argument(call, 0), "a pipeline has 1 to %d stages, not %d", MOST_STAGES, (int)count);
    t->stages = (int)count;
    return value_place(t, KILN_I32, ir_i32(t->b, 0));
}

static const place *atomic(translator *t, const node *call)
{
    const node *where = argument(call, 1);
    const place *word = pointee(t, where, as_pointer(t, where, expression(t, where)));
    if (word->type->dtype != KILN_I32 && word->type->dtype != KILN_U32)
        fail(t->u, where, "atomics work on int32_t and uint32_t only");
    if (word->kind == PLACE_VARIABLE && (word->index_count == 0 || word->storage->var->turn))
        fail(t->u, where, "an atomic needs global memory, or an array that is declared outside tile_each");
    check_writable(t, where, word);

    ir_inst model = { .type = IR_I32, .element = word->type->dtype, .width = 1, .slot = word->slot };
    ir_inst *args[IR_MAX_OPERANDS];
    int count = 0;
    model.kind = (ir_combine)constant_argument(t, call, 0, "the kind");
    model.op = word->kind == PLACE_MEMORY ? IR_ATOMIC : IR_VAR_ATOMIC;
    if (word->kind == PLACE_MEMORY) {
        args[count++] = word->pointer;
        args[count++] = word->value;
        args[count++] = ir_bool(t->b, true);
    } else {
        model.var = word->storage->var;
        for (; count < word->index_count; count++)
            args[count] = word->indices[count];
    }
    args[count++] = expression_as(t, argument(call, 2), KILN_U32);
    args[count++] = expression_as(t, argument(call, 3), KILN_U32);
    return value_place(t, KILN_U32, ir_build(t->b, &model, count, args));
}

static const place *block_index(translator *t, const node *call)
{
    int64_t axis = constant_argument(t, call, 0, "the grid's axis");
    if (axis < 0 || axis > 2)
        fail(t->u, argument(call, 0), "a grid has the axes 0, 1 and 2");
    return value_place(t, KILN_I64, ir_resize(t->b, IR_I64, ir_leaf(t->b, IR_BLOCK_ID, IR_I32, axis)));
}

static const place *require(translator *t, const node *call)
{
    if (constant_argument(t, call, 0, "the condition of kiln_require"))
        return &nothing;
    t->b->kernel->refusal =
        must_format(t->b->kernel->arena, "it requires %s", constant_text(t->u, argument(call, 1)));
    t->u->calls = NULL;
    longjmp(t->u->failed, 1);
}

static const place *texels(translator *t, const node *call)
{
    const place *input = as_pointer(t, argument(call, 0), expression(t, argument(call, 0)))->target;
    if (!input || input->kind != PLACE_MEMORY || input->slot->abi.kind != SLOT_TENSOR ||
        input->slot->abi.written || input->slot->aliases)
        fail(t->u, argument(call, 0),
             "only an input that shares no memory with an output can be read as texels");
    input->slot->wants_texels |= constant_argument(t, call, 1, "the condition of kiln_read_as_texels");
    return &nothing;
}

static const place *prefetch(translator *t, const node *call)
{
    const node *where = argument(call, 0);
    const place *element = pointee(t, where, as_pointer(t, where, expression(t, where)));
    if (element->kind != PLACE_MEMORY || element->type->dtype == KILN_NO_TYPE)
        fail(t->u, where, "only an element of global memory can be prefetched");
    const kiln_dtype dtype = element->type->dtype;
    ir_inst model = {
        .op = IR_PREFETCH, .slot = element->slot, .element = dtype == KILN_BOOL ? KILN_U8 : dtype, .width = 1
    };
    ir_build(t->b, &model, IR_ARGS(element->pointer, element->value, ir_bool(t->b, true)));
    return &nothing;
}

static const place *status(translator *t, const node *call)
{
    if (!t->status)
        fail(t->u, call, "the prototype has no KILN_DATA_DIM or KILN_DATA_ERROR");
    return memory_pointer(t, t->status, ir_i32(t->b, 0), KILN_NO_TYPE);
}

const place *primitive(translator *t, const node *n, const char *name)
{
    static const struct {
        const char *name;
        const place *(*translate)(translator *t, const node *call);
    } primitives[] = {
        { "kiln_load_", load },         { "kiln_store_", store },     { "kiln_fill_", fill },
        { "kiln_reduce_", reduce },     { "kiln_scan_", scan },       { "kiln_atomic_", atomic },
        { "kiln_block_", block_index }, { "kiln_require_", require }, { "kiln_status_", status },
        { "kiln_texels_", texels },     { "kiln_mma_", product },     { "kiln_stages_", stages },
        { "kiln_prefetch_", prefetch },
    };
    for (size_t i = 0; i < COUNT_OF(primitives); i++)
        if (strcmp(primitives[i].name, name) == 0)
            return primitives[i].translate(t, n);
    return NULL;
}
