/* Another module, whose `struct frame` is not the sample's. */
struct frame {
    char padding[500];
    void *iseq;
    long a, b, c, d, e, f, g, h;
} foreign_frame;

struct only_in_foreign {
    long a, b, c, d, e, f, g, h;
} foreign_value;
