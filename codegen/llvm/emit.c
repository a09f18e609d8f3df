/* Takes one kernel through LLVM: lower, verify, optimise, generate code. Each kernel has a context and a
   target machine of its own, so threads share nothing. */
#include "codegen/llvm/lowering.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

/* Takes over one of LLVM's messages. */
static void fail(llvm_lowering *l, const char *what, char *message)
{
    if (!l->failure)
        l->failure = must_format(l->kernel->arena, "%s: %s", what, message);
    LLVMDisposeMessage(message);
}

/* Without a handler, LLVM would print an error and exit. */
static void on_diagnostic(LLVMDiagnosticInfoRef diagnostic, void *lowering)
{
    if (LLVMGetDiagInfoSeverity(diagnostic) == LLVMDSError)
        fail(lowering, "LLVM cannot compile the kernel", LLVMGetDiagInfoDescription(diagnostic));
}

static void verify(llvm_lowering *l)
{
    char *message;
    if (LLVMVerifyModule(l->module, LLVMReturnStatusAction, &message))
        fail(l, "a fault in Kiln: the LLVM IR is invalid", message);
    else
        LLVMDisposeMessage(message);
}

static void optimise(llvm_lowering *l, LLVMTargetMachineRef machine)
{
    /* Kiln's own passes have decided what to unroll and what to widen. */
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMPassBuilderOptionsSetLoopUnrolling(options, false);
    LLVMPassBuilderOptionsSetLoopInterleaving(options, false);
    LLVMPassBuilderOptionsSetLoopVectorization(options, false);
    LLVMPassBuilderOptionsSetSLPVectorization(options, false);
    LLVMErrorRef error = LLVMRunPasses(l->module, l->target->passes, machine, options);
    LLVMDisposePassBuilderOptions(options);
    if (error) {
        char *message = LLVMGetErrorMessage(error);
        fail(l, "LLVM cannot optimise the kernel", LLVMCreateMessage(message));
        LLVMDisposeErrorMessage(message);
    }
}

/* The bytes are followed by a zero. Generating code changes a module, so it works on a copy. */
static blob generate(llvm_lowering *l, LLVMTargetMachineRef machine, LLVMCodeGenFileType kind)
{
    LLVMModuleRef copy = LLVMCloneModule(l->module);
    LLVMMemoryBufferRef buffer = NULL;
    char *message;
    blob file = { 0 };
    if (l->target->bitcode_only)
        buffer = LLVMWriteBitcodeToMemoryBuffer(copy);
    if (!buffer && LLVMTargetMachineEmitToMemoryBuffer(machine, copy, kind, &message, &buffer)) {
        fail(l, "LLVM cannot generate code", message);
    } else {
        file.bytes = LLVMGetBufferSize(buffer);
        file.data =
            memcpy(NEW(l->kernel->arena, char, file.bytes + 1), LLVMGetBufferStart(buffer), file.bytes);
    }
    LLVMDisposeMemoryBuffer(buffer);
    LLVMDisposeModule(copy);
    return file;
}

const char *llvm_compile(const llvm_target *target, const kiln_profile *profile, const char *features,
                         ir_kernel *kernel, blob *object, const char **assembly)
{
    llvm_lowering l = { .target = target, .profile = profile, .kernel = kernel };
    target->initialize();
    LLVMTargetRef generator;
    char *message;
    if (LLVMGetTargetFromTriple(target->triple, &generator, &message)) {
        fail(&l, "this LLVM lacks the target", message);
        return l.failure;
    }
    LLVMTargetMachineRef machine =
        LLVMCreateTargetMachine(generator, target->triple, target->processor ?: profile->isa, features,
                                LLVMCodeGenLevelDefault, LLVMRelocPIC, LLVMCodeModelDefault);
    LLVMSetTargetMachineAsmVerbosity(machine, !target->text_only);

    l.context = LLVMContextCreate();
    LLVMContextSetDiagnosticHandler(l.context, on_diagnostic, &l);
    l.module = LLVMModuleCreateWithNameInContext(kernel->name, l.context);
    LLVMSetTarget(l.module, target->triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(l.module, layout);
    LLVMDisposeTargetData(layout);

    llvm_lower_kernel(&l);
    if (!l.failure)
        verify(&l);
    if (!l.failure)
        optimise(&l, machine);
    if (!l.failure && target->after_passes)
        target->after_passes(&l);
    if (!l.failure)
        *object = generate(&l, machine, target->text_only ? LLVMAssemblyFile : LLVMObjectFile);
    if (!l.failure && assembly)
        *assembly = generate(&l, machine, LLVMAssemblyFile).data;

    LLVMDisposeModule(l.module);
    LLVMContextDispose(l.context);
    LLVMDisposeTargetMachine(machine);
    return l.failure;
}
