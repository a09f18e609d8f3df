/* Helpers, pointers and structs. Within a helper each array has one name, so ownership still holds. */
#include "codegen/blob.h"
#include "tests/random/generator/generator.h"

/* A helper is written aside, and joins the others once those that it calls have. */
typedef struct {
    scope scope;
    FILE *out;
    text_capture helper;
} caller;

static void enter_helper(generator *g, caller *from, const char *returns)
{
    *from = (caller){ g->scope, g->out };
    g->out = capture_begin(&from->helper);
    g->scope = (scope){ .nesting = from->scope.nesting + 1,
                        .each_depth = from->scope.each_depth,
                        .turns = from->scope.turns,
                        .in_helper = true,
                        .returns = returns };
}

static void leave_helper(generator *g, caller *from)
{
    fputs(capture_end(&from->helper, g->arena).data, g->helpers);
    g->out = from->out;
    g->scope = from->scope;
}

static void put_parameter(generator *g)
{
    const variable v = { new_name(g, 'v'), .type = KILN_S8 + below(g, KILN_BOOL + 1 - KILN_S8),
                         .writable = true };
    put(g, "%y %D", v.type, v.name);
    add_variable(g, v);
}

/* It may be called from any turn, so it is written as part of one, and for few turns of its own. */
bool define_function(generator *g)
{
    const char *name = new_name(g, 'h');
    caller from;
    enter_helper(g, &from, "return %i;\n");
    g->scope.each_depth = 1;
    g->scope.turns = 2048;
    put(g, "%(static %T %D_$(", name);
    put_parameter(g);
    put(g, ", ");
    put_parameter(g);
    put(g, ")\n{\n");
    const function_names others = g->functions;
    g->functions = (function_names){ 0 }; /* or the expansions would multiply */
    put_statements(g, 4);
    observe(g, 2);
    g->depth = 2;
    put(g, "return %i;\n}\n\n%)");
    leave_helper(g, &from);
    g->functions = others;
    PUSH(g->arena, g->functions, name);
    return true;
}

bool call_procedure(generator *g)
{
    const variable *found = find_variable(g, A_NUMBER | WRITABLE | (chance(g, 70) ? ARRAY : 0));
    if (!found || (found->member && free_axes(found)))
        return false;
    const variable given = *found;
    const int rank = given.member ? 0 : free_axes(&given);
    const char *name = new_name(g, 'h'), *pointer = new_name(g, 'p');
    const bool by_address = rank == 0 || (given.tile && chance(g, 60));
    variable taken = { by_address ? must_format(g->arena, "(*%s)", pointer) : pointer,
                       .type = given.type,
                       .shape = { rank },
                       .writable = true,
                       .tame = given.tame,
                       .global = given.global && rank,
                       .tile = by_address && rank,
                       .common = given.common };
    caller from;
    enter_helper(g, &from, "return;\n");
    put(g,
        by_address     ? "%(static void %D_$(%y (*%D)"
        : taken.global ? "%(static void %D_$(%y *%D"
                       : "%(static void %D_$(%y %D",
        name, given.type, pointer);
    for (int axis = 0; axis < rank; axis++) {
        taken.shape.at[axis] = given.shape.at[given.shape.rank - rank + axis];
        put(g, taken.global ? "" : "[%d]", taken.shape.at[axis]);
    }
    put(g, ", ");
    put_parameter(g);
    add_variable(g, taken);
    put(g, ")\n{\n");
    put_statements(g, 3);
    observe(g, 2);
    put(g, "}\n\n%)");
    leave_helper(g, &from);
    g->depth = 1;
    put(g, by_address || given.global ? "%s_$(&" : "%s_$(", name);
    put_part(g, &given, rank);
    put(g, ", %i);\n");
    return true;
}

bool walk_pointer(generator *g)
{
    const variable *found = find_variable(g, AN_INTEGER | WRITABLE | ARRAY);
    if (!found || !found->whole || found->shape.rank > 1)
        return false;
    const char *array = found->name, *p = new_name(g, 'p');
    const int end = 1 + below(g, (int)min64(found->shape.at[0], 9));
    if (chance(g, 50))
        put(g, "for (%y *%D = %s; %s `< !=` %s + %n; %s++) *%s `+= ^=` %i + (%s - %s);\n", found->type, p,
            array, p, array, end, p, p, p, array);
    else
        put(g, "for (%y *%D = &%s[%n]; %s > %s;) if (%c) *--%s -= %k; else (%s -= 1)[0]++;\n", found->type, p,
            array, end, p, array, p, p);
    return true;
}

void add_record(generator *g, variable whole)
{
    static const struct {
        const char *name;
        kiln_dtype type;
    } members[] = { { ".small", KILN_I16 }, { ".real", KILN_F32 }, { ".wide", KILN_I64 } };
    add_variable(g, whole);
    variable part = whole;
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        part.type = members[i].type;
        if (whole.shape.rank)
            part.member = members[i].name;
        else
            part.name = must_format(g->arena, "%s%s", whole.name, members[i].name);
        add_variable(g, part);
    }
    if (!whole.shape.rank)
        add_variable(g, (variable){ must_format(g->arena, "%s.three", whole.name), .type = KILN_U8,
                                    .shape = { 1, { 3 } }, .writable = whole.writable });
}

static void put_record(generator *g)
{
    const variable *known = find_variable(g, A_RECORD);
    const int form = below(g, 5);
    if (known && form < 3)
        put(g,
            form == 0   ? "(%c ? %v : (record){ %i, .wide = %i })"
            : form == 1 ? "turned(%v, %i)"
                        : "%v",
            known);
    else
        put(g, chance(g, 50) ? "(record){ %i, { %i, %k }, %f, %i }"
                             : "(record){ .three[1] = %i, %k, %f, .small = %i }");
}

bool declare_record(generator *g)
{
    variable v = { new_name(g, 'r'), .type = (kiln_dtype)RECORD, .writable = true };
    g->depth = 1;
    if (chance(g, 30)) {
        v.shape = (shape){ 1, { 2 + below(g, 3) } };
        put(g, "record %D[%d] = { { %i }, [1].wide = %i, [0].real = %f };\n", v.name, v.shape.at[0]);
    } else {
        put(g, "record %D = ", v.name);
        put_record(g);
        put(g, ";\n");
    }
    add_record(g, v);
    return true;
}

bool assign_record(generator *g)
{
    const variable *v = find_variable(g, A_RECORD | WRITABLE);
    if (!v)
        return false;
    put(g, "%v = ", v);
    put_record(g);
    put(g, ";\n");
    return true;
}
