#include "heap/paths.h"

#include <string.h>

#define MAX_STEPS 24
#define MAX_CYCLE_LENGTH 8
#define MIN_ALIKE 4
#define ARROW " → "

enum form {
    FORM_MODULE,
    FORM_LABEL,
    FORM_ITEM,
    FORM_CLASS,
    FORM_INSTANCE,
    FORM_BLOCK,
    FORM_ROOT,
    FORM_STACK,
    FORM_THREADS,
    FORM_DEAD_THREAD,
    FORM_AND_SO_ON,
};

struct step {
    uint32_t before; /* a path, or 0 */
    uint32_t form;
    uint32_t text;
    int32_t line;
    /* Not part of what makes it the same. */
    uint32_t class_name;
    uint32_t depth;
    uint32_t number;
};

struct paths {
    const struct heap *heap;
    const struct routes *routes;
    GPtrArray *steps;
    GHashTable *known;
    uint32_t *by_object;
};

static guint step_hash(const void *item)
{
    const struct step *step = item;
    return ((step->before * 31U + step->form) * 1000003U + step->text) * 8191U + (guint)step->line;
}

static gboolean step_equal(const void *a, const void *b)
{
    return memcmp(a, b, offsetof(struct step, class_name)) == 0;
}

struct paths *paths_create(const struct routes *routes)
{
    struct paths *paths = g_new0(struct paths, 1);
    paths->heap = routes->heap;
    paths->routes = routes;
    paths->steps = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(paths->steps, g_new0(struct step, 1));
    paths->known = g_hash_table_new(step_hash, step_equal);
    paths->by_object = large_new(uint32_t, heap_size(routes->heap));
    return paths;
}

void paths_destroy(struct paths *paths)
{
    g_hash_table_unref(paths->known);
    g_ptr_array_unref(paths->steps);
    large_free(paths->by_object);
    g_free(paths);
}

static const struct step *step_at(const struct paths *paths, uint32_t path)
{
    return paths->steps->pdata[path];
}

static uint32_t intern(struct paths *paths, struct step step)
{
    const struct step *known = g_hash_table_lookup(paths->known, &step);
    if (known)
        return known->number;
    step.depth = step_at(paths, step.before)->depth + 1;
    step.number = paths->steps->len;
    g_ptr_array_add(paths->steps, g_memdup2(&step, sizeof(step)));
    g_hash_table_add(paths->known, paths->steps->pdata[step.number]);
    return step.number;
}

uint32_t path_and_so_on(struct paths *paths, uint32_t path)
{
    if (step_at(paths, path)->form == FORM_AND_SO_ON)
        return path;
    return intern(paths, (struct step){.before = path, .form = FORM_AND_SO_ON});
}

static uint32_t extend(struct paths *paths, struct step step, uint32_t object)
{
    step.class_name = heap_class_name(paths->heap, object);
    /* Collections nest without being a chain, so only a longer run of them counts as one. */
    int allowed = heap_is_collection(heap_at(paths->heap, object)) ? 2 : 0;
    uint32_t earlier = step.before;
    for (int i = 0; earlier && i < MAX_CYCLE_LENGTH;
         i++, earlier = step_at(paths, earlier)->before) {
        const struct step *at = step_at(paths, earlier);
        if (at->form == step.form && at->text == step.text && at->line == step.line &&
            at->class_name == step.class_name && allowed-- == 0)
            return path_and_so_on(paths, earlier);
    }
    if (step_at(paths, step.before)->depth >= MAX_STEPS)
        return path_and_so_on(paths, step.before);
    return intern(paths, step);
}

/* Whether a thread or a fiber is running. If it is not, it is named after what holds it. */
static bool is_running(const struct paths *paths, uint32_t stack)
{
    return heap_is_thread(paths->heap, stack) ? !heap_is_dead_thread(paths->heap, stack)
                                              : paths->routes->tiers[stack] == TIER_STACK;
}

static bool label_starts_path(const struct paths *paths, uint32_t parent, uint32_t label)
{
    const struct heap *heap = paths->heap;
    /* Only the labels of threads' locals start with a capital. */
    return parent == heap->root ||
           ((g_ascii_isupper(heap_text(heap, label)[0]) || label_is_local(heap, label)) &&
            is_running(paths, parent));
}

/* False if the edge adds nothing. */
static bool choose_step(const struct paths *paths, uint32_t parent, struct heap_name edge,
                        struct step *step)
{
    const struct heap *heap = paths->heap;
    const struct heap_object *from = heap_at(heap, parent);
    if (edge.label == LABEL_OWN_NAME) {
        *step = (struct step){.form = FORM_MODULE, .text = heap_detail(heap, edge.target)->name};
    } else if (label_is_name(edge.label)) {
        step->before = label_starts_path(paths, parent, edge.label) ? 0 : step->before;
        step->form = FORM_LABEL;
        step->text = edge.label;
    } else if (parent == heap->root) {
        *step = (struct step){.form = heap_is_stack(heap, edge.target) ? FORM_STACK : FORM_ROOT,
                              .text = heap_detail(heap, edge.target)->name};
    } else if (heap_is_thread(heap, edge.target) && is_running(paths, edge.target) &&
               paths->routes->tiers[parent] > TIER_NAMED && !heap_is_dead_thread(heap, parent)) {
        *step = (struct step){.form = FORM_THREADS};
    } else if (!edge.label && from->type != HEAP_ROOT && heap_is_stack(heap, parent)) {
        *step = (struct step){.before = is_running(paths, parent) ? 0 : step->before,
                              .form = FORM_STACK};
    } else if (heap_is_hidden(heap, edge.target) || from->type == HEAP_STRING) {
        return false;
    } else if (edge.label == LABEL_CLASS) {
        step->form = FORM_CLASS;
    } else if (heap_is_collection(from)) {
        step->form = FORM_ITEM;
    } else if (heap_is_dead_thread(heap, edge.target)) {
        step->form = FORM_DEAD_THREAD;
    } else {
        step->form = FORM_INSTANCE;
        step->text = heap_class_name(heap, edge.target);
        return !heap_detail(heap, edge.target)->file;
    }
    return true;
}

uint32_t path_after(struct paths *paths, uint32_t path, uint32_t parent, struct heap_name edge)
{
    struct step step = {.before = path};
    if (choose_step(paths, parent, edge, &step))
        path = extend(paths, step, edge.target);
    const struct heap_detail *code = heap_detail(paths->heap, edge.target);
    if (!code->file || heap_is_hidden(paths->heap, edge.target))
        return path;
    step =
        (struct step){.before = path, .form = FORM_BLOCK, .text = code->file, .line = code->line};
    return extend(paths, step, edge.target);
}

uint32_t path_to(struct paths *paths, uint32_t object)
{
    if (paths->by_object[object] || object == paths->heap->root)
        return paths->by_object[object];
    const struct route *routes = paths->routes->to;
    SCOPED_LARGE index_list pending = {0};
    for (uint32_t at = object; at != paths->heap->root && !paths->by_object[at];
         at = routes[at].parent)
        list_push(&pending, at);
    for (guint i = pending.count; i-- > 0;) {
        uint32_t at = pending.at[i];
        paths->by_object[at] =
            path_after(paths, paths->by_object[routes[at].parent], routes[at].parent,
                       (struct heap_name){at, routes[at].label});
    }
    return paths->by_object[object];
}

uint32_t path_along(struct paths *paths, uint32_t parent, struct heap_name edge)
{
    return path_after(paths, path_to(paths, parent), parent, edge);
}

static void append_label(GString *text, const char *label, bool after_module)
{
    bool is_constant = g_str_has_prefix(label, "::");
    if (is_constant && after_module && g_str_equal(text->str, "Object"))
        g_string_assign(text, label + 2);
    else if (!text->len || (is_constant && after_module) || label[0] == '[' || label[0] == '.')
        g_string_append(text, label);
    else
        g_string_append_printf(text, ARROW "%s", is_constant ? label + 2 : label);
}

static void append_root(GString *text, const char *kind)
{
    if (g_str_equal(kind, "end_proc"))
        g_string_append(text, "(at_exit)");
    else if (g_str_has_suffix(kind, "finalizers"))
        g_string_append_printf(text, "(%s)", kind);
    else
        g_string_append_printf(text, "(root %s)", kind);
}

static void append_step(const struct paths *paths, const struct step *step, GString *text)
{
    const char *word = heap_text(paths->heap, step->text);
    const char *arrow = text->len ? ARROW : "";
    if (step->form == FORM_MODULE)
        g_string_append(text, word);
    else if (step->form == FORM_LABEL)
        append_label(text, word, step->before && step_at(paths, step->before)->form == FORM_MODULE);
    else if (step->form == FORM_ITEM)
        g_string_append(text, "[*]");
    else if (step->form == FORM_CLASS)
        g_string_append(text, ".class");
    else if (step->form == FORM_INSTANCE)
        g_string_append_printf(text, word[0] == '(' ? "%s%s" : "%s(%s)", arrow, word);
    else if (step->form == FORM_BLOCK)
        g_string_append_printf(text, "%sblock at %s:%d", arrow, word, step->line);
    else if (step->form == FORM_ROOT)
        append_root(text, word);
    else if (step->form == FORM_DEAD_THREAD)
        g_string_append_printf(text, "%s(dead Thread)", arrow);
    else if (step->form == FORM_STACK)
        g_string_append_printf(text, "%s(stack)", arrow);
    else if (step->form == FORM_THREADS)
        g_string_append(text, "Thread.list");
    else
        g_string_append(text, ARROW "…");
}

/* Fills `steps` from the last to the first, and returns how many there are. */
static size_t list_steps(const struct paths *paths, uint32_t path,
                         const struct step *steps[MAX_STEPS + 1])
{
    size_t count = 0;
    for (; path; path = step_at(paths, path)->before)
        steps[count++] = step_at(paths, path);
    return count;
}

char *path_text(const struct paths *paths, uint32_t path)
{
    const struct step *steps[MAX_STEPS + 1];
    GString *text = g_string_new(NULL);
    for (size_t i = list_steps(paths, path, steps); i-- > 0;)
        append_step(paths, steps[i], text);
    return g_string_free(text, FALSE);
}

bool path_is_in_chain(const struct paths *paths, uint32_t path)
{
    while (path && step_at(paths, path)->form != FORM_AND_SO_ON)
        path = step_at(paths, path)->before;
    return path != 0;
}

/* Nobody searches for the variables inside a library's collections, such as a Set's @hash. */
static bool is_container_class(const char *name)
{
    static const char *const names[] = {"Set", "SortedSet", "OpenStruct", "SimpleDelegator", NULL};
    return g_strv_contains(names, name) || g_str_has_prefix(name, "Concurrent::") ||
           g_str_has_prefix(name, "Thread::");
}

static char *owner_of_local(const char *label)
{
    if (g_str_has_prefix(label, LOCAL_PREFIX))
        label += strlen(LOCAL_PREFIX);
    const char *place = strstr(label, " at ");
    return place ? g_strndup(label, (gsize)(place - label)) : g_strdup(label);
}

/* NULL if the step is not a name that the program's code has. */
static char *owner_of_step(const struct paths *paths, const struct step *step)
{
    const struct heap *heap = paths->heap;
    const struct step *before = step_at(paths, step->before);
    const char *word = heap_text(heap, step->text);
    bool in_module = step->before && before->form == FORM_MODULE;
    const char *scope = heap_text(heap, in_module ? before->text : before->class_name);
    if (step->form == FORM_BLOCK && step->before && before->form == FORM_ROOT)
        return path_text(paths, step->number);
    if (step->form == FORM_MODULE)
        return g_strdup(word);
    if (step->form != FORM_LABEL || word[0] == '[')
        return NULL;
    if (label_is_local(heap, step->text))
        return owner_of_local(word);
    if (word[0] == ':')
        return in_module && !g_str_equal(scope, "Object") ? g_strconcat(scope, word, NULL)
                                                          : g_strdup(word + 2);
    /* The link from one node to the next says less than the variable that has the first. */
    if (word[0] == '@' || word[0] == '.')
        return !in_module && (is_container_class(scope) || before->class_name == step->class_name)
                   ? NULL
                   : g_strconcat(scope, in_module ? "." : "#", word + (word[0] == '.'), NULL);
    if (step->before && before->form == FORM_BLOCK)
        return g_strdup_printf("%s in the block at %s:%d", word, heap_text(heap, before->text),
                               before->line);
    return g_strdup(word);
}

char *path_owner(const struct paths *paths, uint32_t path)
{
    for (uint32_t at = path; at; at = step_at(paths, at)->before) {
        char *owner = owner_of_step(paths, step_at(paths, at));
        if (owner)
            return owner;
    }
    return path_text(paths, path);
}

static uint32_t without_keys(struct paths *paths, uint32_t path)
{
    const struct step *steps[MAX_STEPS + 1];
    uint32_t result = 0;
    for (size_t i = list_steps(paths, path, steps); i-- > 0;) {
        struct step step = *steps[i];
        if (step.form == FORM_LABEL && heap_text(paths->heap, step.text)[0] == '[')
            step = (struct step){.form = FORM_ITEM, .class_name = step.class_name};
        step.before = result;
        result = intern(paths, step);
    }
    return result;
}

void paths_fold_alike(struct paths *paths, struct weighed_path *list, size_t count)
{
    SCOPED_LARGE uint32_t *patterns = large_new(uint32_t, count);
    for (size_t i = 0; i < count; i++)
        patterns[i] = without_keys(paths, list[i].path);
    SCOPED_LARGE uint64_t *weights = large_new(uint64_t, paths->steps->len);
    SCOPED_LARGE uint32_t *members = large_new(uint32_t, paths->steps->len);
    for (size_t i = 0; i < count; i++) {
        weights[patterns[i]] += list[i].weight;
        members[patterns[i]]++;
    }
    for (size_t i = 0; i < count; i++) {
        /* One stands out if it has a third of the weight. */
        if (members[patterns[i]] >= MIN_ALIKE && list[i].weight <= weights[patterns[i]] / 3)
            list[i].path = patterns[i];
    }
}
