#include "views/heap/wording.h"

#include "base/sentences.h"
#include "heap/unrooted.h"
#include "render/figures.h"

#define MAX_CLASSES_NAMED 3
#define MAX_WRAPPERS_NAMED 2
#define MIN_WASTE_BYTES (64U << 10)

const char *memory_part_meaning(enum memory_part part)
{
    static const char *const meanings[MEMORY_PARTS] = {
        [PART_LIVE_OBJECTS] = "live objects",
        [PART_CODE] = "code: classes, methods and what a JIT made of them",
        [PART_GARBAGE] = "garbage: dead objects that await a GC",
        [PART_FREE_SLOTS] = "free slots in Ruby's heap",
        [PART_MALLOC_FREE] = "free space that malloc keeps",
        [PART_NATIVE] = "native: allocated by C extensions, libraries and the VM",
        [PART_STACKS] = "stacks of threads and Fibers",
        [PART_IMAGES] = "images of Ruby and its libraries",
        [PART_MEMPROF] = "memprof's own",
        [PART_OTHER] = "other: mapped files, and what Ruby or C code maps without malloc"};
    return meanings[part];
}

const char *holder_name(const struct tree_row *row)
{
    return row->name ? row->name : "(small holders)";
}

const char *holder_class(const struct heap *heap, const struct tree_row *row)
{
    return row->largest ? heap_text(heap, heap_class_name(heap, row->largest)) : NULL;
}

char *holder_kind(const struct heap *heap, const struct tree_row *row)
{
    const char *class_name = holder_class(heap, row);
    if (!class_name || row->count == 1)
        return g_strdup(class_name ? class_name : "");
    return g_strdup_printf("%s %s %s", figure_count(row->count).text,
                           row->is_linked ? "linked" : "×", class_name);
}

static bool is_much_untouched(const struct tree_row *row)
{
    return row->untouched > row->retained.bytes / 10;
}

bool holder_contents_add_something(const struct tree_row *row)
{
    return row->classes->len > 1 || is_much_untouched(row);
}

char *holder_contents(const struct heap *heap, const struct tree_row *row)
{
    GString *text = g_string_new(NULL);
    for (guint i = 0; i < MIN(row->classes->len, MAX_CLASSES_NAMED); i++) {
        const struct class_total *total = &g_array_index(row->classes, struct class_total, i);
        if (i && total->totals.bytes < row->retained.bytes / 20)
            break;
        g_string_append_printf(
            text, "%s%s in %s %s", i ? ", " : "", figure_bytes(total->totals.bytes).text,
            figure_count(total->totals.objects).text, heap_text(heap, total->name));
    }
    if (is_much_untouched(row))
        g_string_append_printf(text, "; %s of it is only reserved",
                               figure_bytes(row->untouched).text);
    return g_string_free(text, FALSE);
}

/* Code is a part of its own, and is never the answer to who holds the live objects. */
static const struct tree_row *heaviest_child(const struct tree_row *row)
{
    const struct tree_row *best = NULL;
    for (guint i = 0; i < row->children->len; i++) {
        const struct tree_row *child = row->children->pdata[i];
        if (child->largest && (!best || touched_bytes(child) > touched_bytes(best)))
            best = child;
    }
    return best;
}

/* The deepest holder that still has most of the largest one, or NULL. */
static const struct tree_row *main_holder(const struct holdings *holdings)
{
    const struct tree_row *top = heaviest_child(holdings->tree->root);
    const struct tree_row *best = top;
    for (const struct tree_row *child; best && !best->is_linked && (child = heaviest_child(best));
         best = child) {
        if (touched_bytes(child) < touched_bytes(top) / 3 * 2 ||
            (child->count > 1 && !child->is_linked))
            break;
    }
    return best;
}

static enum memory_part largest_part(const struct memory_parts *memory)
{
    enum memory_part largest = PART_LIVE_OBJECTS;
    for (enum memory_part part = 0; part < MEMORY_PARTS; part++) {
        uint64_t fixed = part == PART_OTHER ? memory->transient_heap : 0;
        if (memory->bytes[part] > memory->bytes[largest] + fixed)
            largest = part;
    }
    return largest;
}

const struct tree_row *holder_in_answer(const struct holdings *holdings)
{
    return largest_part(&holdings->memory) == PART_LIVE_OBJECTS ? main_holder(holdings) : NULL;
}

void heap_add_facts(const struct heap_view *view, const struct facts *facts)
{
    const struct holdings *holdings = view->holdings;
    struct heap_totals live = holdings->tree->root->retained;
    if (holdings->pid)
        facts_add(facts, "Process", "%d %s (Ruby %s)", holdings->pid, holdings->command,
                  holdings->ruby_version);
    else
        facts_add(facts, "Dump", "%s", view->source);
    if (holdings->has_memory)
        facts_add(facts, "RSS", "%s", figure_bytes(holdings->memory.rss).text);
    facts_add(facts, "Objects", "%s are alive, with a size of %s", figure_count(live.objects).text,
              figure_bytes(live.bytes).text);
}

static void explain_live_objects(const struct heap_view *view, uint64_t live_bytes, GString *text)
{
    const struct holdings *holdings = view->holdings;
    const struct tree_row *holder = main_holder(holdings);
    if (!holder) {
        g_string_append(text, ", and no variable holds any of them.");
        return;
    }
    const struct class_total *most = &g_array_index(holder->classes, struct class_total, 0);
    g_autofree char *contents = g_strdup_printf("%s %s", figure_count(most->totals.objects).text,
                                                heap_text(holdings->heap, most->name));
    bool stands_out = touched_bytes(holder) >= live_bytes / 5;
    g_string_append_printf(text,
                           stands_out ? ", and " : ", spread over many holders. The largest, ");
    g_string_append_printf(text, "%s%s holds %s, mostly in %s.", holder->name,
                           stands_out ? "" : ",", figure_bytes(touched_bytes(holder)).text,
                           contents);
    if (holder->shared_with->len)
        g_string_append_printf(text, " %s holds it too.",
                               (const char *)holder->shared_with->pdata[0]);
    if (stands_out)
        g_string_append(text, " Keep less there, or give it a limit.");
    if (holdings->pid)
        g_string_append_printf(text, " `memprof leaks %s` says whether %s still grows.",
                               view->source, stands_out ? "it" : "any");
}

static void explain_garbage(const struct holdings *holdings, GString *text)
{
    if (holdings->gc_disabled)
        g_string_append(text, "garbage, which stays because the GC is disabled. Search the code "
                              "for GC.disable, and call GC.enable in an ensure clause.");
    else
        g_string_append_printf(
            text,
            "garbage that awaits %s. Nothing holds it, but the process stays this large until "
            "then. Work in smaller pieces, or call GC.start after the work that makes it.",
            holdings->garbage_is_old ? "a major GC" : "the next GC");
}

static void explain_native(const struct heap_view *view, GString *text)
{
    const struct holdings *holdings = view->holdings;
    g_string_append(text, "native memory, which C code took from malloc.");
    guint named = 0;
    for (guint i = 0; i < holdings->wrappers->len && named < MAX_WRAPPERS_NAMED; i++) {
        const struct wrappers *found = &g_array_index(holdings->wrappers, struct wrappers, i);
        if (found->objects < g_array_index(holdings->wrappers, struct wrappers, 0).objects / 4 ||
            !found->holder->name)
            continue;
        g_string_append_printf(text, "%s %s %s in %s",
                               named++ ? " or"
                                       : " It may belong to objects whose size Ruby does "
                                         "not know, such as the",
                               figure_count(found->objects).text,
                               heap_text(holdings->heap, found->class_name), found->holder->name);
    }
    g_string_append_printf(text, "%s `memprof attach %s --native` shows who allocates more of it.",
                           named ? "; if so, keep fewer of them." : "", view->source);
}

static void explain_part(const struct heap_view *view, enum memory_part part, GString *text)
{
    const struct memory_parts *memory = &view->holdings->memory;
    const char *pid = view->source;
    switch (part) {
    case PART_LIVE_OBJECTS:
        g_string_append(text, "live objects");
        explain_live_objects(view, memory->bytes[part], text);
        break;
    case PART_CODE:
        g_string_append_printf(text,
                               "code. Load fewer gems, or load them before forking so that workers "
                               "share them. `memprof leaks %s` says whether code is still made.",
                               pid);
        break;
    case PART_GARBAGE:
        explain_garbage(view->holdings, text);
        break;
    case PART_FREE_SLOTS:
    case PART_MALLOC_FREE:
        g_string_append_printf(text,
                               "%s, left from a time when the process needed more. It will be "
                               "reused, so lower that peak. `memprof maps %s` says how much could "
                               "be given back, and how.",
                               memory_part_meaning(part), pid);
        break;
    case PART_NATIVE:
        explain_native(view, text);
        break;
    case PART_STACKS:
        g_string_append(text, "the stacks of threads and Fibers. Keep fewer of them alive, or let "
                              "them recurse less deeply.");
        break;
    case PART_IMAGES:
        g_string_append(text, "the files of Ruby and its libraries, which processes share. Nothing "
                              "that the program keeps is larger.");
        break;
    case PART_MEMPROF:
        g_string_append_printf(text, "memprof's own recording, which `memprof detach %s` frees.",
                               pid);
        break;
    default:
        g_string_append_printf(
            text, "%s. `memprof maps %s --regions` lists it.",
            memory->mapped_files > memory->bytes[part] / 2
                ? "mapped files, which the kernel can usually reclaim"
            : memory->knows_malloc
                ? "memory that C code mapped without malloc"
                : "native memory, or free space of a malloc that memprof cannot read",
            pid);
    }
}

char *heap_answer(const struct heap_view *view)
{
    const struct holdings *holdings = view->holdings;
    const struct memory_parts *memory = &holdings->memory;
    uint64_t live = touched_bytes(holdings->tree->root);
    GString *text = g_string_new(NULL);
    if (holdings->has_memory) {
        enum memory_part part = largest_part(memory);
        bool is_most = memory->bytes[part] > memory->rss / 2;
        g_string_printf(text, "%s%s of %s (%s)%s is ", is_most ? "" : "The largest part, ",
                        figure_bytes(memory->bytes[part]).text, figure_bytes(memory->rss).text,
                        figure_share(memory->bytes[part], memory->rss).text, is_most ? "" : ",");
        explain_part(view, part, text);
    } else if (holdings->unrooted.bytes > live) {
        g_string_printf(text,
                        "No root reaches %s of the dump's %s, which is most likely garbage that "
                        "awaited a GC. Work in smaller pieces, or call GC.start after the work "
                        "that makes it.",
                        figure_bytes(holdings->unrooted.bytes).text,
                        figure_bytes(holdings->unrooted.bytes + live).text);
    } else {
        g_string_printf(text, "Live objects take %s", figure_bytes(live).text);
        explain_live_objects(view, live, text);
    }
    return g_string_free(text, FALSE);
}

GPtrArray *heap_remarks(const struct heap_view *view)
{
    const struct holdings *holdings = view->holdings;
    const struct heap *heap = holdings->heap;
    GPtrArray *remarks = sentences_create();
    if (holdings->memory.not_resident > holdings->memory.rss / 10)
        sentences_add(remarks,
                      "Holders, classes and waste have Ruby's sizes, of which %s "
                      "is not resident: capacity and stacks that were never "
                      "used, or memory that is swapped out.",
                      figure_bytes(holdings->memory.not_resident).text);
    if (holdings->pid)
        return remarks;
    sentences_add(
        remarks,
        "A dump cannot tell the RSS, free space, native memory or which capacity is resident; "
        "`memprof heap PID` does.");
    if (!heap->digests.count)
        sentences_add(remarks, "This dump has no contents of strings, so it cannot tell "
                               "which are duplicates.");
    else
        sentences_add(remarks, "Duplicates are found only among the strings whose "
                               "contents the dump has, which leaves out binary ones.");
    if (holdings->unrooted.objects)
        sentences_add(remarks,
                      "No root reaches %s more object%s (%s), which the figures "
                      "leave out. " UNROOTED_EXPLANATION ".",
                      figure_count(holdings->unrooted.objects).text,
                      plural(holdings->unrooted.objects),
                      figure_bytes(holdings->unrooted.bytes).text);
    return remarks;
}

uint64_t min_waste_shown(const struct holdings *holdings)
{
    return MAX(touched_bytes(holdings->tree->root) / 500, MIN_WASTE_BYTES);
}

char *waste_advice(const struct holdings *holdings)
{
    bool has[WASTE_KINDS] = {0};
    for (guint i = 0; i < holdings->waste->len; i++) {
        const struct waste *waste = &g_array_index(holdings->waste, struct waste, i);
        has[waste->kind] |= waste->totals.bytes >= min_waste_shown(holdings);
    }
    const char *duplicates = "Equal strings that never change can be one object: keep `-string`, "
                             "which Ruby deduplicates.";
    const char *capacity = "Spare capacity goes if the contents are copied into a new object.";
    if (has[WASTE_DUPLICATE_STRINGS])
        return g_strjoin(" ", duplicates, has[WASTE_SPARE_CAPACITY] ? capacity : NULL, NULL);
    return has[WASTE_SPARE_CAPACITY] ? g_strdup(capacity) : NULL;
}
