#include "debuginfo/elf_file.h"

#include <gelf.h>
#include <sys/stat.h>

#include "base/file.h"

struct elf_file {
    int fd;
    uint64_t size;
    Elf *elf; /* reads each section when it is first asked for */
    struct string_table section_names;
};

void elf_file_destroy(struct elf_file *file)
{
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    g_free(file);
}

/* Raw data, because libelf's other readers inflate a section to whatever size it claims. */
static struct cursor read_section(Elf_Scn *section)
{
    GElf_Shdr header;
    if (!section || !gelf_getshdr(section, &header) || header.sh_type == SHT_NOBITS ||
        (header.sh_flags & SHF_COMPRESSED) || header.sh_size > ELF_MAX_SECTION_BYTES)
        return cursor_over(NULL, 0);
    const Elf_Data *data = elf_rawdata(section, NULL);
    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size) : cursor_over(NULL, 0);
}

static struct string_table read_strings(const struct elf_file *file, size_t section_index)
{
    struct cursor contents = read_section(elf_getscn(file->elf, section_index));
    return string_table_over(contents.at, contents.left);
}

static Elf_Scn *find_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        if (gelf_getshdr(section, header) &&
            g_strcmp0(string_table_at(&file->section_names, header->sh_name), name) == 0)
            return section;
    }
    return NULL;
}

bool elf_image_section_header(const struct elf_image *image, const char *name, Elf64_Shdr *header)
{
    return find_section(image->file, name, header) && header->sh_type != SHT_NOBITS &&
           header->sh_size > 0;
}

struct cursor elf_image_section(const struct elf_image *image, const char *name)
{
    GElf_Shdr header;
    return read_section(find_section(image->file, name, &header));
}

const char *elf_image_section_at(const struct elf_image *image, uint64_t address)
{
    const struct elf_file *file = image->file;
    for (Elf_Scn *section = NULL; file && (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (!gelf_getshdr(section, &header))
            continue;
        /* .tbss has an address, and takes no room there. */
        bool takes_room = header.sh_flags & SHF_ALLOC &&
                          !(header.sh_flags & SHF_TLS && header.sh_type == SHT_NOBITS);
        if (takes_room && address - header.sh_addr < header.sh_size)
            return string_table_at(&file->section_names, header.sh_name);
    }
    return NULL;
}

bool elf_image_is_plt(const struct elf_image *image, uint64_t address)
{
    const char *section = elf_image_section_at(image, address);
    return section && (g_str_has_prefix(section, ".plt") || g_str_equal(section, ".iplt"));
}

bool elf_image_has_dwarf(const struct elf_image *image)
{
    Elf64_Shdr header;
    return elf_image_section_header(image, ".debug_info", &header) ||
           elf_image_section_header(image, ".zdebug_info", &header);
}

int elf_image_fd(const struct elf_image *image)
{
    return image->file ? image->file->fd : -1;
}

static struct error *begin_libelf(struct elf_image *image)
{
    /* This form moves the count out of the header, and libelf allocates for any count. */
    if (image->header.e_shoff && image->header.e_shnum == 0)
        return error_create("damaged ELF: it claims too many sections");

    struct elf_file *file = image->file;
    elf_version(EV_CURRENT);
    file->elf = elf_begin(file->fd, ELF_C_READ, NULL);
    if (!file->elf || elf_kind(file->elf) != ELF_K_ELF)
        return error_create("damaged ELF: libelf does not accept its header");
    file->section_names = read_strings(file, image->header.e_shstrndx);
    return NULL;
}

struct error *elf_image_open_sections(int fd, struct elf_image **image)
{
    SCOPED_FD owned_fd = fd;
    struct stat status;
    if (fstat(fd, &status) != 0)
        return error_from_errno("cannot read the ELF file");
    if (!S_ISREG(status.st_mode))
        return error_create("not a regular file");

    Elf64_Ehdr header;
    size_t header_size = MIN(sizeof(header), (uint64_t)status.st_size);
    if (!file_pread(fd, 0, &header, header_size))
        return error_from_errno("cannot read the ELF header");
    SCOPED(elf_image) opened = NULL;
    TRY(elf_image_create(&header, header_size, &opened));

    opened->file = g_new0(struct elf_file, 1);
    opened->file->fd = fd_steal(&owned_fd);
    opened->file->size = (uint64_t)status.st_size;
    TRY(begin_libelf(opened));
    opened->build_id = build_id_from_notes(elf_image_section(opened, ".note.gnu.build-id"), 4);
    *image = g_steal_pointer(&opened);
    return NULL;
}

static struct error *read_program_headers(struct elf_image *image)
{
    for (int i = 0; i < image->header.e_phnum; i++) {
        if (!gelf_getphdr(image->file->elf, i, &image->program_headers[i]))
            return error_create("damaged ELF: the program headers are truncated");
    }
    return NULL;
}

static struct error *read_segment(const struct elf_file *file, struct elf_segment *segment)
{
    if (segment->file_size == 0)
        return NULL;
    if (segment->file_offset > file->size || segment->file_size > file->size - segment->file_offset)
        return error_create("damaged ELF: a segment is truncated");
    uint8_t *bytes = g_try_malloc(segment->file_size);
    segment->bytes = bytes;
    if (!bytes || !file_pread(file->fd, segment->file_offset, bytes, segment->file_size))
        return error_from_errno("cannot read an ELF segment");
    return NULL;
}

static bool is_separate_debug_file(const struct elf_file *file)
{
    GElf_Shdr text;
    return find_section(file, ".text", &text) && text.sh_type == SHT_NOBITS;
}

static struct error *read_segments(struct elf_image *image)
{
    /* eu-strip leaves the module's own file sizes in a debug file, with nothing behind them. */
    bool hollow = is_separate_debug_file(image->file);
    for (size_t i = 0; i < image->segment_count; i++) {
        if (hollow)
            image->segments[i].file_size = 0;
        TRY(read_segment(image->file, &image->segments[i]));
    }
    return NULL;
}

static void read_symtab(struct elf_image *image)
{
    GElf_Shdr header;
    Elf_Scn *section = find_section(image->file, ".symtab", &header);
    if (!section || header.sh_type != SHT_SYMTAB)
        return;
    struct cursor entries = read_section(section);
    image->symtab = (struct symbol_table){
        .entries = entries.at,
        .count = entries.left / sizeof(Elf64_Sym),
        .names = read_strings(image->file, header.sh_link),
    };
}

struct error *elf_image_open(int fd, struct elf_image **image)
{
    SCOPED(elf_image) opened = NULL;
    TRY(elf_image_open_sections(fd, &opened));
    TRY(read_program_headers(opened));
    TRY(elf_image_list_segments(opened));
    TRY(read_segments(opened));
    read_symtab(opened);
    elf_image_index(opened);
    *image = g_steal_pointer(&opened);
    return NULL;
}
