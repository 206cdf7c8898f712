#include "views/heap/heap.h"

struct error *heap_view_write(const struct heap_view *view, FILE *out)
{
    if (view->format == FORMAT_HTML)
        return heap_write_html(view, out);
    if (view->format != FORMAT_TEXT)
        return heap_write_structured(view, out);
    heap_write_text(view, out);
    return NULL;
}
