/* Writes the C that joins an operator's file to the package ABI: its host functions, and its kernels as the
 * twin. */
#include "dsl/operator.h"

#include <inttypes.h>

static void write_tiling_functions(const dsl_source *source, const signature_source *signature, FILE *out)
{
    fputs("static const char *kiln_glue_prepare(kiln_tiler *p, void *a, void *t)\n{\n"
          "    return kiln_prepare_function ? kiln_prepare_function(p, a, t) : 0;\n}\n\n"
          "static const char *kiln_glue_tile(kiln_tiler *p, const void *arguments, void *t, uint32_t v, "
          "uint32_t k)\n"
          "{\n    const kiln_op_type *a = arguments;\n",
          out);
    fprintf(out,
            "    if (v < %" PRIu32
            ")\n        return kiln_variants[v].tile(p, a, t, kiln_variants[v].knob_sets[k]);\n",
            signature->written_variants);
    fputs("    return 0", out);
    for (uint32_t i = 0; i < source->op.members.count; i++)
        if (source->op.members.at[i].kind == MEMBER_OUT)
            fprintf(out, " || (a->%s.dtype && a->%s.count)", source->op.members.at[i].name,
                    source->op.members.at[i].name);
    fputs(" ? \"the output is not empty\" : 0;\n}\n\n", out);
}

/* A twin takes every pointer that its kernel declares, then the status, then the address of the tiling data.
 */
manifest_build dsl_twin_build(dsl_source *source, uint32_t signature, uint32_t kernel)
{
    const kernel_source *parsed = &source->signatures.at[signature].kernels.at[kernel];
    manifest_build build = { .isa = "twin", .lanes = 1, .tiling_by_address = true, .native = kernel + 1 };
    for (uint32_t i = 0; i < parsed->parameters.count; i++)
        if (parsed->parameters.at[i].kind == PARAMETER_POINTER)
            PUSH(&source->arena, build.slots, parsed->parameters.at[i].slot);
    if (has_status(&source->op))
        PUSH(&source->arena, build.slots, { SLOT_STATUS, "status", 1, .written = true });
    return build;
}

static void write_twin(const dsl_source *source, const kernel_source *kernel, const char *name,
                       uint32_t index, FILE *out)
{
    uint32_t pointers = 0, next = 0;
    for (uint32_t i = 0; i < kernel->parameters.count; i++)
        pointers += kernel->parameters.at[i].slot.pointers;
    fprintf(out,
            "static void kiln_glue_twin_%" PRIu32
            "(const kiln_kernel_args *kiln_args, uint32_t kiln_flags)\n{\n"
            "    void *const *kiln_pointers = (void *const *)kiln_args->pointers;\n"
            "    __builtin_memcpy(kiln_twin.block, kiln_args->first_block, sizeof kiln_twin.block);\n"
            "    kiln_twin.reversed = kiln_flags & KILN_RUN_REVERSED;\n",
            index);
    if (has_status(&source->op))
        fprintf(out, "    kiln_twin.status = kiln_pointers[%" PRIu32 "];\n", pointers++);
    fprintf(out, "    %s(", name);
    for (uint32_t i = 0; i < kernel->parameters.count; i++) {
        const kernel_parameter *p = &kernel->parameters.at[i];
        fputs(i ? ", " : "", out);
        if (p->kind == PARAMETER_KNOB)
            fprintf(out, "%" PRId64, p->knob);
        else if (p->kind == PARAMETER_TILING)
            fprintf(out, "*(const kiln_tiling_type *)kiln_pointers[%" PRIu32 "]", pointers);
        else
            fprintf(out, "%skiln_pointers[%" PRIu32 "]", p->slot.kind == SLOT_FURTHER ? "(void *)&" : "",
                    next);
        next += p->slot.pointers;
    }
    fputs(");\n}\n\n", out);
}

void dsl_write_host(dsl_source *source, uint32_t signature, const char *symbol, bool twin, FILE *out)
{
    const signature_source *parsed = &source->signatures.at[signature];
    uint32_t natives = twin ? parsed->kernels.count : 0;
    write_tiling_functions(source, parsed, out);
    for (uint32_t k = 0; k < natives; k++)
        write_twin(source, &parsed->kernels.at[k], source->op.signatures.at[signature].kernels.at[k].name, k,
                   out);
    fputs("static kiln_native_kernel *const kiln_glue_natives[] = { ", out);
    for (uint32_t k = 0; k < natives; k++)
        fprintf(out, "kiln_glue_twin_%" PRIu32 ", ", k);
    fprintf(out,
            "0 };\n\n__attribute__((visibility(\"hidden\"))) const kiln_host_code %s = {\n"
            "    sizeof(kiln_host_code), %" PRIu32
            ", kiln_glue_prepare, kiln_glue_tile, kiln_glue_natives,\n};\n",
            symbol, natives);
}
