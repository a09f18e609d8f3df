#include "runtime/error.h"

#include <stdarg.h>
#include <stdio.h>

void kiln_set_message(kiln_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list values;
    va_start(values, format);
    vsnprintf(error->message, sizeof error->message, format, values);
    va_end(values);
}
