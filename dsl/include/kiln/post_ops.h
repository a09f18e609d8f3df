/* Post-ops: a chain such as "add(r),prelu(alpha),bounded_relu(6)", applied to a result before it is stored.

   A chain is data, so one binary runs any chain; the JIT bakes one in. An operator declares

       KILN_OPTIONAL_STRING(post);
       KILN_FURTHER_IN(operands, KILN_POST_OPERANDS);

   keeps a kiln_post in its tiling data, fills it with kiln_post_prepare and kiln_post_use_runs, and calls
   kiln_post_apply in its kernels. One with much to do before that may first call kiln_post_prefetch. */
#ifndef KILN_POST_OPS_H
#define KILN_POST_OPS_H

#include <kiln/post_ops/apply.h>
#include <kiln/post_ops/parse.h>

#endif
