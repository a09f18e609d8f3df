/* Shapes. The first input that mentions an extent binds it, and the later ones must agree. An output is
   shaped as soon as its extents are known: before the prepare function if the inputs bind them all, else by
   or after it. */
#include "tiling/dtype.h"
#include "tiling/planner.h"

#include <inttypes.h>

enum { UNSET_EXTENT = -1 };

static const char *shape_text(planner *p, int rank, const int64_t *shape)
{
    const char *text = "";
    for (int d = 0; d < rank; d++)
        text = kiln_planner_list(p, text, kiln_planner_text(p, "%" PRId64, shape[d]));
    return kiln_planner_text(p, "[%s]", text);
}

static bool same_shape(int rank, const int64_t *shape, int other_rank, const int64_t *other)
{
    return rank == other_rank && (!rank || !memcmp(shape, other, (size_t)rank * sizeof *shape));
}

/* Replaces the dense strides by the caller's. A stride that never separates two elements does not count. */
static bool take_strides(planner *p, const kiln_arg *arg, bool any_strides, int64_t *strides,
                         scheduled_tensor *tensor)
{
    int64_t last = 0, step, bytes;
    for (int d = 0; d < arg->rank; d++) {
        if (arg->shape[d] > 1 && arg->strides[d] != strides[d]) {
            if (!any_strides)
                return planner_refuse(
                    p, "%s must be dense and row-major, but its axis %d has stride %" PRId64 ", not %" PRId64,
                    arg->name, d, arg->strides[d], strides[d]);
            if (arg->strides[d] < 0)
                return planner_refuse(p, "axis %d of %s has the negative stride %" PRId64, d, arg->name,
                                      arg->strides[d]);
            strides[d] = arg->strides[d];
            tensor->dense = false;
        }
        if (__builtin_mul_overflow(arg->shape[d] - 1, strides[d], &step) ||
            __builtin_add_overflow(last, step, &last) || __builtin_add_overflow(last, 1, &tensor->span) ||
            __builtin_mul_overflow(tensor->span, kiln_dtype_bytes(arg->dtype), &bytes))
            return planner_refuse(p, "the strides of %s span 2^63 bytes or more", arg->name);
    }
    return true;
}

bool kiln_describe_tensor(planner *p, const kiln_arg *arg, bool any_strides, scheduled_tensor *tensor)
{
    if (arg->rank < 0 || arg->rank > KILN_MAX_RANK)
        return planner_refuse(p, "%s has %d axes, but a tensor has 0 to %d", arg->name, arg->rank,
                              KILN_MAX_RANK);
    if (arg->rank && !arg->shape)
        return planner_refuse(p, "the shape of %s is NULL", arg->name);
    if (arg->alignment & (arg->alignment - 1))
        return planner_refuse(p, "the alignment of %s is %" PRIu64 ", which is no power of two", arg->name,
                              arg->alignment);
    int64_t *shape = kiln_planner_alloc(p, 2 * (size_t)arg->rank, sizeof *shape);
    if (!shape)
        return false;

    /* An extent of 0 counts as 1 here, so that host code may multiply any of a tensor's extents. */
    uint64_t element = kiln_dtype_bytes(arg->dtype),
             promised = arg->alignment ? arg->alignment : SCHEDULE_ALIGNMENT;
    int64_t *strides = shape + arg->rank, product = 1, bytes;
    bool empty = false;
    for (int d = arg->rank - 1; d >= 0; d--) {
        shape[d] = arg->shape[d];
        strides[d] = product;
        empty |= shape[d] == 0;
        if (shape[d] < 0)
            return planner_refuse(p, "axis %d of %s has the negative extent %" PRId64, d, arg->name,
                                  shape[d]);
        if (__builtin_mul_overflow(product, shape[d] ? shape[d] : 1, &product) ||
            __builtin_mul_overflow(product, element, &bytes))
            return planner_refuse(p, "%s is too large: the shape %s comes to 2^63 bytes or more", arg->name,
                                  shape_text(p, arg->rank, arg->shape));
    }
    *tensor = (scheduled_tensor){
        .described = { sizeof(kiln_tensor), arg->dtype, .rank = arg->rank, .shape = shape },
        .strides = strides,
        .count = empty ? 0 : product,
        .span = empty ? 0 : product,
        .alignment = promised > element ? promised : element,
        .dense = true,
        .may_replace = NO_INDEX,
        .data_dim = NO_INDEX,
    };
    if (arg->strides && !empty && !take_strides(p, arg, any_strides, strides, tensor))
        return false;
    tensor->described.bytes = (uint64_t)tensor->span * element;
    return true;
}

kiln_operand kiln_operand_of(const scheduled_tensor *tensor)
{
    const kiln_tensor *is = &tensor->described;
    return (kiln_operand){ is->dtype, is->rank, tensor->count, is->shape, tensor->strides };
}

static void set_extent(planner *p, int dim, int64_t value, const char *bound_by)
{
    p->members[dim].bound = true;
    p->members[dim].bound_by = bound_by;
    p->members[dim].value = value;
    planner_set_field(p, &p->prototype->members[dim], &value, sizeof value);
}

static void set_group(planner *p, int dim, int rank, const int64_t *shape, const char *bound_by)
{
    int64_t product = 1;
    for (int d = 0; d < rank; d++)
        product *= shape[d];
    p->members[dim].rank = rank;
    p->members[dim].shape = shape;
    set_extent(p, dim, product, bound_by);
}

/* NULL if a MEMBER_DIM may have the value, else the rule. */
static const char *broken_limit(planner *p, const manifest_member *dim, int64_t value)
{
    if (value >= dim->low && value <= dim->high)
        return NULL;
    return dim->high == INT64_MAX ? kiln_planner_text(p, "%s must be at least %" PRId64, dim->name, dim->low)
                                  : kiln_planner_text(p, "%s must be from %" PRId64 " to %" PRId64, dim->name,
                                                      dim->low, dim->high);
}

/* Binds one axis of the prototype to `rank` axes of the argument. Returns NULL, or the rule that they break.
 */
static const char *bind_axis(planner *p, const char *tensor, prototype_axis axis, int rank,
                             const int64_t *shape)
{
    if (axis.dim == NO_INDEX)
        return *shape == axis.extent ? NULL : "";
    const manifest_member *dim = p->prototype->members[axis.dim].declared;
    const member_state *state = &p->members[axis.dim];
    if (dim->kind == MEMBER_DIMS) {
        if (!state->bound)
            set_group(p, axis.dim, rank, shape, tensor);
        return same_shape(rank, shape, state->rank, state->shape)
                   ? NULL
                   : kiln_planner_text(p, "%s... is %s in %s", dim->name,
                                       shape_text(p, state->rank, state->shape), state->bound_by);
    }
    if (!state->bound)
        set_extent(p, axis.dim, *shape, tensor);
    return *shape == state->value
               ? broken_limit(p, dim, *shape)
               : kiln_planner_text(p, "%s is %" PRId64 " in %s", dim->name, state->value, state->bound_by);
}

bool kiln_bind_extents(planner *p, int index, int rank, const int64_t *shape)
{
    const prototype_member *member = &p->prototype->members[index];
    int group_rank = rank - member->axis_count + 1;
    const char *rule = (member->group_axis == NO_INDEX ? group_rank != 1 : group_rank < 0) ? "" : NULL;
    for (int i = 0, d = 0; !rule && i < member->axis_count; i++) {
        int taken = i == member->group_axis ? group_rank : 1;
        rule = bind_axis(p, member->declared->name, member->axes[i], taken, shape + d);
        d += taken;
    }
    if (!rule)
        return true;
    return planner_refuse(p, "%s has the shape %s, but must be %s%s%s", member->declared->name,
                          shape_text(p, rank, shape), kiln_planner_made(p, kiln_axes_text(member, p->arena)),
                          *rule ? ", where " : "", rule);
}

static scheduled_tensor *tensor_of(planner *p, int index)
{
    return &p->schedule->tensors.at[p->prototype->members[index].tensor];
}

static bool bind_tensor(planner *p, int index, const kiln_arg *arg)
{
    const prototype_member *member = &p->prototype->members[index];
    scheduled_tensor *tensor = tensor_of(p, index);
    *tensor = (scheduled_tensor){ .described.size = sizeof(kiln_tensor),
                                  .may_replace = NO_INDEX,
                                  .data_dim = NO_INDEX };
    if (arg && !kiln_describe_tensor(p, arg, member->declared->flags & MEMBER_STRIDED, tensor))
        return false;
    tensor->described.name = member->declared->name;
    tensor->described.output = member->declared->kind == MEMBER_OUT;
    kiln_operand operand = kiln_operand_of(tensor);
    planner_set_field(p, member, &operand, sizeof operand);
    return true;
}

static bool output_is_wanted(const planner *p, int index)
{
    const manifest_member *member = p->prototype->members[index].declared;
    return member->kind == MEMBER_OUT && (p->members[index].arg || !kiln_member_is_optional(member));
}

static bool shape_output(planner *p, int index, int rank, const int64_t *shape)
{
    const prototype_member *member = &p->prototype->members[index];
    kiln_arg arg = kiln_arg_tensor(member->declared->name, kiln_member_dtype(p, index), rank, shape);
    arg.alignment = p->members[index].arg ? p->members[index].arg->alignment : 0;
    if (!bind_tensor(p, index, &arg))
        return false;
    int outermost = member->axis_count && rank ? member->axes[0].dim : NO_INDEX;
    if (outermost != NO_INDEX && p->prototype->members[outermost].declared->kind == MEMBER_DATA_DIM)
        tensor_of(p, index)->data_dim = outermost;
    if (member->other != NO_INDEX)
        tensor_of(p, index)->may_replace = p->prototype->members[member->other].tensor;
    return true;
}

/* A shape from the prepare function also binds the output's group, for the other outputs that share it. */
bool kiln_set_output_shape(planner *p, int index, int rank, const int64_t *shape)
{
    const prototype_member *member = &p->prototype->members[index];
    if (output_is_wanted(p, index) && !shape_output(p, index, rank, shape))
        return false;
    const int64_t *kept = tensor_of(p, index)->described.shape;
    int axis = member->group_axis, group_rank = rank - member->axis_count + 1;
    if (kept && axis != NO_INDEX && group_rank >= 0 && !p->members[member->axes[axis].dim].bound)
        set_group(p, member->axes[axis].dim, group_rank, kept + axis, member->declared->name);
    return true;
}

/* Binds an extent that no input does, if it can. Until the prepare function has run, the field of one that it
   must set holds UNSET_EXTENT. */
static bool derive_extent(planner *p, int index, bool prepared)
{
    const prototype_member *dim = &p->prototype->members[index];
    int64_t value = UNSET_EXTENT;
    if (p->members[index].bound)
        return true;
    if (dim->declared->kind == MEMBER_DATA_DIM) {
        if (!derive_extent(p, dim->other, prepared))
            return false;
        value = p->members[dim->other].value;
    } else if (!prepared) {
        planner_set_field(p, dim, &value, sizeof value);
        return false;
    } else {
        memcpy(&value, p->fields + dim->declared->offset, sizeof value);
        if (dim->declared->kind == MEMBER_DIMS || value == UNSET_EXTENT)
            return planner_blame(p, "neither an input nor the prepare function sets %s", dim->declared->name);
        const char *rule = broken_limit(p, dim->declared, value);
        if (rule)
            return planner_refuse(p, "%s comes to %" PRId64 ", but %s", dim->declared->name, value, rule);
    }
    set_extent(p, index, value, NULL);
    return true;
}

/* Shapes an output from its axes, if it has no shape yet and they are all known. */
static void derive_output(planner *p, int index, bool prepared)
{
    const prototype_member *member = &p->prototype->members[index];
    int64_t shape[2 * KILN_MAX_RANK];
    int rank = 0;
    bool known = true;
    if (tensor_of(p, index)->described.shape)
        return;
    for (int i = 0; i < member->axis_count; i++) {
        int dim = member->axes[i].dim;
        if (dim == NO_INDEX)
            shape[rank++] = member->axes[i].extent;
        else if (!derive_extent(p, dim, prepared))
            known = false;
        else if (i != member->group_axis)
            shape[rank++] = p->members[dim].value;
        else
            for (int d = 0; d < p->members[dim].rank; d++)
                shape[rank++] = p->members[dim].shape[d];
    }
    if (known) {
        shape_output(p, index, rank, shape);
    } else { /* the prepare function can tell from the type that the output is wanted */
        kiln_operand operand = { .dtype = kiln_member_dtype(p, index) };
        planner_set_field(p, member, &operand, sizeof operand);
    }
}

static bool derive_all(planner *p, bool prepared)
{
    for (int i = 0; !p->status && i < p->prototype->member_count; i++) {
        if (p->prototype->members[i].declared->kind == MEMBER_DATA_DIM)
            derive_extent(p, i, prepared);
        else if (output_is_wanted(p, i))
            derive_output(p, i, prepared);
    }
    return !p->status;
}

bool kiln_bind_tensors(planner *p)
{
    for (int i = 0; !p->status && i < p->prototype->member_count; i++) {
        uint32_t kind = p->prototype->members[i].declared->kind;
        const kiln_arg *arg = p->members[i].arg;
        if (kind == MEMBER_HOST && arg)
            kiln_bind_host_input(p, i);
        else if (kind == MEMBER_OUT)
            bind_tensor(p, i, NULL);
        else if (kind == MEMBER_IN && bind_tensor(p, i, arg) && arg)
            kiln_bind_extents(p, i, arg->rank, tensor_of(p, i)->described.shape);
    }
    return derive_all(p, false);
}

/* What the caller says of an output must be what the plan worked out. */
static bool check_output(planner *p, const kiln_arg *arg, const kiln_tensor *planned)
{
    scheduled_tensor said;
    if (!arg->dtype)
        return (!arg->shape && !arg->strides) ||
               planner_refuse(p, "%s has a shape or strides, so it needs a dtype too", arg->name);
    if (!kiln_describe_tensor(p, arg, false, &said))
        return false;
    if (arg->dtype == planned->dtype && same_shape(arg->rank, arg->shape, planned->rank, planned->shape))
        return true;
    return planner_refuse(p, "%s is given as %s%s, but comes out as %s%s", arg->name,
                          kiln_dtype_name(arg->dtype), shape_text(p, arg->rank, arg->shape),
                          kiln_dtype_name(planned->dtype), shape_text(p, planned->rank, planned->shape));
}

bool kiln_settle_outputs(planner *p)
{
    derive_all(p, true);
    for (int i = 0; !p->status && i < p->prototype->member_count; i++)
        if (output_is_wanted(p, i) && p->members[i].arg)
            check_output(p, p->members[i].arg, &tensor_of(p, i)->described);
    return !p->status;
}
