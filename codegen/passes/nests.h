#ifndef KILN_PASSES_NESTS_H
#define KILN_PASSES_NESTS_H

#include "codegen/ir/ir.h"

/* Returns, by id, whether an EACH's turns may go to different lanes. Needs ir_number. */
bool *find_spread_loops(ir_kernel *kernel);

#endif
