/* Initialisers. libclang gives them as written, so designators, elided braces and the zero fill are worked
   out here, by walking the object with a stack of positions. */
#include "dsl/translator.h"

enum { MOST_DEPTH = 16 };

typedef struct {
    struct {
        const place *object;
        int64_t index;
    } levels[MOST_DEPTH];
    int depth;
} cursor;

static bool is_aggregate(const ctype *type)
{
    return type->kind == TYPE_ARRAY || type->kind == TYPE_STRUCT;
}

static const place **part_at(const cursor *at)
{
    return &at->levels[at->depth].object->parts[at->levels[at->depth].index];
}

static const ctype *type_at(translator *t, const node *where, const cursor *at)
{
    const ctype *type = at->levels[at->depth].object->type;
    int64_t index = at->levels[at->depth].index;
    if (index < 0 || index >= part_count(type))
        fail(t->u, where, "there is no room for this initialiser");
    return part_type(type, index);
}

/* Steps into the aggregate at the cursor. Its parts are copied, since a named constant may share them. */
static void descend(translator *t, const node *where, cursor *at)
{
    const ctype *type = type_at(t, where, at);
    const place *old = *part_at(at), *object = zero_of(t, type);
    if (at->depth + 1 == MOST_DEPTH || (old && old->kind != PLACE_PARTS))
        fail(t->u, where, "give this part's initialiser braces of its own");
    for (int64_t i = 0; old && i < part_count(type); i++)
        object->parts[i] = old->parts[i];
    *part_at(at) = object;
    at->depth++;
    at->levels[at->depth].object = object;
    at->levels[at->depth].index = 0;
}

static void advance(cursor *at)
{
    while (++at->levels[at->depth].index == part_count(at->levels[at->depth].object->type) && at->depth > 0)
        at->depth--;
}

static void designate(translator *t, const node *item, cursor *at)
{
    at->depth = 0;
    for (uint32_t i = 0; i + 1 < item->kids.count; i++) {
        const node *step = item->kids.at[i];
        bool names_member = step->kind == CXCursor_MemberRef;
        if (i > 0 && !names_member && item->kids.at[i - 1]->kind != CXCursor_MemberRef)
            fail(t->u, step, "Kiln cannot tell [a][b] from [a ... b] here; use nested braces");
        if (i > 0)
            descend(t, step, at);
        at->levels[at->depth].index =
            names_member ? field_index(t, step, at->levels[at->depth].object->type, name_of(t->u, step))
                         : constant_of(t, step, expression(t, step), "a designator");
    }
}

static bool is_designated(const node *item)
{
    return item->kind == CXCursor_UnexposedExpr && item->kids.count > 1 && type_of(item).kind == CXType_Void;
}

/* Whether an item that has no braces initialises all of an aggregate, not just its first scalar. */
static bool fills(const node *item, const ctype *type)
{
    return type->kind == TYPE_STRUCT && type_of(item).kind == CXType_Record &&
           clang_equalCursors(clang_getTypeDeclaration(type_of(item)), type->declaration);
}

const place *initial_value(translator *t, const node *initialiser, const ctype *type)
{
    if (initialiser->kind != CXCursor_InitListExpr)
        return snapshot(t, initialiser, expression(t, initialiser), type);
    if (!is_aggregate(type))
        return initialiser->kids.count ? initial_value(t, initialiser->kids.at[0], type) : zero_of(t, type);

    cursor at = { .levels[0].object = zero_of(t, type) };
    for (uint32_t i = 0; i < initialiser->kids.count; i++) {
        const node *item = initialiser->kids.at[i];
        if (is_designated(item)) {
            designate(t, item, &at);
            item = last_kid(item);
        }
        while (item->kind != CXCursor_InitListExpr && is_aggregate(type_at(t, item, &at)) &&
               !fills(item, type_at(t, item, &at)))
            descend(t, item, &at);
        const place *value = initial_value(t, item, type_at(t, item, &at));
        *part_at(&at) = value;
        advance(&at);
    }
    return at.levels[0].object;
}
