#include "render/terminal.h"

#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define USUAL_WIDTH 80
#define MIN_WIDTH 20
#define ELLIPSIS "..."

static int width_of(int fd)
{
    const char *columns = g_getenv("COLUMNS");
    guint64 width = 0;
    struct winsize size = {0};
    if (columns && g_ascii_string_to_unsigned(columns, 10, 1, G_MAXUINT16, &width, NULL))
        return MAX((int)width, MIN_WIDTH);
    if (ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        return MAX(size.ws_col, MIN_WIDTH);
    return USUAL_WIDTH;
}

struct terminal terminal_of(FILE *out)
{
    int fd = fileno(out);
    if (fd < 0 || !isatty(fd))
        return (struct terminal){.out = out};
    const char *no_color = g_getenv("NO_COLOR");
    bool color = !(no_color && *no_color) && g_strcmp0(g_getenv("TERM"), "dumb") != 0;
    return (struct terminal){.out = out, .width = width_of(fd), .color = color};
}

void terminal_put(const struct terminal *terminal, enum style style, const char *text)
{
    static const char *const codes[] = {
        [STYLE_HEADING] = "1", [STYLE_DIM] = "2",   [STYLE_NAME] = "36",
        [STYLE_BAD] = "31",    [STYLE_GOOD] = "32", [STYLE_WARNING] = "33",
    };
    if (terminal->color && style != STYLE_PLAIN && *text)
        fprintf(terminal->out, "\033[%sm%s\033[0m", codes[style], text);
    else
        fputs_unlocked(text, terminal->out);
}

void terminal_print(const struct terminal *terminal, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    terminal_put(terminal, style, text);
}

static int character_width(const char *at)
{
    if ((unsigned char)*at < 0x80)
        return 1;
    gunichar character = g_utf8_get_char(at);
    if (g_unichar_iszerowidth(character))
        return 0;
    return g_unichar_iswide(character) ? 2 : 1;
}

int text_width(const char *text)
{
    int width = 0;
    for (; *text && width < G_MAXINT / 2; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

int text_fitting_bytes(const char *text, int width)
{
    const char *end = text;
    for (; *end && character_width(end) <= width; end = g_utf8_next_char(end))
        width -= character_width(end);
    return (int)(end - text);
}

/* The last space that leaves the line within `room`, else the first. A `command` stays whole. */
static char *find_break(char *text, int room)
{
    char *space = NULL;
    bool quoted = false;
    int width = 0;
    for (char *at = text; *at; at = g_utf8_next_char(at)) {
        quoted ^= *at == '`';
        if (*at == ' ' && !quoted)
            space = at;
        width += character_width(at);
        if (width > room && space)
            return space;
    }
    return NULL;
}

void terminal_line(const struct terminal *terminal, const char *lead, enum style style,
                   const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    int indent = lead ? text_width(lead) : 0;
    terminal_put(terminal, STYLE_HEADING, lead ? lead : "");
    char *rest = text;
    for (char *space; terminal->width && (space = find_break(rest, terminal->width - indent));) {
        *space = '\0';
        terminal_put(terminal, style, rest);
        fprintf(terminal->out, "\n%*s", indent, "");
        rest = space + 1;
    }
    terminal_put(terminal, style, rest);
    fputc('\n', terminal->out);
}

char *text_fit(const char *text, int width)
{
    int left = width > 0 ? text_width(text) : 0;
    if (left <= width)
        return g_strdup(text);

    /* Keep more of the end, which has a path's file and line, or a class's own name. */
    int room = MAX(width - (int)strlen(ELLIPSIS), 0);
    int head = text_fitting_bytes(text, room / 3);
    const char *tail = text + head;
    for (; *tail && left > room; tail = g_utf8_next_char(tail))
        left -= character_width(tail);
    return g_strdup_printf("%.*s" ELLIPSIS "%s", head, text, tail);
}
