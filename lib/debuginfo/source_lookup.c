#include "debuginfo/source_lookup.h"

#include <string.h>

#include "base/clock.h"
#include "base/log.h"
#include "debuginfo/debug_companion.h"
#include "debuginfo/demangle.h"
#include "debuginfo/elf_file.h"
#include "debuginfo/isolate.h"
#include "debuginfo/source_scan.h"

#define READ_TIMEOUT SECONDS(60)
#define MEMORY_LIMIT ((uint64_t)2 << 30)
#define REPLY_BYTES(places) ((1U << 17) + (size_t)(places)*1024)
#define MAX_TEXT_LENGTH 1024
#define MAX_FRAMES 64

struct request {
    const struct source_files *files;
    GArray *places;
    int dwarf_fd; /* -1 for the symbol tables alone */
    int companion_fd;
};

static void frame_clear(void *pointer)
{
    struct source_frame *frame = pointer;
    g_free(frame->function);
    g_free(frame->file);
}

static void place_clear(void *place)
{
    g_array_unref(((struct source_place *)place)->frames);
}

static struct source_place *place_at(const GArray *places, guint index)
{
    return &g_array_index(places, struct source_place, index);
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

GArray *source_places_create(const uint64_t *addresses, size_t count)
{
    g_autoptr(GArray) sorted = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    g_array_sort(g_array_append_vals(sorted, addresses, (guint)count), compare_addresses);
    GArray *places = g_array_new(FALSE, FALSE, sizeof(struct source_place));
    g_array_set_clear_func(places, place_clear);
    for (guint i = 0; i < sorted->len; i++) {
        struct source_place place = {.address = g_array_index(sorted, uint64_t, i)};
        if (i && place.address == g_array_index(sorted, uint64_t, i - 1))
            continue;
        place.frames = g_array_new(FALSE, TRUE, sizeof(struct source_frame));
        g_array_set_clear_func(place.frames, frame_clear);
        g_array_append_val(places, place);
    }
    return places;
}

guint source_places_search(const GArray *places, uint64_t address)
{
    guint low = 0, high = places->len;
    while (low < high) {
        guint middle = low + (high - low) / 2;
        if (place_at(places, middle)->address < address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct elf_image *image_with_dwarf(const struct source_files *files)
{
    if (files->debug && elf_image_has_dwarf(files->debug->image))
        return files->debug->image;
    return files->image && elf_image_has_dwarf(files->image) ? files->image : NULL;
}

const char *source_files_kind(const struct source_files *files)
{
    if (image_with_dwarf(files))
        return "dwarf";
    if ((files->debug && elf_image_has_symtab(files->debug->image)) ||
        (files->image && elf_image_has_symtab(files->image)))
        return "symtab";
    return files->image && files->image->dynsym.count ? "dynsym" : "none";
}

struct symbol_match {
    const char *name;
    struct elf_symbol symbol;
};

struct symbol_search {
    const GArray *places;
    struct symbol_match *matches;
};

/* Among aliases, prefer an exported name with no leading underscore: it is the familiar one. */
static bool is_better(const struct symbol_match *match, const struct symbol_match *other)
{
    if (!other->name || match->symbol.size != other->symbol.size)
        return !other->name || match->symbol.size < other->symbol.size;
    if (match->symbol.exported != other->symbol.exported)
        return match->symbol.exported;
    size_t underscores = strspn(match->name, "_"), others = strspn(other->name, "_");
    return underscores != others ? underscores < others : strlen(match->name) < strlen(other->name);
}

/* Only a symbol that contains the address counts: the nearest one before it is often wrong. */
static void match_symbol(void *context, const char *name, struct elf_symbol symbol)
{
    const struct symbol_search *search = context;
    struct symbol_match match = {name, symbol};
    for (guint at = source_places_search(search->places, symbol.address);
         at < search->places->len &&
         place_at(search->places, at)->address - symbol.address < symbol.size;
         at++) {
        if (is_better(&match, &search->matches[at]))
            search->matches[at] = match;
    }
}

static void name_from_symbols(const struct source_files *files, GArray *places)
{
    g_autofree struct symbol_match *matches = g_new0(struct symbol_match, places->len);
    struct symbol_search search = {places, matches};
    if (files->image)
        elf_image_visit_symbols(files->image, match_symbol, &search);
    if (files->debug)
        elf_image_visit_symbols(files->debug->image, match_symbol, &search);
    for (guint i = 0; i < places->len; i++) {
        struct source_place *place = place_at(places, i);
        g_array_set_size(place->frames, MAX(place->frames->len, 1));
        struct source_frame *outermost =
            &g_array_index(place->frames, struct source_frame, place->frames->len - 1);
        const char *name = matches[i].name;
        place->symbol_start = matches[i].symbol.address;
        /* DWARF gives a C++ function that is local to its file no mangled name. */
        if (name && (!outermost->function || (g_str_has_prefix(name, "_Z") &&
                                              !g_str_has_prefix(outermost->function, "_Z")))) {
            g_free(outermost->function);
            outermost->function = g_strdup(name);
        }
    }
}

/*
 * The reply is an error text and then the places. A text is its number: 0 is none, and the next
 * unused one is followed by the length and the bytes.
 */
struct reply_writer {
    GByteArray *bytes;
    GHashTable *numbers;
};

static void put_number(struct reply_writer *writer, uint64_t value, size_t size)
{
    g_byte_array_append(writer->bytes, (const uint8_t *)&value, (guint)size);
}

static void put_text(struct reply_writer *writer, const char *text)
{
    guint number = text ? GPOINTER_TO_UINT(g_hash_table_lookup(writer->numbers, text)) : 0;
    bool is_new = text && !number;
    if (is_new) {
        number = g_hash_table_size(writer->numbers) + 1;
        g_hash_table_insert(writer->numbers, g_strdup(text), GUINT_TO_POINTER(number));
    }
    put_number(writer, number, sizeof(uint32_t));
    if (is_new) {
        size_t length = strnlen(text, MAX_TEXT_LENGTH);
        put_number(writer, length, sizeof(uint32_t));
        g_byte_array_append(writer->bytes, (const uint8_t *)text, (guint)length);
    }
}

static void put_place(struct reply_writer *writer, const struct source_place *place)
{
    guint count = MIN(place->frames->len, MAX_FRAMES);
    put_number(writer, place->symbol_start, sizeof(uint64_t));
    put_number(writer, count, sizeof(uint32_t));
    for (guint i = 0; i < count; i++) {
        guint index = i + 1 == count ? place->frames->len - 1 : i;
        const struct source_frame *frame =
            &g_array_index(place->frames, struct source_frame, index);
        g_autofree char *function = frame->function ? demangle(frame->function) : NULL;
        put_text(writer, function);
        put_text(writer, frame->file);
        put_number(writer, frame->line, sizeof(uint32_t));
    }
}

static void answer_in_child(void *context, void *result)
{
    const struct request *request = context;
    g_autoptr(GByteArray) bytes = g_byte_array_new();
    g_autoptr(GHashTable) numbers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct reply_writer writer = {bytes, numbers};
    SCOPED(die_reader) reader = NULL;
    if (request->dwarf_fd >= 0) {
        reader = die_reader_create(request->dwarf_fd, request->companion_fd);
        source_scan(reader, request->places);
    }
    put_text(&writer, reader ? die_reader_error(reader) : NULL);
    name_from_symbols(request->files, request->places);
    for (guint i = 0; i < request->places->len; i++)
        put_place(&writer, place_at(request->places, i));
    memcpy(result, bytes->data, MIN(bytes->len, REPLY_BYTES(request->places->len)));
}

static char *take_text(struct cursor *reply, GPtrArray *texts)
{
    uint32_t number = cursor_u32(reply);
    if (number == texts->len + 1) {
        uint32_t length = cursor_u32(reply);
        reply->overrun |= length > MAX_TEXT_LENGTH;
        g_ptr_array_add(texts, g_strndup((const char *)cursor_take(reply, length), length));
    }
    reply->overrun |= number > texts->len;
    return number && !reply->overrun ? g_strdup(texts->pdata[number - 1]) : NULL;
}

static struct error *read_reply(struct cursor reply, GArray *places)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *failure = take_text(&reply, texts);
    if (failure)
        return error_create("%s", failure);
    for (guint i = 0; i < places->len; i++) {
        struct source_place *place = place_at(places, i);
        place->symbol_start = cursor_u64(&reply);
        uint32_t count = cursor_u32(&reply);
        if (count == 0 || count > MAX_FRAMES)
            reply.overrun = true;
        for (; count && !reply.overrun; count--) {
            struct source_frame frame = {.function = take_text(&reply, texts)};
            frame.file = take_text(&reply, texts);
            frame.line = cursor_u32(&reply);
            g_array_append_val(place->frames, frame);
        }
    }
    return reply.overrun ? error_create("the names are too long") : NULL;
}

static void forget_frames(GArray *places, guint blank_frames)
{
    for (guint i = 0; i < places->len; i++) {
        place_at(places, i)->symbol_start = 0;
        g_array_set_size(g_array_set_size(place_at(places, i)->frames, 0), blank_frames);
    }
}

static struct error *answer_isolated(struct request *request)
{
    const int files[] = {request->dwarf_fd, request->companion_fd};
    struct isolated_job job = {.run = answer_in_child,
                               .context = request,
                               .result_size = REPLY_BYTES(request->places->len),
                               .time_limit = READ_TIMEOUT,
                               .memory_limit = MEMORY_LIMIT,
                               .files = files,
                               .file_count = G_N_ELEMENTS(files)};
    g_autofree uint8_t *reply = g_malloc0(job.result_size);
    forget_frames(request->places, 0);
    SCOPED(error) failure = isolate_run(&job, reply);
    struct error *error = failure
                              ? error_create("the reader %s", failure->message)
                              : read_reply(cursor_over(reply, job.result_size), request->places);
    if (error)
        forget_frames(request->places, 1);
    return error;
}

static struct error *answer_from_dwarf(struct request request, const struct elf_image *image)
{
    const struct source_files *files = request.files;
    struct debug_search search = *files->search;
    if (image != files->image)
        search.module_path = files->debug->path;
    SCOPED(debug_file) companion = NULL;
    TRY(debug_companion_find(image, &search, &companion));
    request.dwarf_fd = elf_image_fd(image);
    request.companion_fd = companion ? elf_image_fd(companion->image) : -1;
    return answer_isolated(&request);
}

struct error *source_lookup(const struct source_files *files, GArray *places)
{
    struct request request = {files, places, -1, -1};
    const struct elf_image *image = image_with_dwarf(files);
    if (files->search)
        log_debug("naming %u addresses in %s; its symbols: %s", places->len,
                  files->search->module_path, source_files_kind(files));
    SCOPED(error) error = image ? answer_from_dwarf(request, image) : NULL;
    if (!image || error)
        TRY(error_wrap(answer_isolated(&request), "cannot read the symbols"));
    return error_wrap(g_steal_pointer(&error), "cannot read the DWARF");
}
