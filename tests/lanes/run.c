/* Runs the steps of a block. A branch or a loop narrows the mask, and lanes that leave wait at its end. */
#include "tests/lanes/machine.h"

#include "runtime/error.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { CACHE_LINE = 64 };

static const char *const op_names[] = {
#define OP(id, name, operands, blocks, traits) name,
#include "codegen/ir/ops.def"
#undef OP
};

static void run_steps(machine *m, const lane_step *step, uint32_t end);

void machine_fault(machine *m, const lane_step *step, const char *format, ...)
{
    char what[sizeof m->error->message];
    va_list values;
    va_start(values, format);
    vsnprintf(what, sizeof what, format, values);
    va_end(values);
    if (m->error)
        kiln_set_message(m->error, "%s:%u:%u: %s (in block %u, %u, %u of %s)", text_at(m, step->file),
                         step->line, step->column, what, m->block[0], m->block[1], m->block[2],
                         text_at(m, m->program->name));
    longjmp(m->on_fault, 1);
}

/* Leaves on the lanes for which the bool is `wanted`, and returns how many. `room` may hold the old mask. */
VECTORISED static int narrow_mask(machine *m, lane_value condition, uint32_t wanted, uint32_t *room)
{
    const uint32_t *values = condition.at;
    if (!condition.spread)
        return m->mask.count = values[0] == wanted ? m->mask.count : 0;
    lane_mask old = m->mask, narrowed = { room };
    for (int first = old.begin; first < old.end; first += CHUNK) {
        uint32_t chunk[CHUNK], count = 0;
        for (int i = 0; i < CHUNK; i++)
            count += chunk[i] = old.on[first + i] & (values[first + i] == wanted);
        memcpy(room + first, chunk, sizeof chunk);
        narrowed.begin = narrowed.count ? narrowed.begin : first;
        narrowed.end = count ? first + CHUNK : narrowed.end;
        narrowed.count += (int)count;
    }
    m->mask = narrowed;
    return narrowed.count;
}

static void run_roles(machine *m, const lane_step *step)
{
    begin_producer(m);
    run_steps(m, step + 1, step->ends[0]);
    m->producing = false;
    run_steps(m, m->steps + step->ends[0], step->ends[1]);
    end_producer(m);
}

static uint32_t grid_number(const machine *m, int64_t which)
{
    return which == IR_GRID_OWN        ? m->block[0]
           : which == IR_GRID_RESIDENT ? m->resident_blocks
                                       : m->args->first_block[which];
}

static void run_if(machine *m, const lane_step *step)
{
    if (step[-1].op == IR_IS_PRODUCER)
        return run_roles(m, step);
    uint32_t then_room[m->padded_lanes], else_room[m->padded_lanes];
    lane_mask outer = m->mask;
    narrow_mask(m, operand_of(m, step, 0), false, else_room); /* now, as the condition's row is used again */
    lane_mask otherwise = m->mask;
    m->mask = outer;
    if (narrow_mask(m, operand_of(m, step, 0), true, then_room))
        run_steps(m, step + 1, step->ends[0]);
    m->mask = otherwise;
    if (otherwise.count)
        run_steps(m, m->steps + step->ends[0], step->ends[1]);
    m->mask = outer;
}

static void run_for(machine *m, const lane_step *step)
{
    uint32_t room[m->padded_lanes], goes_on[m->padded_lanes];
    lane_mask outer = m->mask;
    lane_value count = operand_of(m, step, 0), test = { goes_on, count.spread, IR_BOOL };
    uint64_t all_bits = step->type == IR_I64 ? UINT64_MAX : UINT32_MAX;
    for (uint64_t turn = 0;; turn++) {
        for (int lane = m->mask.begin & count.spread; lane < (count.spread ? m->mask.end : 1); lane++)
            goes_on[lane] = turn < ((uint64_t)lane_of(count, lane) & all_bits);
        if (!narrow_mask(m, test, true, room))
            break;
        set_uniform(m, step->result, step->type, turn);
        run_steps(m, step + 1, step->ends[0]);
    }
    m->mask = outer;
}

static void run_while(machine *m, const lane_step *step)
{
    uint32_t room[m->padded_lanes];
    lane_mask outer = m->mask;
    const lane_step *test = m->steps + step->ends[0] - 1;
    for (;;) {
        run_steps(m, step + 1, step->ends[0] - 1);
        if (!narrow_mask(m, operand_of(m, test, 0), true, room))
            break;
        run_steps(m, test + 1, step->ends[1]);
    }
    m->mask = outer;
}

static void require_whole_groups(machine *m, const lane_step *step, int size)
{
    if (m->mask.count == m->lanes)
        return;
    each_active_lane(lane,
                     m) for (int other = lane / size * size; other < m->lanes && other / size == lane / size;
                             other++) if (other < m->mask.begin || other >= m->mask.end || !m->mask.on[other])
        machine_fault(m, step, "lane %d reaches a %s that lane %d does not", lane, op_names[step->op], other);
}

void require_whole_subgroups(machine *m, const lane_step *step)
{
    require_whole_groups(m, step, m->subgroup_size);
}

static void run_barrier(machine *m, const lane_step *step)
{
    require_whole_groups(m, step, m->lanes);
    forget_accesses(&m->shared_log);
    for (uint32_t at = 0; step->imm & IR_FOR_UNITS && at < m->program->shared_bytes; at++)
        m->shared_written[at] = !!m->shared_written[at];
    if (step->imm & IR_ALSO_GLOBAL)
        forget_accesses(&m->global_log);
}

static void run_shuffle(machine *m, const lane_step *step)
{
    require_whole_subgroups(m, step);
    if (step->imm >= m->subgroup_size)
        machine_fault(m, step, "a shuffle by %d leaves a subgroup of %d", (int)step->imm, m->subgroup_size);
    lane_value value = operand_of(m, step, 0);
    const uint32_t *words = value.at;
    uint32_t *result = varying_row(m, step->result);
    int distance = (int)step->imm, subgroup_bits = -m->subgroup_size;
    bool up = step->op == IR_SHUFFLE_UP;
    for (int lane = m->mask.begin, end = m->mask.end, lanes = m->lanes; lane < end; lane++) {
        int from = up ? lane - distance : lane ^ distance;
        result[lane] = (from ^ lane) & subgroup_bits || from >= lanes ? RUBBISH : words[from & value.spread];
    }
}

static void run_lane_id(machine *m, const lane_step *step)
{
    uint32_t *result = varying_row(m, step->result);
    for (int lane = m->mask.begin, end = m->mask.end; lane < end; lane++)
        result[lane] = (uint32_t)lane;
}

static void run_present(machine *m, const lane_step *step)
{
    const lane_slot *slot = slot_of(m, step);
    lane_value number = operand_of(m, step, 0);
    uint32_t *result = row_at(m, step->result);
    m->uniform[step->result] = !number.spread;
    for (int lane = m->mask.begin & number.spread; lane < (number.spread ? m->mask.end : CHUNK); lane++)
        result[lane] = m->args->present >> (slot->first_pointer +
                                            min64((uint32_t)lane_of(number, lane), slot->pointers - 1)) &
                       1;
}

static void run_steps(machine *m, const lane_step *step, uint32_t end)
{
    for (; step < m->steps + end; step++)
        switch ((ir_op)step->op) {
        case IR_CONST: set_uniform(m, step->result, step->type, (uint64_t)step->imm); break;
        case IR_BLOCK_ID: set_uniform(m, step->result, IR_I32, m->block[step->imm]); break;
        case IR_SUBGROUP_SIZE: set_uniform(m, step->result, IR_I32, (uint64_t)m->subgroup_size); break;
        case IR_LANE_ID: run_lane_id(m, step); break;
        case IR_PRESENT: run_present(m, step); break;
        case IR_TILING: run_tiling(m, step); break;
        case IR_VAR:
        case IR_GET:
        case IR_SET: run_variable(m, step); break;
        case IR_LOAD:
        case IR_STORE:
        case IR_PREFETCH:
        case IR_ATOMIC: run_access(m, step); break;
        case IR_EXTRACT:
            copy_rows(m, step->result,
                      value_at(m, m->operands[step->first_operand].row + (uint32_t)step->imm, step->type));
            break;
        case IR_SHUFFLE_XOR:
        case IR_SHUFFLE_UP: run_shuffle(m, step); break;
        case IR_MATRIX_MULTIPLY:
            (step->unit == UNIT_WARP || step->unit == UNIT_WARP_GROUP ? run_nvidia_multiply
                                                                      : run_amd_multiply)(m, step);
            break;
        case IR_MATRIX_LOAD: run_matrix_load(m, step); break;
        case IR_MATRIX_SYNC: run_matrix_sync(m, step); break;
        case IR_UNIFORM: copy_rows(m, step->result, operand_of(m, step, 0)); break;
        case IR_SHARED_ADDRESS:
        case IR_IS_PRODUCER: set_uniform(m, step->result, step->type, 0); break;
        case IR_GRID: set_uniform(m, step->result, IR_I32, grid_number(m, step->imm)); break;
        case IR_PHASE_INIT:
        case IR_PHASE_ARRIVE:
        case IR_PHASE_EXPECT:
        case IR_PHASE_WAIT:
        case IR_BULK_COPY: run_phase(m, step); break;
        case IR_BATON: break; /* here the warp groups keep step */
        case IR_COPY_COMMIT:
        case IR_COPY_WAIT: break; /* here a copy ends at once */
        case IR_BARRIER: run_barrier(m, step); break;
        case IR_IF:
        case IR_FOR:
        case IR_WHILE:
            (step->op == IR_IF ? run_if : step->op == IR_FOR ? run_for : run_while)(m, step);
            step = m->steps + step->ends[1] - 1;
            break;
        default:
            if (!run_arithmetic(m, step))
                machine_fault(m, step, "the interpreter does not know '%s'", op_names[step->op]);
        }
}

static void prepare(machine *m)
{
    const lane_program *program = m->program;
    m->steps = LANE_LIST(const lane_step, program, steps);
    m->operands = LANE_LIST(const lane_operand, program, operands);
    m->lanes = (int)program->lanes;
    m->padded_lanes = (int)ceil_div(m->lanes, CHUNK) * CHUNK;
    m->row_words = (size_t)m->padded_lanes + CHUNK; /* rows a power of two apart would share cache sets */
    size_t row_bytes = program->row_count * m->row_words * sizeof *m->rows;
    size_t busy_bytes = program->shared_bytes / PIECE_BYTES * sizeof *m->busy_until;
    size_t bytes = row_bytes + busy_bytes + 2 * (size_t)program->shared_bytes + program->row_count;
    if (bytes > m->memory_bytes) {
        free(m->memory);
        if (posix_memalign(&m->memory, CACHE_LINE, m->memory_bytes = bytes))
            abort();
    }
    m->rows = m->memory;
    m->shared = (char *)m->memory + row_bytes;
    m->shared_written = m->shared + program->shared_bytes;
    m->busy_until = memset(m->shared_written + program->shared_bytes, 0, busy_bytes);
    m->batches_begun = m->batches_ended = 0;
    m->uniform = (bool *)m->busy_until + busy_bytes;
    m->producing = false;
}

static void run_block(machine *m)
{
    if (m->program->shared_bytes)
        memset(m->shared_written, 0, m->program->shared_bytes);
    forget_accesses(&m->shared_log);
    forget_accesses(&m->global_log);
    run_steps(m, m->steps, m->program->step_count);
}

bool machine_run(machine *m, const uint32_t blocks[3])
{
    prepare(m);
    uint32_t on[MOST_LANES];
    for (int lane = 0; lane < m->padded_lanes; lane++)
        on[lane] = lane < m->lanes;
    m->mask = (lane_mask){ on, 0, m->padded_lanes, m->lanes };
    if (setjmp(m->on_fault))
        return false;
    for (m->block[2] = 0; m->block[2] < blocks[2]; m->block[2]++)
        for (m->block[1] = 0; m->block[1] < blocks[1]; m->block[1]++)
            for (m->block[0] = 0; m->block[0] < blocks[0]; m->block[0]++)
                run_block(m);
    return true;
}

void machine_free(machine *m)
{
    free(m->memory);
    free(m->events);
    free(m->shared_log.cells);
    free(m->shared_log.records);
    free(m->global_log.cells);
    free(m->global_log.records);
}
