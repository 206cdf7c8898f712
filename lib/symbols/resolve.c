#include "symbols/resolve.h"

#include <inttypes.h>

#include "base/log.h"
#include "debuginfo/source_lookup.h"

/* Only a damaged or hostile debug file inlines deeper, and stacks have a limit on their depth. */
#define MAX_INLINED 32

struct resolver {
    struct process_profile *process;
    const struct resolve_options *options;
    GArray **expansions; /* by old frame: the new ones (uint32_t), outermost first */
    GHashTable *frames;  /* by method, file, line and module */
    GHashTable *nodes;   /* by parent and frame */
};

/* What an unresolved stack node turns into. */
struct outcome {
    bool needed;
    bool in_ruby; /* it, or one of its callers, is a Ruby frame */
    bool hidden;
    uint32_t node;
    uint32_t depth;
};

char *unnamed_function(const char *module_path, uint64_t address)
{
    g_autofree char *name = g_path_get_basename(module_path);
    return g_strdup_printf("%s+0x%" PRIx64, name, address);
}

static struct profile_frame frame_at(const struct process_profile *process, uint32_t index)
{
    return g_array_index(process->frames, struct profile_frame, index);
}

static const struct profile_module *module_at(const struct process_profile *process, uint32_t index)
{
    return &g_array_index(process->native.modules, struct profile_module, index);
}

static uint32_t intern_frame(struct resolver *resolver, struct profile_frame frame)
{
    char *key = g_strdup_printf("%u %u %d %u", frame.method, frame.file, frame.line, frame.module);
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(resolver->frames, key));
    if (!index) {
        index = resolver->process->frames->len;
        g_array_append_val(resolver->process->frames, frame);
    }
    g_hash_table_insert(resolver->frames, key, GUINT_TO_POINTER(index));
    return index;
}

static GArray *expand(struct resolver *resolver, struct profile_frame frame,
                      const struct source_place *place)
{
    struct process_profile *process = resolver->process;
    const char *path = process_profile_name(process, module_at(process, frame.module)->path);
    g_autofree char *unnamed = unnamed_function(path, frame.address);
    GArray *expansion = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    for (guint i = place->frames->len; i-- > 0;) {
        const struct source_frame *source = &g_array_index(place->frames, struct source_frame, i);
        if (i > MAX_INLINED && i + 1 < place->frames->len)
            continue;
        frame.method =
            process_profile_intern(process, source->function ? source->function : unnamed);
        frame.file = source->file ? process_profile_intern(process, source->file) : 0;
        frame.line = (int32_t)MIN(source->line, G_MAXINT32);
        uint32_t index = intern_frame(resolver, frame);
        g_array_append_val(expansion, index);
    }
    return expansion;
}

G_GNUC_PRINTF(2, 3) static void note(struct process_profile *process, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sentence = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    if (g_ptr_array_find_with_equal_func(process->native.notes, sentence, g_str_equal, NULL))
        g_free(sentence);
    else
        g_ptr_array_add(process->native.notes, sentence);
}

/* Without a build id, the extent of its segments is all that can tell one build from another. */
static bool has_same_extent(const struct elf_image *image, const struct profile_module *module)
{
    size_t count;
    const struct elf_segment *last = &elf_image_segments(image, &count)[0];
    last += count - 1;
    return !elf_image_build_id(image) &&
           module->base + last->address + last->memory_size == module->end;
}

static void find_files(struct process_profile *process, const struct profile_module *module,
                       const struct debug_search *search, struct debug_file **own,
                       struct debug_file **debug)
{
    const char *path = search->module_path;
    const char *id = module->build_id ? process_profile_name(process, module->build_id) : NULL;
    /* The build id becomes part of a path and of a URL, so it must be plain hexadecimal. */
    if (id && (strlen(id) < 4 || id[strspn(id, "0123456789abcdef")])) {
        log_debug("ignoring the malformed build id of %s", path);
        id = NULL;
    }
    *own = debug_file_of_module(id, search);
    if (*own && !id && !has_same_extent((*own)->image, module)) {
        g_ptr_array_add(search->refused, g_strdup(path));
        g_clear_pointer(own, debug_file_destroy);
    } else if (*own && !id) {
        note(process, "%s has no build id, so its names are right only if the file is unchanged",
             path);
    }
    if (!*own)
        *debug = debug_file_find_by_id(id, search);
    else if (!elf_image_has_dwarf((*own)->image))
        *debug = debug_file_find((*own)->image, search);

    for (guint i = 0; !*debug && i < search->refused->len; i++)
        note(process, "%s was not used: it is of another build than the %s that was recorded%s%s",
             (const char *)search->refused->pdata[i], path, id ? ", whose build id is " : "",
             id ? id : "");
    if (!*own && !*debug)
        note(process,
             "%s (build id %s) was not found, so its frames have no names; set MEMPROF_DEBUG_PATH "
             "to a folder with that file or its debug file",
             path, id ? id : "none");
}

/* `frames` are the module's, as indexes. */
static void resolve_module(struct resolver *resolver, uint32_t index, const GArray *frames)
{
    struct process_profile *process = resolver->process;
    const struct profile_module *module = module_at(process, index);
    g_autofree char *path = g_strdup(process_profile_name(process, module->path));
    g_autoptr(GPtrArray) refused = g_ptr_array_new_with_free_func(g_free);
    struct debug_search search = {resolver->options->open_in_target, resolver->options->context,
                                  path, refused, false};
    SCOPED(debug_file) own = NULL;
    SCOPED(debug_file) debug = NULL;
    find_files(process, module, &search, &own, &debug);
    log_debug("naming %u C frames of %s from the file %s and the debug file %s", frames->len, path,
              own ? own->path : "(none)", debug ? debug->path : "(none)");

    g_autofree uint64_t *calls = g_new(uint64_t, frames->len);
    for (guint i = 0; i < frames->len; i++)
        calls[i] = frame_at(process, g_array_index(frames, uint32_t, i)).address - 1;
    g_autoptr(GArray) places = source_places_create(calls, frames->len);
    struct source_files files = {own ? own->image : NULL, debug, &search};
    SCOPED(error) error = own || debug ? source_lookup(&files, places) : NULL;
    for (guint i = 0; !own && !debug && i < places->len; i++)
        g_array_set_size(g_array_index(places, struct source_place, i).frames, 1);
    if (error)
        note(process, "%s: %s", path, error->message);

    const struct debug_file *sections = own ? own : debug;
    for (guint i = 0; i < frames->len; i++) {
        uint32_t frame = g_array_index(frames, uint32_t, i);
        const struct source_place *place =
            &g_array_index(places, struct source_place, source_places_search(places, calls[i]));
        resolver->expansions[frame] = sections && elf_image_is_plt(sections->image, calls[i])
                                          ? g_array_new(FALSE, FALSE, sizeof(uint32_t))
                                          : expand(resolver, frame_at(process, frame), place);
    }
}

static struct profile_node node_at(const struct process_profile *process, uint32_t index)
{
    return g_array_index(process->nodes, struct profile_node, index);
}

/* Ruby's own C frames are hidden only where there are Ruby frames to show instead. */
static struct outcome *plan_nodes(const struct resolver *resolver)
{
    const struct process_profile *process = resolver->process;
    struct outcome *outcomes = g_new0(struct outcome, process->nodes->len);
    for (guint i = 0; i < process->native.rows->len; i++) {
        uint32_t node = g_array_index(process->native.rows, struct native_row, i).stack;
        for (; node && !outcomes[node].needed; node = node_at(process, node).parent)
            outcomes[node].needed = true;
    }
    for (guint i = 1; i < process->nodes->len; i++) {
        uint32_t module = frame_at(process, node_at(process, i).frame).module;
        outcomes[i].in_ruby = !module || outcomes[node_at(process, i).parent].in_ruby;
        outcomes[i].hidden = module && outcomes[i].in_ruby &&
                             !resolver->options->interpreter_frames &&
                             module_at(process, module)->is_interpreter;
    }
    return outcomes;
}

static void resolve_frames(struct resolver *resolver, const struct outcome *outcomes)
{
    const struct process_profile *process = resolver->process;
    guint module_count = process->native.modules->len;
    g_autofree GArray **by_module = g_new0(GArray *, module_count);
    g_autofree bool *listed = g_new0(bool, process->frames->len);
    for (guint i = 1; i < process->nodes->len; i++) {
        uint32_t index = node_at(process, i).frame;
        struct profile_frame frame = frame_at(process, index);
        if (!outcomes[i].needed || outcomes[i].hidden || !frame.module || frame.method ||
            listed[index])
            continue;
        listed[index] = true;
        if (!by_module[frame.module])
            by_module[frame.module] = g_array_new(FALSE, FALSE, sizeof(uint32_t));
        g_array_append_val(by_module[frame.module], index);
    }
    for (guint module = 0; module < module_count; module++) {
        g_autoptr(GArray) frames = by_module[module];
        if (frames)
            resolve_module(resolver, module, frames);
    }
}

static void push_frame(struct resolver *resolver, struct outcome *outcome, uint32_t frame)
{
    if (outcome->depth == PROFILE_MAX_STACK_DEPTH)
        return;
    void *key = (void *)((uint64_t)outcome->node << 32 | (frame ^ outcome->node * 0x9e3779b1U));
    uint32_t index = GPOINTER_TO_UINT(g_hash_table_lookup(resolver->nodes, key));
    if (!index) {
        struct profile_node node = {outcome->node, frame};
        index = resolver->process->nodes->len;
        g_array_append_val(resolver->process->nodes, node);
        g_hash_table_insert(resolver->nodes, key, GUINT_TO_POINTER(index));
    }
    outcome->node = index;
    outcome->depth++;
}

static void rebuild_node(struct resolver *resolver, struct outcome *outcomes, uint32_t index)
{
    struct profile_node old = node_at(resolver->process, index);
    struct outcome *outcome = &outcomes[index];
    /* C frames outside the first Ruby frame only start the program or thread, so drop them. */
    if (resolver->options->interpreter_frames || outcomes[old.parent].in_ruby == outcome->in_ruby) {
        outcome->node = outcomes[old.parent].node;
        outcome->depth = outcomes[old.parent].depth;
    }
    const GArray *expansion = resolver->expansions[old.frame];
    if (outcome->hidden)
        return;
    if (!expansion)
        push_frame(resolver, outcome,
                   intern_frame(resolver, frame_at(resolver->process, old.frame)));
    for (guint i = 0; expansion && i < expansion->len; i++)
        push_frame(resolver, outcome, g_array_index(expansion, uint32_t, i));
}

void profile_resolve(struct process_profile *process, const struct resolve_options *options)
{
    if (!process->native.rows->len)
        return;
    guint frame_count = process->frames->len, node_count = process->nodes->len;
    g_autofree GArray **expansions = g_new0(GArray *, frame_count);
    g_autoptr(GHashTable) frames = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) nodes = g_hash_table_new(NULL, NULL);
    struct resolver resolver = {process, options, expansions, frames, nodes};

    g_autofree struct outcome *outcomes = plan_nodes(&resolver);
    resolve_frames(&resolver, outcomes);
    for (guint i = 1; i < node_count; i++) {
        if (outcomes[i].needed)
            rebuild_node(&resolver, outcomes, i);
    }
    for (guint i = 0; i < process->native.rows->len; i++) {
        struct native_row *row = &g_array_index(process->native.rows, struct native_row, i);
        if (outcomes[row->stack].node)
            row->stack = outcomes[row->stack].node;
    }
    for (guint i = 0; i < frame_count; i++)
        g_clear_pointer(&expansions[i], g_array_unref);
}
