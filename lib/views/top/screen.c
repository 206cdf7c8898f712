#include "views/top/screen.h"

#include <curses.h>
#include <langinfo.h>
#include <locale.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <term.h>
#include <termios.h>
#include <unistd.h>
#include <wchar.h>

#include "base/clock.h"
#include "base/log.h"
#include "fallback_terminal.h"

#define ESCAPE_DELAY_MS 50
/* A signal that comes just before poll() is noticed this much later. */
#define MAX_WAIT MILLISECONDS(250)
#define QUIT_TIMEOUT_SECONDS 3
#define MAX_EMPTY_READS 10

static struct {
    SCREEN *curses;
    struct termios settings_before;
    bool unicode;
    bool color;
    int row;
    int column;
} screen;

static volatile sig_atomic_t must_quit;

static void ask_to_quit(G_GNUC_UNUSED int signal)
{
    if (!must_quit)
        alarm(QUIT_TIMEOUT_SECONDS);
    must_quit = 1;
}

/* A terminal that takes no output blocks ncurses for ever. The watchdog then detaches. */
static void give_up(G_GNUC_UNUSED int signal)
{
    tcsetattr(STDIN_FILENO, TCSANOW, &screen.settings_before);
    _exit(EXIT_FAILURE);
}

/* Install these before ncurses starts, since its own handlers would exit without detaching. */
static void handle_signals(void)
{
    static const int endings[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = give_up}, NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(endings); i++)
        sigaction(endings[i],
                  &(struct sigaction){.sa_handler = ask_to_quit, .sa_flags = SA_RESTART}, NULL);
}

struct error *screen_check(void)
{
    if (!isatty(STDIN_FILENO) || !isatty(STDOUT_FILENO))
        return error_create("top needs a terminal. With ssh, `docker exec` or `kubectl exec`, add "
                            "-t or -it; in a script, use `memprof report`");
    if (g_strcmp0(g_getenv("TERM"), "dumb") == 0)
        return error_create("top needs a terminal that can move its cursor, and TERM is dumb; use "
                            "`memprof report` instead");
    return NULL;
}

/* A server often lacks the description of a laptop's terminal, and a container has none at all. */
static SCREEN *start_curses(void)
{
    int problem;
    bool usable = setupterm(NULL, STDOUT_FILENO, &problem) == OK && cursor_address;
    del_curterm(cur_term);
    if (usable)
        return newterm(NULL, stdout, stdin);
    log_debug("terminfo has no usable entry for TERM, so the built-in one is used");
    g_setenv("TERMINFO", FALLBACK_TERMINFO, TRUE);
    return newterm("memprof", stdout, stdin);
}

static void start_colors(void)
{
    screen.color = terminal_of(stdout).color && has_colors() && start_color() == OK &&
                   use_default_colors() == OK;
    if (!screen.color)
        return;
    init_pair(STYLE_NAME, COLOR_CYAN, -1);
    init_pair(STYLE_BAD, COLOR_RED, -1);
    init_pair(STYLE_GOOD, COLOR_GREEN, -1);
    init_pair(STYLE_WARNING, COLOR_YELLOW, -1);
}

struct error *screen_open(void)
{
    screen.unicode = setlocale(LC_CTYPE, "") && g_str_equal(nl_langinfo(CODESET), "UTF-8");
    tcgetattr(STDIN_FILENO, &screen.settings_before);
    handle_signals();
    screen.curses = start_curses();
    if (!screen.curses)
        return error_create("cannot use this terminal; set TERM to its type, such as xterm");
    cbreak();
    noecho();
    keypad(stdscr, TRUE);
    nodelay(stdscr, TRUE);
    set_escdelay(ESCAPE_DELAY_MS);
    curs_set(0);
    start_colors();
    return NULL;
}

void screen_close(void)
{
    endwin();
    delscreen(screen.curses);
    must_quit = 1;
    alarm(0);
}

static int key_of(int code)
{
    static const int keys[][2] = {
        {'\n', PRESS_ENTER},          {KEY_ENTER, PRESS_ENTER}, {KEY_BACKSPACE, PRESS_ESCAPE},
        {KEY_UP, PRESS_UP},           {KEY_DOWN, PRESS_DOWN},   {KEY_LEFT, PRESS_LEFT},
        {KEY_RIGHT, PRESS_RIGHT},     {KEY_HOME, PRESS_HOME},   {KEY_PPAGE, PRESS_PAGE_UP},
        {KEY_NPAGE, PRESS_PAGE_DOWN}, {KEY_END, PRESS_END},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        if (keys[i][0] == code)
            return keys[i][1];
    }
    if (code == CTRL('L'))
        clearok(curscr, TRUE);
    return code < 128 ? code : PRESS_OTHER;
}

int screen_await_key(uint64_t deadline)
{
    /* Input that is always ready and never gives a key has ended, as in an orphaned job. */
    for (int empty_reads = 0; !must_quit && empty_reads < MAX_EMPTY_READS;) {
        int code = getch();
        if (code != ERR)
            return key_of(code);
        uint64_t now = clock_monotonic();
        if (now >= deadline)
            return PRESS_NOTHING;
        struct pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
        int ready = poll(&input, 1, (int)(MIN(deadline - now, MAX_WAIT) / MILLISECONDS(1)) + 1);
        if (ready > 0 && input.revents & (POLLHUP | POLLERR | POLLNVAL))
            break;
        empty_reads = ready > 0 ? empty_reads + 1 : 0;
    }
    return PRESS_END_OF_INPUT;
}

int screen_width(void)
{
    return COLS;
}

int screen_height(void)
{
    return LINES;
}

bool screen_has_unicode(void)
{
    return screen.unicode;
}

void screen_erase(void)
{
    erase();
}

void screen_move(int row, int column)
{
    screen.row = row;
    screen.column = column;
}

int screen_column(void)
{
    return screen.column;
}

static void set_style(enum style style)
{
    attr_t attributes = style == STYLE_HEADING ? A_BOLD : A_NORMAL;
    bool has_pair = screen.color && style != STYLE_HEADING && style != STYLE_DIM;
    attr_set(style == STYLE_DIM ? A_DIM : attributes, has_pair ? style : 0, NULL);
}

/* A character that the terminal cannot show becomes a question mark in each of its cells. */
static void put_character(const char *start)
{
    char bytes[8] = {0};
    wchar_t character = (wchar_t)g_utf8_get_char(start);
    g_unichar_to_utf8((gunichar)character, bytes);
    int width = text_width(bytes);
    bool showable = character < 128 || (screen.unicode && wcwidth(character) == width);
    if (screen.column + width <= COLS && move(screen.row, screen.column) == OK) {
        if (showable)
            addnwstr(&character, 1);
        else
            addnstr("??", width);
    }
    screen.column += width;
}

void screen_put(enum style style, const char *text)
{
    set_style(style);
    for (; *text && screen.column < COLS; text = g_utf8_next_char(text))
        put_character(text);
}

void screen_print(enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    screen_put(style, text);
}

void screen_put_fitted(enum style style, const char *text, int width)
{
    if (width <= 0)
        return;
    int end = screen.column + width;
    g_autofree char *fitted = text_fit(text, width);
    if (text_width(fitted) <= width)
        screen_put(style, fitted);
    screen.column = end;
}

void screen_highlight(int row, int column, int width)
{
    mvchgat(row, column, width, A_REVERSE, 0, NULL);
}

void screen_show(void)
{
    refresh();
}
