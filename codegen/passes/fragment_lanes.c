/* Moves cooperative matrices to and from the lanes' own registers.

   Vulkan does not say which lane holds which element. So a kernel first loads a fragment of known numbers,
   and looks whether they arrive where the unit's layout guesses. If so, the elements are taken and put as
   they are. If not, each fragment passes through the subgroup's part of a room in shared memory. */
#include "codegen/passes/lane_products.h"
#include "codegen/passes/passes.h"

enum { MOST_ELEMENTS = 8 }; /* of a fragment, in a lane */

/* A normal number as f16 and as bf16, and in the upper half as f32; and so are the next 256. */
enum { FIRST_PROBE = 0x4000 };

static const ir_var *room_of(const product *p)
{
    return p->old->other;
}

static int element_count(const product *p)
{
    return p->unit->m * p->unit->n / p->unit->subgroup;
}

static ir_inst *first_row(const product *p)
{
    return ir_with(p->b, IR_MUL, ir_with(p->b, IR_UDIV, p->l->lane, p->unit->subgroup), p->unit->m);
}

static void wait_for_subgroup(const product *p)
{
    ir_build(p->b, &(ir_inst){ .op = IR_SUBGROUP_BARRIER }, 0, NULL);
}

static ir_inst on_fragment(const product *p, ir_op op, ir_type type, int64_t imm)
{
    return (ir_inst){ .op = op, .type = type, .imm = imm, .unit = p->unit, .element = room_of(p)->element };
}

/* Stores `matrix` in the room, or for NULL loads one. */
static ir_inst *move_fragment(const product *p, ir_inst *matrix)
{
    ir_builder *b = p->b;
    const ir_var *room = room_of(p);
    ir_inst model =
        matrix ? on_fragment(p, IR_MATRIX_STORE, IR_VOID, 0) : on_fragment(p, IR_MATRIX_LOAD, IR_I32, 0);
    model.slot = p->l->pool;
    ir_inst *args[] = { shared_word_at(b, room, (ir_inst *[]){ first_row(p), ir_i32(b, 0) }),
                        ir_i32(b, room->pitch * shared_bytes_of(room) / 4), matrix };
    matrix = ir_build(b, &model, matrix ? 3 : 2, args);
    wait_for_subgroup(p);
    return matrix;
}

/* Between the room and this lane's elements, which go row after row. */
static void move_elements(const product *p, ir_inst **values, bool storing)
{
    ir_builder *b = p->b;
    const lane_field rows = p->unit->rows, columns = p->unit->columns;
    const int across = p->unit->n >> columns.bits, run = columns.run, width = (int)min64(run, MOST_WORDS);
    ir_inst *top = ir_binary(b, IR_ADD, first_row(p), lane_bits(p->l, rows.shift, rows.bits));
    ir_inst *left = ir_with(b, IR_MUL, lane_bits(p->l, columns.shift, columns.bits), run);
    for (int i = 0; i < element_count(p); i += width) {
        ir_inst *at[] = { ir_with(b, IR_ADD, top, i / across << rows.bits),
                          ir_with(b, IR_ADD, left, (i % across / run * run << columns.bits) + i % run) };
        if (storing)
            store_tile(p->l, room_of(p), at, width, ir_bool(b, true), values + i);
        else
            load_tile(p->l, room_of(p), at, width, ir_bool(b, true), values + i);
    }
    wait_for_subgroup(p);
}

static void read_elements(const product *p, ir_inst *matrix, ir_inst **values)
{
    const int bytes = shared_bytes_of(room_of(p));
    ir_inst *words[MOST_ELEMENTS];
    for (int i = 0; i < element_count(p) * bytes / 4; i++) {
        ir_inst model = on_fragment(p, IR_MATRIX_WORD, IR_I32, i);
        words[i] = ir_build(p->b, &model, 1, &matrix);
    }
    unpack_words(p->b, room_of(p)->element, bytes, words, element_count(p), values);
}

ir_inst *probe_fragments(lane_builder *l, const ir_inst *old)
{
    const product *p = &(product){ l, &l->b, old, old->unit };
    ir_builder *b = p->b;
    const int count = element_count(p), shift = 8 * shared_bytes_of(room_of(p)) - 16;
    ir_inst *first = ir_with(b, IR_MUL, ir_with(b, IR_UREM, l->lane, p->unit->subgroup), count);
    ir_inst *sent[MOST_ELEMENTS], *values[MOST_ELEMENTS], *same = ir_bool(b, true);
    for (int i = 0; i < count; i++) {
        sent[i] = ir_with(b, IR_ADD, first, (FIRST_PROBE << shift) + i);
        values[i] = from_words(b, ir_type_of(room_of(p)->element), &sent[i]);
    }
    move_elements(p, values, true);
    read_elements(p, move_fragment(p, NULL), values);
    for (int i = 0; i < count; i++) {
        ir_inst *word;
        to_words(b, values[i], &word);
        same = ir_binary(b, IR_AND, same, ir_binary(b, IR_EQ, word, sent[i]));
    }
    ir_inst model = on_fragment(p, IR_MATRIX_VOTE, IR_BOOL, count);
    return ir_build(b, &model, 1, &same);
}

static int64_t register_of(const product *p, int64_t fragment, int element)
{
    const int64_t columns = p->unit->n >> p->unit->columns.bits, across = p->column_registers / columns;
    const int64_t line = fragment / across * (p->unit->m >> p->unit->rows.bits) + element / columns;
    return line * p->column_registers + fragment % across * columns + element % columns;
}

static void take(const product *p, ir_var *fragments, int64_t number, bool directly)
{
    ir_inst *matrix = get_fragment(p, fragments, number), *values[MOST_ELEMENTS];
    if (directly) {
        read_elements(p, matrix, values);
    } else {
        move_fragment(p, matrix);
        move_elements(p, values, false);
    }
    for (int i = 0; i < element_count(p); i++)
        set_register(p->b, p->sums, register_of(p, number, i), values[i]);
}

static void put(const product *p, ir_var *registers, int64_t number, bool directly)
{
    ir_inst *values[MOST_ELEMENTS], *words[MOST_ELEMENTS], *matrix;
    for (int i = 0; i < element_count(p); i++)
        values[i] = get_register(p->b, registers, register_of(p, number, i));
    if (directly) {
        ir_inst model = on_fragment(p, IR_MATRIX_JOIN, IR_I32, 0);
        matrix =
            ir_build(p->b, &model,
                     pack_words(p->b, shared_bytes_of(room_of(p)), values, element_count(p), words), words);
    } else {
        move_elements(p, values, true);
        matrix = move_fragment(p, NULL);
    }
    set_fragment(p, p->sums, number, matrix);
}

void convert_fragments(const product *p, ir_var *source, ir_inst *probe)
{
    const ir_var *fragments = source->fragments ? source : p->sums;
    ir_begin(p->b, IR_IF, probe);
    for (int directly = 1; directly >= 0; directly--) {
        for (int64_t number = 0; number < fragments->extents[0]; number++)
            (source->fragments ? take : put)(p, source, number, directly);
        ir_second_block(p->b);
    }
    ir_end(p->b);
}
