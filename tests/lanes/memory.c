/* Accesses to memory, in two halves: `locate` lists where the lanes go and checks that they may, and then the
   bytes are moved. */
#include "tests/lanes/machine.h"

#include <inttypes.h>
#include <string.h>

static const char *const verbs[] = { "reads", "writes", "updates" };

static lane_region region_of(machine *m, const lane_step *step, int64_t pointer)
{
    const lane_slot *slot = slot_of(m, step);
    if (slot->shared)
        return (lane_region){ m->shared + slot->shared_offset, slot->shared_bytes, &m->shared_log };
    if (pointer < 0 || pointer >= slot->pointers)
        machine_fault(m, step, "out of bounds: %s has no pointer %" PRId64, text_at(m, slot->name), pointer);
    return m->regions[slot->first_pointer + pointer];
}

VECTORISED static int list_lanes(const lane_mask *active, lane_value mask, uint16_t *restrict lanes)
{
    int count = 0;
    for (int first = active->begin; first < active->end; first += CHUNK) {
        const uint32_t *on = active->on + first, *wanted = (const uint32_t *)mask.at + (first & mask.spread);
        uint32_t bits = 0;
        for (int i = 0; i < CHUNK; i++)
            bits |= (on[i] & wanted[i]) << i;
        if (bits == (1 << CHUNK) - 1) {
            for (int i = 0; i < CHUNK; i++)
                lanes[count + i] = (uint16_t)(first + i);
            count += CHUNK;
        } else {
            for (; bits; bits &= bits - 1)
                lanes[count++] = (uint16_t)(first + __builtin_ctz(bits));
        }
    }
    return count;
}

void require_idle(machine *m, const lane_step *step, int64_t at)
{
    if (m->busy_until[at / PIECE_BYTES] > m->batches_ended)
        machine_fault(m, step, "byte %" PRId64 " of shared memory is written while a product still reads it",
                      at);
}

static void check_written(machine *m, const lane_step *step, const lane_accesses *a, int bytes,
                          access_kind kind)
{
    for (int i = 0; i < a->count; i++) {
        ptrdiff_t at = a->places[i] - m->shared;
        if (kind != ACCESS_READ)
            require_idle(m, step, at);
        if (kind == ACCESS_WRITE)
            memset(m->shared_written + at, UNSEEN_BY_UNITS, (size_t)bytes);
        for (int byte = 0; kind != ACCESS_WRITE && byte < bytes; byte++)
            if (!m->shared_written[at + byte])
                machine_fault(m, step, "unwritten shared memory: lane %d %s byte %td", a->lanes[i],
                              verbs[kind], at + byte);
    }
}

const char *read_shared_piece(machine *m, const lane_step *step, int lane, int64_t at)
{
    if (at < 0 || at % PIECE_BYTES || at + PIECE_BYTES > m->program->shared_bytes)
        machine_fault(m, step, "misaligned or out of bounds: a factor at byte %" PRId64 " of shared memory",
                      at);
    lane_accesses a;
    a.count = 1;
    a.lanes[0] = (uint16_t)lane;
    a.places[0] = m->shared + at;
    record_accesses(m, &m->shared_log, step, &a, PIECE_BYTES, ACCESS_READ);
    check_written(m, step, &a, PIECE_BYTES, ACCESS_READ);
    if (lane == ANY_LANE && memchr(m->shared_written + at, UNSEEN_BY_UNITS, PIECE_BYTES))
        machine_fault(m, step, "a missing fence: wgmma reads byte %" PRId64 ", which no barrier has shown it",
                      at);
    return a.places[0];
}

/* Gives each listed lane its place. `offset` counts units of `unit` bytes. */
static void place_lanes(machine *m, const lane_step *step, const char *name, lane_region region,
                        lane_value offset, uint64_t unit, access_kind kind, lane_accesses *a)
{
    int bytes = (int)kiln_dtype_bytes(step->element) * step->width;
    uint64_t further = (uint64_t)step->imm;
    for (int i = 0, count = a->count; i < count; i++) {
        int64_t at = (int64_t)(((uint64_t)lane_of(offset, a->lanes[i]) + further) * unit);
        if (at < 0 || at > region.bytes - bytes)
            machine_fault(
                m, step, "out of bounds: lane %d %s %d bytes at offset %" PRId64 " of %s, which has %" PRId64,
                a->lanes[i], verbs[kind], bytes, at, name, region.bytes);
        a->places[i] = region.base + at;
        if ((uintptr_t)a->places[i] & (uintptr_t)(bytes - 1))
            machine_fault(m, step, "misaligned: lane %d %s %d bytes at offset %" PRId64 " of %s", a->lanes[i],
                          verbs[kind], bytes, at, name);
    }
}

/* For a step whose operands start as IR_ARG_* says. */
static void locate(machine *m, const lane_step *step, access_kind kind, lane_accesses *a)
{
    if (!(a->count = list_lanes(&m->mask, operand_of(m, step, IR_ARG_MASK), a->lanes)))
        return;
    const lane_slot *slot = slot_of(m, step);
    lane_value pointer = operand_of(m, step, IR_ARG_POINTER);
    for (int i = 1; pointer.spread && i < a->count; i++)
        if (lane_of(pointer, a->lanes[i]) != lane_of(pointer, a->lanes[0]))
            machine_fault(m, step, "lanes %d and %d take different pointers", a->lanes[0], a->lanes[i]);
    lane_region region = region_of(m, step, lane_of(pointer, a->lanes[0]));
    int element_bytes = (int)kiln_dtype_bytes(step->element);
    place_lanes(m, step, text_at(m, slot->name), region, operand_of(m, step, IR_ARG_OFFSET),
                (uint64_t)element_bytes, kind, a);
    if (region.log)
        record_accesses(m, region.log, step, a, element_bytes * step->width, kind);
    if (slot->shared)
        check_written(m, step, a, element_bytes * step->width, kind);
}

/* The caller's tensors have no one type here. */
#define STORED(T) T __attribute__((may_alias))

#define GATHER(R, T, fix) \
    for (int i = 0, count = a->count; i < count; i++) \
    ((R *)row)[a->lanes[i]] = (R)(fix((const STORED(T) *)a->places[i])[word])

static void gather(uint32_t *row, kiln_dtype element, const lane_accesses *a, int word)
{
    switch (element) {
    case KILN_BOOL: GATHER(uint32_t, uint8_t, !!); return;
    case KILN_S8: GATHER(int32_t, int8_t, +); return;
    case KILN_I16: GATHER(int32_t, int16_t, +); return;
    default: break;
    }
    switch (kiln_dtype_bytes(element)) {
    case 1: GATHER(uint32_t, uint8_t, +); break;
    case 2: GATHER(uint32_t, uint16_t, +); break;
    case 4: GATHER(uint32_t, uint32_t, +); break;
    default: GATHER(word64, uint64_t, +);
    }
}

/* Lanes that are not listed get 0. */
static void load(machine *m, const lane_step *step, const lane_accesses *a)
{
    size_t size = sizeof(uint32_t) * rows_of(step->type);
    for (int word = 0; word < step->width; word++) {
        if (!a->count) {
            set_uniform(m, step->result + word, step->type, 0);
            continue;
        }
        uint32_t *row = varying_row(m, step->result + word);
        if (a->count < m->mask.end - m->mask.begin)
            memset((char *)row + m->mask.begin * size, 0, (m->mask.end - m->mask.begin) * size);
        gather(row, step->element, a, word);
    }
}

/* When every lane has read the same place, what is computed from the result should stay cheap. */
static void mark_uniform(machine *m, const lane_step *step, int lane)
{
    for (uint32_t row = step->result; row < step->result + step->width; row++)
        set_uniform(m, row, step->type, (uint64_t)lane_of(value_at(m, row, step->type), lane));
}

#define SCATTER(T) \
    for (int i = 0, count = a->count; i < count; i++) \
    ((STORED(T) *)a->places[i])[word] = (T)lane_of(value, a->lanes[i])

static void store(machine *m, const lane_step *step, const lane_accesses *a)
{
    for (int word = 0; word < step->width; word++) {
        lane_value value = operand_of(m, step, IR_ARG_VALUE + word);
        switch (kiln_dtype_bytes(step->element)) {
        case 1: SCATTER(uint8_t); break;
        case 2: SCATTER(uint16_t); break;
        case 4: SCATTER(uint32_t); break;
        default: SCATTER(uint64_t);
        }
    }
}

static uint32_t combined(const lane_step *step, uint32_t old, uint32_t value, uint32_t expected)
{
    bool is_less = step->element == KILN_I32 ? (int32_t)value < (int32_t)old : value < old;
    switch ((ir_combine)step->kind) {
    case IR_COMBINE_ADD: return old + value;
    case IR_COMBINE_MIN: return is_less ? value : old;
    case IR_COMBINE_MAX: return is_less ? old : value;
    case IR_COMBINE_AND: return old & value;
    case IR_COMBINE_OR: return old | value;
    case IR_COMBINE_XOR: return old ^ value;
    case IR_COMBINE_EXCHANGE: return value;
    default: return old == expected ? value : old;
    }
}

static void update(machine *m, const lane_step *step, const lane_accesses *a)
{
    lane_value value = operand_of(m, step, IR_ARG_VALUE), expected = operand_of(m, step, IR_ARG_EXPECTED);
    uint32_t *old = memset(varying_row(m, step->result), 0, m->padded_lanes * sizeof *old);
    for (int i = 0; i < a->count; i++) {
        int lane = a->lanes[i];
        STORED(uint32_t) *place = (void *)a->places[i];
        old[lane] = *place;
        *place = combined(step, *place, (uint32_t)lane_of(value, lane), (uint32_t)lane_of(expected, lane));
    }
}

void run_access(machine *m, const lane_step *step)
{
    lane_accesses a;
    if (step->op == IR_PREFETCH)
        return locate(m, step, ACCESS_READ, &a);
    access_kind kind = step->op == IR_LOAD    ? ACCESS_READ
                       : step->op == IR_STORE ? ACCESS_WRITE
                                              : ACCESS_ATOMIC;
    locate(m, step, kind, &a);
    (kind == ACCESS_READ ? load : kind == ACCESS_WRITE ? store : update)(m, step, &a);
    if (kind == ACCESS_READ && a.count == m->mask.count && !operand_of(m, step, IR_ARG_OFFSET).spread)
        mark_uniform(m, step, a.lanes[0]);
}

/* Both copies of the tiling data hold the same bytes, so the whole one serves if the launch has it. */
void run_tiling(machine *m, const lane_step *step)
{
    lane_value offset = operand_of(m, step, 0);
    lane_accesses a;
    a.lanes[0] = 0;
    a.count = offset.spread ? list_lanes(&m->mask, (lane_value){ m->mask.on, -1, IR_BOOL }, a.lanes) : 1;
    place_lanes(m, step, "the tiling data", m->regions[m->program->pointer_count], offset, 1, ACCESS_READ,
                &a);
    gather(varying_row(m, step->result), step->element, &a, 0);
    if (!offset.spread)
        mark_uniform(m, step, 0);
}
