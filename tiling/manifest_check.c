/* Checks a decoded manifest, so that the rest of the runtime may follow any index, name or offset in it. */
#include "tiling/dtype.h"
#include "tiling/manifest_format.h"
#include "tiling/schedule.h"

enum { MAX_MEMBERS = 256, MAX_STRUCT_BYTES = 1 << 20, MAX_SLOTS = 256, MAX_SLOT_POINTERS = 256 };

/* Returns what is wrong as soon as an item of the list has something wrong. */
#define CHECK_EACH(list, check, ...) \
    for (uint32_t i_ = 0; i_ < (list).count; i_++) { \
        const char *problem_ = check(__VA_ARGS__, &(list).at[i_]); \
        if (problem_) \
            return problem_; \
    }

static size_t field_bytes(uint32_t kind)
{
    switch (kind) {
    case MEMBER_IN:
    case MEMBER_OUT: return sizeof(kiln_operand);
    case MEMBER_INTS: return sizeof(kiln_ints);
    case MEMBER_HOST:
    case MEMBER_STRING: return sizeof(void *);
    case MEMBER_CHOICE:
    case MEMBER_TYPE: return sizeof(int32_t);
    case MEMBER_FURTHER:
    case MEMBER_DATA_ERROR: return 0;
    default: return sizeof(int64_t);
    }
}

/* 0 if there is no such member. */
static uint32_t kind_named(const manifest_operator *op, const char *name)
{
    int index = kiln_member_named(op, name);
    return index == NO_INDEX ? 0 : op->members.at[index].kind;
}

static const char *check_axes(const manifest_operator *op, const manifest_member *tensor)
{
    uint32_t groups = 0;
    for (uint32_t i = 0; i < tensor->words.count; i++) {
        uint32_t kind = kind_named(op, tensor->words.at[i]);
        groups += kind == MEMBER_DIMS;
        if (kind == MEMBER_DATA_DIM && (i || tensor->kind != MEMBER_OUT))
            return "a data-dependent extent is not an output's outermost";
        if (kind ? kind > MEMBER_DATA_DIM : kiln_fixed_extent(tensor->words.at[i]) < 0)
            return "an axis is no extent";
    }
    return groups > 1 || tensor->words.count - groups > KILN_MAX_RANK ? "a tensor has too many axes" : NULL;
}

static bool overlaps_an_earlier(const manifest_operator *op, const manifest_member *member)
{
    size_t bytes = field_bytes(member->kind);
    for (const manifest_member *other = op->members.at; bytes && other < member; other++)
        if (field_bytes(other->kind) && other->offset < member->offset + bytes &&
            member->offset < other->offset + field_bytes(other->kind))
            return true;
    return false;
}

static const char *check_member(const manifest_operator *op, const manifest_member *member)
{
    if (member->kind < MEMBER_DIM || member->kind > MEMBER_DATA_ERROR)
        return "a member is of no known kind";
    if ((uint64_t)member->offset + field_bytes(member->kind) > op->struct_bytes)
        return "a member lies outside its struct";
    if (overlaps_an_earlier(op, member))
        return "two members overlap";
    if (&op->members.at[kiln_member_named(op, member->name)] != member)
        return "two members share a name";
    if ((member->type_param || member->kind == MEMBER_TYPE) &&
        kiln_word_index(op->type_params, member->type_param) == NO_INDEX)
        return "a member has an unknown type parameter";
    if (member->status_entry >= KILN_STATUS_ENTRIES)
        return "a member lies outside the status";

    uint32_t other = kind_named(op, member->other);
    switch (member->kind) {
    case MEMBER_DATA_DIM:
        return other == MEMBER_DIM || other == MEMBER_DIMS ? NULL : "a data-dependent extent has no bound";
    case MEMBER_DATA_ERROR: return member->text ? NULL : "a data error has no message";
    case MEMBER_CHOICE: return member->words.count ? NULL : "a choice has no words";
    case MEMBER_OUT:
        return member->other && other != MEMBER_IN ? "an output replaces no input" : check_axes(op, member);
    case MEMBER_IN:
    case MEMBER_HOST: return check_axes(op, member);
    default: return NULL;
    }
}

static const char *check_slot(const manifest_operator *op, const manifest_slot *slot)
{
    uint32_t named = kind_named(op, slot->name);
    if (slot->kind < SLOT_TENSOR || slot->kind > SLOT_STATUS_TO_CLEAR)
        return "a kernel's parameter is of no known kind";
    if (slot->kind == SLOT_FURTHER ? slot->pointers > MAX_SLOT_POINTERS : slot->pointers != 1)
        return "a kernel's parameter has a wrong number of pointers";
    if (slot->kind == SLOT_TENSOR && named != MEMBER_IN && named != MEMBER_OUT)
        return "a kernel takes an unknown tensor";
    if (slot->kind == SLOT_SCRATCH && !slot->name)
        return "a kernel takes a scratch without a name";
    if (slot->texel_bytes && slot->texel_bytes != 4 && slot->texel_bytes != 8 && slot->texel_bytes != 16)
        return "a texel has no known size";
    if (slot->texel_bytes && (slot->kind != SLOT_TENSOR || named != MEMBER_IN))
        return "a kernel reads texels of something other than an input";
    return slot->alignment & (slot->alignment - 1) ? "an alignment is no power of two" : NULL;
}

static const char *check_fact(const manifest_signature *signature, const manifest_fact *fact)
{
    if (!fact->bytes || fact->bytes > 8 || (uint64_t)fact->offset + fact->bytes > signature->tiling_bytes)
        return "a fact lies outside the tiling data";
    bool power_of_two = fact->value && !(fact->value & (fact->value - 1));
    return fact->kind == FACT_EQUALS || (fact->kind == FACT_MULTIPLE_OF && power_of_two)
               ? NULL
               : "a fact has no meaning";
}

static const char *check_view(const manifest_signature *signature, const manifest_build *build,
                              const manifest_view *view)
{
    bool fits = view->slot < build->slots.count && build->slots.at[view->slot].kind == SLOT_TENSOR &&
                view->rank >= 2 && view->rank <= MANIFEST_VIEW_RANK &&
                (view->element_bytes == 1 || view->element_bytes == 2) &&
                (view->row_bytes == 32 || view->row_bytes == 64 || view->row_bytes == 128);
    for (uint32_t i = 0; i < view->terms.count; i++) {
        const manifest_term *term = &view->terms.at[i];
        fits &= term->number < 2 * view->rank && (term->bytes == 0 || term->bytes == 4 || term->bytes == 8) &&
                (uint64_t)term->offset + term->bytes <= signature->tiling_bytes;
    }
    return fits ? NULL : "a view has no meaning";
}

static const char *check_build(const manifest_operator *op, const manifest_signature *signature,
                               const manifest_build *build)
{
    if (build->tiling_inline_bytes > kiln_padded_tiling_bytes(signature))
        return "a build takes more tiling data than there is";
    if (build->code.count && (!build->entry || !build->lanes))
        return "a binary has no entry point or no lanes";
    if (build->slots.count > MAX_SLOTS || build->views.count > MANIFEST_MOST_VIEWS)
        return "a kernel has too many parameters";
    CHECK_EACH(build->slots, check_slot, op)
    CHECK_EACH(build->facts, check_fact, signature)
    CHECK_EACH(build->views, check_view, signature, build)
    return NULL;
}

static const char *check_knob_set(const manifest_signature *signature, const manifest_knob_set *set)
{
    for (uint32_t i = 0; i < set->kernels.count; i++)
        if (set->kernels.at[i] >= signature->kernels.count)
            return "a variant launches an unknown kernel";
    return NULL;
}

static const char *check_types(const manifest_operator *op, const manifest_signature *signature)
{
    if (signature->bindings.count != op->type_params.count ||
        signature->member_types.count != op->members.count)
        return "a signature has a wrong number of types";
    for (uint32_t i = 0; i < signature->bindings.count; i++)
        if (!kiln_dtype_bytes(signature->bindings.at[i]))
            return "a type parameter has no known type";
    for (uint32_t i = 0; i < op->members.count; i++)
        if (kiln_member_is_tensor(&op->members.at[i]) && !kiln_dtype_bytes(signature->member_types.at[i]))
            return "a tensor has no known type";
    return NULL;
}

static const char *check_signature(const manifest_operator *op, const manifest_signature *signature)
{
    if (signature->tiling_bytes > MAX_STRUCT_BYTES)
        return "the tiling data is too large";
    for (uint32_t i = 0; i < signature->variants.count; i++) {
        if (!signature->variants.at[i].knob_sets.count)
            return "a variant has no knob set";
        CHECK_EACH(signature->variants.at[i].knob_sets, check_knob_set, signature)
    }
    for (uint32_t i = 0; i < signature->kernels.count; i++)
        CHECK_EACH(signature->kernels.at[i].builds, check_build, op, signature)
    return signature->variants.count ? check_types(op, signature) : "a signature has no variant";
}

static const char *check_operator(const manifest_operator *op)
{
    if (op->members.count > MAX_MEMBERS || op->struct_bytes > MAX_STRUCT_BYTES)
        return "a prototype is too large";
    CHECK_EACH(op->members, check_member, op)
    CHECK_EACH(op->signatures, check_signature, op)
    return op->signatures.count ? NULL : "an operator has no signature";
}

const char *kiln_manifest_check(const kiln_manifest *manifest)
{
    const char *problem = NULL;
    for (uint32_t i = 0; !problem && i < manifest->operators.count; i++)
        problem = check_operator(&manifest->operators.at[i]);
    return problem;
}
