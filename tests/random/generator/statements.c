/* Which statement comes next; those about scalars; and the kernel around them. */
#include "codegen/blob.h"
#include "tests/random/generator/generator.h"

#include <inttypes.h>

void put_assignment(generator *g, const variable *v)
{
    static const char *const to_integers[] = {
        "%v = %i;\n",
        "%v = %i;\n",
        "%v `+= -= ^=` %i;\n",
        "%v `+= -= ^= *= |= &=` %i;\n",
        "%v `<<= >>=` %i & 7;\n",
        "%v `/= %=` (%i & 15) + 1;\n",
        "%v`++ --`;\n",
    };
    static const char *const to_floats[] = {
        "%v = %f;\n",   "%v `+= -=` %f;\n", "%v `+= -=` %t * %t;\n", "%v *= (float)((int)%i %% 4);\n",
        "`++ --`%v;\n",
    };
    put(g,
        v->tame             ? "%v = %t;\n"
        : is_float(v->type) ? to_floats[below(g, COUNT_OF(to_floats))]
                            : to_integers[below(g, COUNT_OF(to_integers))],
        v);
}

static bool assignment(generator *g)
{
    const variable *v = find_variable(g, A_NUMBER | WRITABLE);
    if (v)
        put_assignment(g, v);
    return v;
}

/* Effects within an expression, in the orders that C defines. */
static bool nested_effects(generator *g)
{
    const variable *first = find_variable(g, AN_INTEGER | WRITABLE | SCALAR),
                   *second = find_variable(g, AN_INTEGER | WRITABLE | SCALAR);
    if (first == second)
        return false;
    const char *a = first->name, *b = second->name;
    switch (below(g, 5)) {
    case 0: put(g, "%s = %s `= += ^=` %i;\n", a, b); break;
    case 1: put(g, "%s `= +=` %s`++ --`;\n", a, b); break;
    case 2: put(g, "%s = %c `&& ||` (%s += %i) > %k;\n", a, b); break;
    case 3: put(g, "%s = %c ? (%s = %i) : `++ --`%s;\n", a, b, b); break;
    default: put(g, "%s = (%s ^= %i, %i);\n", a, b); break;
    }
    return true;
}

static bool declare_scalar(generator *g)
{
    variable v = { new_name(g, 'v'), .type = random_type(g) };
    v.writable = chance(g, 70);
    v.tame = is_float(v.type) && chance(g, 30);
    put(g, !v.writable && chance(g, 50) ? "const %y %D = " : "%y %D = ", v.type, v.name);
    put_value_for(g, &v);
    put(g, ";\n");
    add_variable(g, v);
    return true;
}

static const struct {
    bool (*write)(generator *g);
    int in_block, in_turn; /* weights */
    bool nests;
} kinds[] = {
    { assignment, 6, 30 },
    { nested_effects, 1, 5 },
    { declare_scalar, 4, 14 },
    { declare_array, 16, 4 },
    { declare_global, 6, 0 },
    { declare_record, 1, 2 },
    { assign_record, 2, 4 },
    { walk_pointer, 1, 2 },
    { load, 4, 3 },
    { store, 4, 3 },
    { fill, 1, 1 },
    { reduction, 9, 0 },
    { scan, 4, 0 },
    { atomic, 2, 6 },
    { jump, 5, 7 },
    { nest, 30, 14, true },
    { product, 7, 0, true },
    { lone_turn, 2, 0, true },
    { pipeline, 4, 1, true },
    { branch, 5, 9, true },
    { choice, 1, 3, true },
    { counted_loop, 5, 6, true },
    { open_loop, 2, 3, true },
    { define_function, 2, 1, true },
    { call_procedure, 3, 3, true },
};

void put_statement(generator *g)
{
    g->fuel--;
    put(g, "%(");
    for (int tries = 0; tries < 400; tries++) {
        int kind = by_habit(g, COUNT_OF(kinds));
        g->depth = ONE_OF(g, 1, 1, 2, 2, 2, 3, 4);
        if (below(g, 30) < (g->scope.each_depth ? kinds[kind].in_turn : kinds[kind].in_block) &&
            (!kinds[kind].nests || (g->fuel > 0 && g->scope.nesting < 5)) && kinds[kind].write(g))
            break;
    }
    put(g, "%)");
}

void put_statements(generator *g, int most)
{
    for (int count = 1 + below(g, most), i = 0; i < count && (i == 0 || g->fuel > 0); i++)
        put_statement(g);
}

static bool export(generator *g, const variable *v)
{
    variable to = new_output(g, chance(g, 85) ? v->type : is_float(v->type) ? KILN_F32 : KILN_I64, v->shape);
    if (!to.name)
        return false;
    if (v->tile && chance(g, 60)) {
        put_store(g, v, v->shape.rank, &to, true);
        return true;
    }
    const scope outer = g->scope;
    to = open_nest(g, to, to.shape.rank, true);
    variable from = *v;
    for (int axis = 0; axis < to.shape.rank; axis++)
        from.owned[axis] = to.owned[axis];
    put(g, "%v = %v;\n", &to, &from);
    g->scope = outer;
    return true;
}

/* Adds an element to something that outlives it. */
static void absorb(generator *g, const variable *v, int first)
{
    const int count = g->scope.count;
    g->scope.count = first;
    const variable *to = find_variable(g, A_NUMBER | WRITABLE);
    g->scope.count = count;
    if (!to)
        return;
    put(g, to->tame ? "%v = (float)((int)(" : is_float(to->type) ? "%v += (float)((" : "%v += ((", to);
    put(g, is_float(v->type) ? "kiln_convert(int64_t, (float)%v * 16)" : "%v", v);
    put(g, to->tame ? ") %% 9);\n" : "));\n");
}

void observe(generator *g, int first)
{
    for (int i = g->scope.count; i-- > first;) {
        const variable v = g->scope.variables[i];
        if (!suits(&v, A_NUMBER) || v.global || v.limit || chance(g, 10))
            continue;
        g->depth = 0;
        put(g, "%(");
        if (!export(g, &v))
            absorb(g, &v, first);
        put(g, "%)");
    }
}

static void choose_habits(generator *g)
{
    g->habits = next_random(&g->random);
    g->untidy = ONE_OF(g, 0, 5, 20, 50);
    g->fuel = ONE_OF(g, 4, 6, 8, 10, 12, 16, 24);
    g->lanes = ONE_OF(g, 1, 4, 16, 32, 32, 32, 32, 64, 64, 64, 64, 128, 128, 128, 256, 256, 512);
    const int style = below(g, 4);
    for (int i = 0; i < USUAL_EXTENTS; i++)
        g->extents[i] = style == 0 ? ONE_OF(g, 16, 16, 32, 32, 48, 64, 64)
                        : style == 1
                            ? ONE_OF(g, 2, 4, 4, 8, 8, 12, 16, 24, 32, 64, 128)
                            : ONE_OF(g, 1, 2, 3, 4, 5, 6, 7, 8, 9, 13, 16, 17, 20, 31, 32, 33, 40, 65);
    const kiln_dtype first = random_type(g), second = random_type(g);
    g->types[0] = first;
    g->types[1] = second;
}

static void put_body(generator *g)
{
    static const int grids[][3] = { { 1, 1, 1 }, { 1, 1, 1 }, { 1, 1, 1 },
                                    { 2, 1, 1 }, { 1, 3, 1 }, { 2, 1, 2 } };
    const int *grid = grids[below(g, COUNT_OF(grids))];
    g->blocks = grid[0] * grid[1] * grid[2];
    put(g, "KERNEL($, %d, %d, %d)\n{\n", grid[0], grid[1], grid[2]);
    add_variable(g, (variable){ "t.signs", .type = KILN_S8, .shape = { 1, { 4 } } });
    add_variable(g, (variable){ "t.yes", .type = KILN_BOOL });
    if (chance(g, 30))
        add_record(g, (variable){ "t.entry" });
    if (g->blocks > 1) {
        put(g, "const int64_t block = tile_block(0) + %d * (tile_block(1) + %d * tile_block(2));\n", grid[0],
            grid[1]);
        add_variable(g, (variable){ "block", .type = KILN_I64, .limit = g->blocks });
    }
    const int first = g->scope.count;
    put(g, "%(");
    declare_global(g);
    put(g, "%)%(");
    declare_scalar(g);
    put(g, "%)");
    while (g->fuel > 0)
        put_statement(g);
    observe(g, first);
    put(g, "}\n\n");
}

random_kernel generate_kernel(uint64_t seed, kiln_arena *arena)
{
    text_capture body, helpers;
    generator g = { arena, seed, capture_begin(&body), capture_begin(&helpers),
                    .scope = { .turns = 1, .returns = "return;\n" } };
    g.random = next_random(&g.random);
    choose_habits(&g);
    put_body(&g);
    fputs(capture_end(&body, arena).data, g.helpers);
    return (random_kernel){ must_format(arena, "seed_%" PRIu64, seed), capture_end(&helpers, arena).data,
                            g.lanes, g.extents[0] };
}
