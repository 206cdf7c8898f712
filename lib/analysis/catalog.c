#include "analysis/catalog.h"

#include <inttypes.h>
#include <string.h>

#include "analysis/boot_frames.h"
#include "analysis/counts.h"
#include "analysis/gem.h"
#include "base/escape.h"

/*
 * The limit on each part of a frame's title. Every frame gets one, so long names in a small profile
 * could otherwise take much memory.
 */
#define MAX_TITLE_PART 255

/* What one process's indexes stand for, filled in when first asked. */
struct translation {
    const struct name **names;
    const struct stack **stacks;
};

struct pick {
    const struct stack *picked;
    bool is_known;
};

struct catalog {
    const struct profile *profile;
    struct translation *translations;
    guint translation_count;
    GTree *names; /* a tree, since a target could make hashes collide */
    GTree *frames;
    GHashTable *stacks;
    GPtrArray *stack_storage;
    GArray *picks[PICK_COUNT]; /* struct pick, by a stack's id; or NULL */
};

int name_compare(const struct name *a, const struct name *b)
{
    if (a == b)
        return 0;
    return a && b ? strcmp(a->bytes, b->bytes) : COMPARE(a != NULL, b != NULL);
}

static int frame_compare(const void *left, const void *right, G_GNUC_UNUSED void *unused)
{
    const struct frame *a = left, *b = right;
    int order = name_compare(a->file, b->file);
    if (!order)
        order = COMPARE(a->line, b->line);
    if (!order)
        order = name_compare(a->module, b->module);
    return order ? order : name_compare(a->method, b->method);
}

int stack_compare(const struct stack *a, const struct stack *b)
{
    for (; a && b && a != b; a = a->caller, b = b->caller) {
        if (a->frame != b->frame)
            return frame_compare(a->frame, b->frame, NULL);
    }
    return COMPARE(a != NULL, b != NULL);
}

static guint stack_hash(const void *key)
{
    const struct stack *stack = key;
    return pointer_pair_hash(stack->frame, stack->caller);
}

static gboolean stack_equal(const void *left, const void *right)
{
    const struct stack *a = left, *b = right;
    return a->frame == b->frame && a->caller == b->caller;
}

static int bytes_compare(const void *a, const void *b, G_GNUC_UNUSED void *unused)
{
    return strcmp(a, b);
}

void name_init(struct name *name, const char *bytes)
{
    *name = (struct name){.bytes = g_strdup(bytes)};
    g_autofree char *shown = text_for_terminal(bytes);
    name->shown = g_str_equal(shown, bytes) ? name->bytes : g_steal_pointer(&shown);
    name->shortened = strchr(bytes, '/') ? path_shortened(name->shown) : name->shown;
}

void name_clear(struct name *name)
{
    if (name->shown != name->bytes)
        g_free(name->shown);
    g_free(name->bytes);
}

static void name_destroy(void *name)
{
    name_clear(name);
    g_free(name);
}

static void forget_translations(struct catalog *catalog)
{
    for (guint i = 0; i < catalog->translation_count; i++) {
        g_free(catalog->translations[i].names);
        g_free(catalog->translations[i].stacks);
    }
    g_free(catalog->translations);
}

void catalog_turn_to(struct catalog *catalog, const struct profile *profile)
{
    forget_translations(catalog);
    catalog->profile = profile;
    catalog->translation_count = profile->processes->len;
    catalog->translations = g_new0(struct translation, catalog->translation_count);
}

struct catalog *catalog_create(const struct profile *profile)
{
    struct catalog *catalog = g_new0(struct catalog, 1);
    catalog_turn_to(catalog, profile);
    catalog->stack_storage = g_ptr_array_new_with_free_func(g_free);
    catalog->names = g_tree_new_full(bytes_compare, NULL, NULL, name_destroy);
    catalog->frames = g_tree_new_full(frame_compare, NULL, NULL, g_free);
    catalog->stacks = g_hash_table_new(stack_hash, stack_equal);
    return catalog;
}

void catalog_destroy(struct catalog *catalog)
{
    g_hash_table_unref(catalog->stacks);
    g_tree_unref(catalog->frames);
    g_tree_unref(catalog->names);
    g_ptr_array_unref(catalog->stack_storage);
    for (int i = 0; i < PICK_COUNT; i++)
        g_clear_pointer(&catalog->picks[i], g_array_unref);
    forget_translations(catalog);
    g_free(catalog);
}

const struct name *catalog_intern(struct catalog *catalog, const char *bytes)
{
    struct name *name = g_tree_lookup(catalog->names, bytes);
    if (!name) {
        name = g_new(struct name, 1);
        name_init(name, bytes);
        name->id = (guint)g_tree_nnodes(catalog->names) + 1;
        g_tree_insert(catalog->names, name->bytes, name);
    }
    return name;
}

const struct name *catalog_name(struct catalog *catalog, guint process, uint32_t index)
{
    const struct process_profile *source = catalog->profile->processes->pdata[process];
    struct translation *translation = &catalog->translations[process];
    if (!translation->names)
        translation->names = g_new0(const struct name *, source->names->len);
    if (!translation->names[index])
        translation->names[index] = catalog_intern(catalog, process_profile_name(source, index));
    return translation->names[index];
}

const struct name *catalog_file(struct catalog *catalog, guint process, uint32_t index)
{
    return index ? catalog_name(catalog, process, index) : catalog_intern(catalog, NO_RUBY_FRAME);
}

const struct name *catalog_gem(struct catalog *catalog, const struct name *file)
{
    if (!file->gem) {
        bool is_path = strcmp(file->bytes, NO_RUBY_FRAME) != 0;
        g_autofree char *gem = is_path ? gem_of_path(file->bytes) : NULL;
        ((struct name *)file)->gem = gem ? catalog_intern(catalog, gem) : file;
    }
    return file->gem;
}

/* Code evaluated without a file name could be anyone's, and is no place to look. */
static bool is_in_app(struct catalog *catalog, const struct name *file)
{
    return strcmp(catalog_gem(catalog, file)->bytes, GEM_APP) == 0 &&
           strcmp(file->bytes, "(eval)") != 0;
}

static void describe_c_frame(struct catalog *catalog, guint process,
                             const struct profile_frame *saved, struct frame *frame)
{
    const struct process_profile *source = catalog->profile->processes->pdata[process];
    uint32_t path =
        g_array_index(source->native.modules, struct profile_module, saved->module).path;
    frame->module = catalog_name(catalog, process, path);
    frame->file = catalog_name(catalog, process, saved->file);
    frame->line = saved->line;
    if (!saved->method) {
        g_autofree char *module = g_path_get_basename(frame->module->bytes);
        g_autofree char *name =
            g_strdup_printf("%.*s+0x%" PRIx64, MAX_TITLE_PART, module, saved->address);
        frame->method = catalog_intern(catalog, name);
    }
}

static const struct frame *intern_frame(struct catalog *catalog, const struct frame *frame)
{
    struct frame *interned = g_tree_lookup(catalog->frames, frame);
    if (!interned) {
        interned = g_memdup2(frame, sizeof(*frame));
        interned->id = catalog_frame_limit(catalog);
        g_tree_insert(catalog->frames, interned, interned);
    }
    return interned;
}

static const char *before_digits(const char *start, const char *end)
{
    while (end > start && g_ascii_isdigit(end[-1]))
        end--;
    return end;
}

/*
 * Rails compiles a template to a method such as "_app_views_home_html_erb__123_456". The numbers
 * are a hash and an object id, which differ in each process, so they are left out.
 */
static const struct name *without_template_ids(struct catalog *catalog, const struct name *method)
{
    const char *start = method->bytes, *end = start + strlen(start);
    const char *own = end;
    while (own > start && (g_ascii_isalnum(own[-1]) || own[-1] == '_'))
        own--;
    const char *id = before_digits(own, end);
    if (*own != '_' || id == end || id[-1] != '_')
        return method;
    const char *hash = before_digits(own, id - 1), *stem_end = hash;
    while (stem_end > own && stem_end[-1] == '_')
        stem_end--;
    if (hash == id - 1 || hash - stem_end < 2 || stem_end == own)
        return method;
    g_autofree char *stem = g_strndup(start, (size_t)(stem_end - start));
    return catalog_intern(catalog, stem);
}

static const struct frame *translate_frame(struct catalog *catalog, guint process,
                                           const struct profile_frame *saved)
{
    struct frame frame = {.method = catalog_name(catalog, process, saved->method)};
    frame.is_cut = strcmp(frame.method->bytes, PROFILE_TRUNCATED_METHOD) == 0;
    if (frame.is_cut) {
        frame.file = catalog_intern(catalog, "");
    } else if (saved->module) {
        describe_c_frame(catalog, process, saved, &frame);
    } else {
        frame.method = without_template_ids(catalog, frame.method);
        frame.file = catalog_file(catalog, process, saved->file);
        frame.line = saved->line;
        frame.in_app = is_in_app(catalog, frame.file);
    }
    return intern_frame(catalog, &frame);
}

/*
 * How far up a stack to look for its app frame: 0 is the innermost frame, 1 its caller, and 2 that
 * one's caller.
 */
static int app_frame_distance(const struct frame *frame, const struct frame *caller)
{
    bool launched = caller && launcher_hands_over(caller, frame);
    /* A C method has its caller's place, so `load` itself is in the launcher. */
    if (frame->in_app && !(launched && frame->file == caller->file))
        return 0;
    return launched ? 2 : 1;
}

static const struct frame *find_app_frame(const struct frame *frame, const struct stack *caller)
{
    int distance = app_frame_distance(frame, caller ? caller->frame : NULL);
    if (distance == 0)
        return frame;
    if (caller && distance == 2)
        caller = caller->caller;
    return caller ? caller->app_frame : NULL;
}

static struct stack *reserve_stacks(struct catalog *catalog, guint count)
{
    struct stack *storage = g_new(struct stack, count);
    g_ptr_array_add(catalog->stack_storage, storage);
    return storage;
}

/* A new stack is stored in the memory that `*spare` points to. */
static const struct stack *intern_stack(struct catalog *catalog, struct stack **spare,
                                        const struct frame *frame, const struct stack *caller)
{
    struct stack *stack = *spare;
    *stack = (struct stack){.frame = frame, .caller = caller};
    const struct stack *known = g_hash_table_lookup(catalog->stacks, stack);
    if (known)
        return known;
    stack->app_frame = find_app_frame(frame, caller);
    stack->id = catalog_stack_limit(catalog);
    g_hash_table_add(catalog->stacks, stack);
    return (*spare)++;
}

static const struct frame **translate_frames(struct catalog *catalog, guint process)
{
    const struct process_profile *source = catalog->profile->processes->pdata[process];
    const struct frame **frames = g_new(const struct frame *, source->frames->len);
    for (guint i = 0; i < source->frames->len; i++)
        frames[i] = translate_frame(catalog, process,
                                    &g_array_index(source->frames, struct profile_frame, i));
    return frames;
}

uint32_t *catalog_app_frames(struct catalog *catalog, guint process)
{
    const struct process_profile *source = catalog->profile->processes->pdata[process];
    const struct profile_node *nodes = (const void *)source->nodes->data;
    g_autofree const struct frame **frames = translate_frames(catalog, process);
    uint32_t *app_frames = g_new0(uint32_t, source->nodes->len);
    for (guint i = 1; i < source->nodes->len; i++) {
        uint32_t parent = nodes[i].parent;
        int distance =
            app_frame_distance(frames[nodes[i].frame], parent ? frames[nodes[parent].frame] : NULL);
        app_frames[i] =
            distance ? app_frames[distance == 1 ? parent : nodes[parent].parent] : nodes[i].frame;
    }
    return app_frames;
}

static void translate_stacks(struct catalog *catalog, guint process)
{
    const struct process_profile *source = catalog->profile->processes->pdata[process];
    g_autofree const struct frame **frames = translate_frames(catalog, process);
    struct translation *translation = &catalog->translations[process];
    translation->stacks = g_new0(const struct stack *, source->nodes->len);
    struct stack *spare = reserve_stacks(catalog, source->nodes->len);
    for (guint i = 1; i < source->nodes->len; i++) {
        const struct profile_node *node = &g_array_index(source->nodes, struct profile_node, i);
        translation->stacks[i] =
            intern_stack(catalog, &spare, frames[node->frame], translation->stacks[node->parent]);
    }
}

const struct stack *catalog_stack(struct catalog *catalog, guint process, uint32_t node)
{
    if (!catalog->translations[process].stacks)
        translate_stacks(catalog, process);
    return catalog->translations[process].stacks[node];
}

const struct stack *catalog_lone_stack(struct catalog *catalog, guint process, uint32_t node)
{
    const struct process_profile *source = catalog->profile->processes->pdata[process];
    const struct profile_node *nodes = (const void *)source->nodes->data;
    g_autoptr(GArray) frames = g_array_new(FALSE, FALSE, sizeof(struct profile_frame));
    for (; node; node = nodes[node].parent)
        g_array_append_val(frames,
                           g_array_index(source->frames, struct profile_frame, nodes[node].frame));
    struct stack *spare = reserve_stacks(catalog, frames->len);
    const struct stack *stack = NULL;
    for (guint i = frames->len; i-- > 0;) {
        const struct profile_frame *saved = &g_array_index(frames, struct profile_frame, i);
        stack = intern_stack(catalog, &spare, translate_frame(catalog, process, saved), stack);
    }
    return stack;
}

const struct stack *catalog_place(struct catalog *catalog, const char *file, int32_t line)
{
    struct frame frame = {
        .method = catalog_intern(catalog, ""), .file = catalog_intern(catalog, file), .line = line};
    frame.in_app = is_in_app(catalog, frame.file);
    struct stack *spare = reserve_stacks(catalog, 1);
    return intern_stack(catalog, &spare, intern_frame(catalog, &frame), NULL);
}

const struct stack *catalog_stand_in(struct catalog *catalog, const char *method)
{
    struct frame frame = {.method = catalog_intern(catalog, method),
                          .file = catalog_intern(catalog, "")};
    struct stack *spare = reserve_stacks(catalog, 1);
    return intern_stack(catalog, &spare, intern_frame(catalog, &frame), NULL);
}

const struct name *catalog_frame_title(struct catalog *catalog, const struct frame *frame)
{
    if (!frame->title) {
        const char *method = frame->method->bytes;
        const char *path = path_shortened(frame->file->bytes);
        path += strlen(path) - MIN(strlen(path), MAX_TITLE_PART);
        bool says_enough = frame->module || strlen(method) > MAX_TITLE_PART ||
                           strpbrk(method, "#.") || !*path || g_str_equal(path, NO_RUBY_FRAME);
        g_autofree char *longer = says_enough ? NULL : g_strdup_printf("%s (%s)", method, path);
        ((struct frame *)frame)->title = longer ? catalog_intern(catalog, longer) : frame->method;
    }
    return frame->title;
}

const struct stack *catalog_pick(struct catalog *catalog, const struct stack *stack,
                                 enum stack_pick pick, replaces_fn *replaces)
{
    if (!catalog->picks[pick])
        catalog->picks[pick] = g_array_new(FALSE, TRUE, sizeof(struct pick));
    struct pick *picks =
        (void *)g_array_set_size(catalog->picks[pick], catalog_stack_limit(catalog))->data;
    g_autoptr(GPtrArray) unknown = g_ptr_array_new();
    for (; stack && !picks[stack->id].is_known; stack = stack->caller)
        g_ptr_array_add(unknown, (void *)stack);
    const struct stack *picked = stack ? picks[stack->id].picked : NULL;
    for (guint i = unknown->len; i-- > 0;) {
        stack = unknown->pdata[i];
        picked = replaces(stack, picked) ? stack : picked;
        picks[stack->id] = (struct pick){picked, true};
    }
    return picked;
}

guint catalog_frame_limit(const struct catalog *catalog)
{
    return (guint)g_tree_nnodes(catalog->frames) + 1;
}

guint catalog_stack_limit(const struct catalog *catalog)
{
    return g_hash_table_size(catalog->stacks) + 1;
}
