/* Repeats the types of second.c, which gives dwz something to share. */
#include "shapes.h"

struct reused_tag {
    long padding;
    long in_third;
} sample_third_reused;

struct context *sample_third_context;
struct only_in_last_unit sample_last;
