#include "analyses.h"

#include "../support.h"
#include "heap/changes.h"
#include "heap/dump.h"
#include "heap/why.h"

static void ask_why(const struct heap *heap, uint32_t object)
{
    SCOPED(why) of_address = NULL;
    SCOPED(why) of_class = NULL;
    if (succeeded(why_of_address(heap, heap_at(heap, object)->address, &of_address)))
        require(of_address->retained.objects >= 1);
    if (succeeded(why_of_class(heap, heap_text(heap, heap_class_name(heap, object)), &of_class)))
        require(of_class->retained.objects >= of_class->own.objects);
}

void analyse(const struct heap *earlier, const struct heap *later)
{
    SCOPED(changes) changes = changes_between(earlier, later);
    SCOPED(leaks) leaks = changes_find_leaks(changes);
    require(leaks->in_flight.objects <= leaks->after.objects);
    changes_confirm(changes, earlier, true);
    leaks_destroy(changes_find_leaks(changes));
    for (uint32_t object = 1; object < later->first_root; object += 1 + later->first_root / 4)
        ask_why(later, object);

    FILE *out = fopen("/dev/null", "we");
    require(dump_write(later, &(struct dump_options){0}, out) == later->first_root - 1);
    require(fclose(out) == 0);
}
