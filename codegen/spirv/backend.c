/* The Vulkan back end: wraps the kernel in a module, and has SPIRV-Tools check it. */
#include "codegen/backend.h"
#include "codegen/spirv/validate.h"
#include "codegen/spirv/writer.h"

#include <string.h>

enum { SPIRV_1_3 = 0x10300, SPIRV_1_5 = 0x10500 };

static void write_header(writer *w, spv_id function)
{
    spv_module *m = &w->m;
    if (w->by_address)
        spv_require(m, SpvCapabilityPhysicalStorageBufferAddresses);
    else if (w->features & KILN_FEATURE_STORAGE8)
        spv_emit_text(m, SECTION_EXTENSIONS, SpvOpExtension, 0, NULL, "SPV_KHR_8bit_storage", 0, NULL);
    if (w->has_matrices) {
        spv_require(m, SpvCapabilityVulkanMemoryModel);
        spv_emit_text(m, SECTION_EXTENSIONS, SpvOpExtension, 0, NULL, "SPV_KHR_cooperative_matrix", 0, NULL);
    }
    if (w->features & KILN_FEATURE_MATRIX16_BF16)
        spv_emit_text(m, SECTION_EXTENSIONS, SpvOpExtension, 0, NULL, "SPV_KHR_bfloat16", 0, NULL);
    spv_emit(m, SECTION_HEADER, SpvOpMemoryModel,
             WORDS(w->by_address ? SpvAddressingModelPhysicalStorageBuffer64 : SpvAddressingModelLogical,
                   w->has_matrices ? SpvMemoryModelVulkan : SpvMemoryModelGLSL450));
    spv_emit_text(m, SECTION_HEADER, SpvOpEntryPoint, WORDS(SpvExecutionModelGLCompute, function), "main",
                  w->interface.count, w->interface.at);
    spv_emit(m, SECTION_HEADER, SpvOpExecutionMode,
             WORDS(function, SpvExecutionModeLocalSize, (uint32_t)w->kernel->lanes, 1, 1));
    if (w->by_address) {
        spv_require(m, SpvCapabilitySignedZeroInfNanPreserve);
        spv_emit(m, SECTION_HEADER, SpvOpExecutionMode,
                 WORDS(function, SpvExecutionModeSignedZeroInfNanPreserve, 32));
    }
    if (w->features & KILN_FEATURE_FLOAT16) {
        spv_require(m, SpvCapabilityRoundingModeRTE);
        spv_emit(m, SECTION_HEADER, SpvOpExecutionMode,
                 WORDS(function, SpvExecutionModeSignedZeroInfNanPreserve, 16));
        spv_emit(m, SECTION_HEADER, SpvOpExecutionMode, WORDS(function, SpvExecutionModeRoundingModeRTE, 16));
    }
    spv_emit_text(m, SECTION_HEADER, SpvOpName, WORDS(function), w->kernel->name, 0, NULL);
}

static void write_module(writer *w)
{
    spv_module *m = &w->m;
    spv_require(m, SpvCapabilityShader);
    w->glsl = spv_new_id(m);
    spv_emit_text(m, SECTION_HEADER, SpvOpExtInstImport, WORDS(w->glsl), "GLSL.std.450", 0, NULL);

    spv_id nothing = spv_type(w, IR_VOID), signature = spv_intern(m, SpvOpTypeFunction, 0, WORDS(nothing));
    spv_id function =
        spv_define(m, SECTION_LOCALS, SpvOpFunction, nothing, WORDS(SpvFunctionControlMaskNone, signature));
    w->label = spv_define(m, SECTION_LOCALS, SpvOpLabel, 0, 0, NULL);
    spv_write_block(w, w->kernel->body);
    spv_await_prefetches(w);
    if (w->has_loops && w->by_address)
        spv_write_loop_probe(w);
    spv_emit(m, SECTION_CODE, SpvOpReturn, 0, NULL);
    spv_emit(m, SECTION_CODE, SpvOpFunctionEnd, 0, NULL);
    write_header(w, function);
}

static const char *emit(ir_kernel *kernel, const kiln_profile *profile, bool want_assembly,
                        backend_output *out)
{
    kiln_arena *arena = kernel->arena;
    ir_number(kernel);
    writer w = { .m.arena = arena,
                 .profile = profile,
                 .by_address = strcmp(profile->isa, "vulkan1.1") != 0,
                 .kernel = kernel,
                 .values = NEW(arena, spv_id, kernel->inst_count),
                 .vars = NEW(arena, spv_id, kernel->var_count) };
    ir_each_nested(inst, kernel->body)
        w.has_matrices |= inst->unit != NULL;
    write_module(&w);
    size_t count;
    const uint32_t *words = spv_link(&w.m, w.by_address ? SPIRV_1_5 : SPIRV_1_3, &count);
    *out = (backend_output){ (const unsigned char *)words, count * sizeof *words, "main", w.features };
    return spv_validate(kernel, w.by_address ? "vulkan1.2" : "vulkan1.1", want_assembly, out);
}

const backend spirv_backend = { "spv", emit };
