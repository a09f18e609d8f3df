/* The two 16-bit float formats, as bit patterns. Narrowing rounds once, to nearest even, and keeps a NaN. */
#ifndef KILN_CLI_HALVES_H
#define KILN_CLI_HALVES_H

#include <stdint.h>

uint16_t f16_from_double(double value);
uint16_t bf16_from_double(double value);
float f16_to_float(uint16_t bits);
float bf16_to_float(uint16_t bits);

#endif
