#include <stddef.h>
#include <stdint.h>

// While tuning, ktune defines the parameters itself.
#ifndef COPIES
#include "histogram_tuned.h"
#endif

// With several copies of the counts, a run of equal bytes does not wait for one counter.
void histogram(uint32_t counts[256], const uint8_t *bytes, size_t n) {
    uint32_t copies[COPIES][256] = {{0}};
    for (size_t i = 0; i < n; i++) copies[i % COPIES][bytes[i]]++;
    for (int value = 0; value < 256; value++) {
        counts[value] = 0;
        for (int copy = 0; copy < COPIES; copy++) counts[value] += copies[copy][value];
    }
}
