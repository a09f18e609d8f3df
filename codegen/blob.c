#include "codegen/blob.h"

#include "codegen/support.h"

#include <stdlib.h>
#include <string.h>

blob copy_blob(blob original, kiln_arena *arena)
{
    if (original.bytes)
        original.data = memcpy(must_alloc(arena, original.bytes, 1), original.data, original.bytes);
    return original;
}

FILE *capture_begin(text_capture *capture)
{
    capture->stream = open_memstream(&capture->text, &capture->bytes);
    must_succeed(capture->stream);
    return capture->stream;
}

blob capture_end(text_capture *capture, kiln_arena *arena)
{
    must_succeed(!ferror(capture->stream) && fclose(capture->stream) == 0 && capture->text);
    const blob with_zero = copy_blob((blob){ capture->text, capture->bytes + 1 }, arena);
    free(capture->text);
    return (blob){ with_zero.data, capture->bytes };
}
