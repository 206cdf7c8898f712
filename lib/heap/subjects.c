#include "heap/subjects.h"

#include "heap/paths.h"

enum verdict {
    UNTRIED,
    NO,
    YES,
};

static bool is_module_named(const struct heap *heap, uint32_t object, uint32_t name)
{
    return heap_is_module(heap_at(heap, object)) && heap_detail(heap, object)->name == name;
}

bool subjects_has_class(const struct heap *heap, uint32_t name)
{
    for (uint32_t i = 1; name && i < heap->first_root; i++) {
        if (heap_class_name(heap, i) == name || is_module_named(heap, i, name))
            return true;
    }
    return false;
}

static bool descends_from(const struct heap *heap, uint32_t class_object, uint32_t name)
{
    for (int i = 0; class_object && i < HEAP_MAX_ANCESTORS; i++) {
        /* An included module is among the ancestors as a hidden class, whose class it is. */
        const struct heap_object *at = heap_at(heap, class_object);
        if (is_module_named(heap, at->type == HEAP_ICLASS ? at->class_object : class_object, name))
            return true;
        class_object = heap_detail(heap, class_object)->superclass;
    }
    return false;
}

void subjects_mark_descendants(const struct heap *heap, uint32_t name, bool *subjects)
{
    SCOPED_LARGE uint8_t *verdicts = large_new(uint8_t, heap_size(heap));
    for (uint32_t i = 1; i < heap->first_root; i++) {
        uint32_t class_object = heap_at(heap, i)->class_object;
        if (!verdicts[class_object])
            verdicts[class_object] = descends_from(heap, class_object, name) ? YES : NO;
        subjects[i] = heap_class_name(heap, i) == name ||
                      (verdicts[class_object] == YES && heap_at(heap, i)->type < HEAP_IMEMO);
    }
}

struct matcher {
    struct paths *paths;
    const char *name;
    GRegex *pattern;
    LARGE_LIST(uint8_t) verdicts; /* by path */
};

static char *plain_name(const char *name)
{
    static const char *const suffixes[] = {SUFFIX_OF_CONSTANTS, SUFFIX_OF_ANCESTORS,
                                           SUFFIX_OF_METHODS, SUFFIX_OF_CACHES};
    GString *text = g_string_new(g_str_has_prefix(name, "::") ? name + 2 : name);
    g_string_replace(text, " -> ", " → ", 0);
    g_string_replace(text, " → ...", " → …", 0);
    for (size_t i = 0; i < G_N_ELEMENTS(suffixes); i++) {
        if (g_str_has_suffix(text->str, suffixes[i]))
            g_string_truncate(text, text->len - strlen(suffixes[i]));
    }
    return g_string_free(text, FALSE);
}

/* NULL if the name is too long for a regular expression. */
static GRegex *pattern_of(const char *name)
{
    g_autoptr(GString) text = g_string_new("^");
    while (*name) {
        const char *entry = "[*]";
        const char *steps = " → …";
        if (g_str_has_prefix(name, entry)) {
            g_string_append(text, "\\[[^]]*]");
            name += strlen(entry);
        } else if (g_str_has_prefix(name, steps)) {
            g_string_append(text, "(?:[ .[].*)?");
            name += strlen(steps);
        } else {
            g_string_append_printf(text, "\\x%02x", (uint8_t)*name++);
        }
    }
    g_string_append(text, "\\z");
    return g_regex_new(text->str, G_REGEX_RAW | G_REGEX_DOTALL, 0, NULL);
}

static bool matches(struct matcher *matcher, uint32_t path)
{
    while (matcher->verdicts.count <= path)
        list_push(&matcher->verdicts, UNTRIED);
    if (matcher->verdicts.at[path] == UNTRIED) {
        g_autofree char *text = path_text(matcher->paths, path);
        g_autofree char *owner = path_owner(matcher->paths, path);
        bool fits = g_str_equal(owner, matcher->name) ||
                    (matcher->pattern && g_regex_match(matcher->pattern, text, 0, NULL));
        matcher->verdicts.at[path] = path && fits ? YES : NO;
    }
    return matcher->verdicts.at[path] == YES;
}

static uint32_t mark_held(const struct routes *routes, struct matcher *matcher, uint32_t parent,
                          bool *subjects)
{
    const struct heap *heap = routes->heap;
    struct edges edges = edges_of(heap, parent);
    /* What is inside a subject has a path that starts the same, and is no further subject. */
    if (edges.count == (edges.class_object != 0) ||
        matches(matcher, path_to(matcher->paths, parent)))
        return 0;
    uint32_t marked = 0;
    for (uint64_t i = 0; i < edges.count; i++) {
        struct heap_name edge = edge_at(&edges, i);
        struct route route = routes->to[edge.target];
        bool has_path = label_is_name(edge.label) ||
                        (route.parent == parent && route.label == edge.label) ||
                        (!edge.label && heap_is_collection(heap_at(heap, parent)));
        if (!has_path || subjects[edge.target])
            continue;
        /* `leaks` names a local variable by its method alone, whichever Fiber has it. */
        subjects[edge.target] = matches(matcher, path_along(matcher->paths, parent, edge)) ||
                                (label_is_local(heap, edge.label) &&
                                 g_str_equal(heap_text(heap, edge.label), matcher->name));
        marked += subjects[edge.target];
    }
    return marked;
}

uint32_t subjects_mark_holder(const struct routes *routes, const char *name, bool *subjects)
{
    SCOPED(paths) paths = paths_create(routes);
    g_autofree char *plain = plain_name(name);
    g_autoptr(GRegex) pattern = pattern_of(plain);
    struct matcher matcher = {.paths = paths, .name = plain, .pattern = pattern};
    uint32_t marked = 0;
    for (uint32_t i = 0; i < routes->count; i++)
        marked += mark_held(routes, &matcher, routes->order[i], subjects);
    large_free(matcher.verdicts.at);
    return marked;
}
