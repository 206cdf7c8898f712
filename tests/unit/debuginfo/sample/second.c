#include "shapes.h"

struct reused_tag {
    char in_second;
} sample_second_reused;

struct context *sample_second_context;
