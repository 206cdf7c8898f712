#include "agent/tracers/sql_text.h"

#include "freestanding/bytes.h"

#define ELLIPSIS "..."
#define ROOM (MAX_LABEL_LENGTH - sizeof(ELLIPSIS))

struct scanner {
    enum sql_dialect dialect;
    const char *sql;
    uint64_t size;
    uint64_t at;

    char *out;
    uint32_t length;
    bool is_cut;
    bool wants_space;
    bool after_in;        /* the last word was IN */
    bool has_rows;        /* VALUES has been seen */
    uint32_t list_start;  /* in the parenthesis after it, while that has only values; else 0 */
    uint32_t group_start; /* of the latest parenthesis */
    uint32_t sure_length; /* before a string that a server's setting could end elsewhere; or 0 */
};

/* 0 at the end. No caller looks past a 0. */
static char ahead(const struct scanner *scanner, uint64_t offset)
{
    if (offset >= scanner->size - scanner->at)
        return 0;
    char c = scanner->sql[scanner->at + offset];
    return c || scanner->size == SQL_UNMEASURED ? c : ' ';
}

static char take(struct scanner *scanner)
{
    char c = ahead(scanner, 0);
    scanner->at += c != 0;
    return c;
}

static void put(struct scanner *scanner, char c)
{
    if (scanner->length + 2 > ROOM) {
        scanner->is_cut = true;
        return;
    }
    if (scanner->wants_space && scanner->length)
        scanner->out[scanner->length++] = ' ';
    scanner->wants_space = false;
    scanner->out[scanner->length++] = c;
}

static bool is_in_word(char c)
{
    return is_letter(c) || is_digit(c) || c == '_' || c == '$' || c & 0x80;
}

static void put_value(struct scanner *scanner)
{
    if (scanner->list_start) {
        scanner->length = scanner->list_start;
        scanner->wants_space = false;
    }
    put(scanner, '?');
}

static void scan_string(struct scanner *scanner, bool has_escapes)
{
    char quote = take(scanner);
    put_value(scanner);
    for (char c; (c = take(scanner));) {
        if (c == '\\' && ahead(scanner, 0) == quote && !scanner->sure_length)
            scanner->sure_length = scanner->length;
        if (c == quote && ahead(scanner, 0) != quote)
            return;
        if (c == quote || (c == '\\' && has_escapes))
            take(scanner);
    }
    /* Unpaired quotes mean that a string was misread, so what followed it may be a literal. */
    if (scanner->sure_length && scanner->sure_length <= scanner->length) {
        scanner->length = scanner->sure_length;
        scanner->is_cut = true;
    }
}

static void scan_quoted_name(struct scanner *scanner, char closing)
{
    put(scanner, take(scanner));
    for (char c = 0; c != closing && (c = take(scanner));)
        put(scanner, c);
}

/* The length of the $tag$ that starts here, or 0. */
static uint64_t dollar_tag_length(const struct scanner *scanner)
{
    uint64_t length = 1;
    while (is_in_word(ahead(scanner, length)) && ahead(scanner, length) != '$')
        length++;
    return ahead(scanner, length) == '$' ? length + 1 : 0;
}

static void scan_dollar_string(struct scanner *scanner, uint64_t tag_length)
{
    const char *tag = scanner->sql + scanner->at;
    scanner->at += tag_length;
    put_value(scanner);
    for (; ahead(scanner, 0); scanner->at++) {
        uint64_t same = 0;
        while (same < tag_length && ahead(scanner, same) == tag[same])
            same++;
        if (same == tag_length) {
            scanner->at += tag_length;
            return;
        }
    }
}

static void scan_number(struct scanner *scanner)
{
    for (char c; is_in_word(c = ahead(scanner, 0)) || c == '.';) {
        take(scanner);
        if (to_lower(c) == 'e' && is_one_of(ahead(scanner, 0), "+-"))
            take(scanner);
    }
    put_value(scanner);
}

/* A minus after an operator belongs to the number. */
static bool at_number(const struct scanner *scanner)
{
    char c = ahead(scanner, 0);
    char last = scanner->length ? scanner->out[scanner->length - 1] : '(';
    if (c == '-' || c == '.')
        return is_digit(ahead(scanner, 1)) &&
               (is_one_of(last, "=<>(,+-*/") || (c == '.' && scanner->wants_space));
    return is_digit(c);
}

/* Comments are dropped too, since they often name the request that a statement is from. */
static bool skip_blank(struct scanner *scanner)
{
    char c = ahead(scanner, 0);
    bool is_mysql = scanner->dialect == SQL_MYSQL;
    if (c == '/' && ahead(scanner, 1) == '*') {
        scanner->at += 2;
        for (uint64_t depth = 1; depth && (c = take(scanner));) {
            bool opens = c == '/' && ahead(scanner, 0) == '*' && scanner->dialect == SQL_POSTGRES;
            bool closes = c == '*' && ahead(scanner, 0) == '/';
            depth += opens - closes;
            scanner->at += opens || closes;
        }
    } else if ((c == '#' && is_mysql) || (c == '-' && ahead(scanner, 1) == '-' &&
                                          (!is_mysql || (uint8_t)ahead(scanner, 2) <= ' '))) {
        while ((c = take(scanner)) && c != '\n')
            continue;
    } else if ((uint8_t)c <= ' ') {
        take(scanner);
    } else {
        return false;
    }
    scanner->wants_space = true;
    return true;
}

static bool scan_value(struct scanner *scanner)
{
    char c = ahead(scanner, 0);
    bool is_mysql = scanner->dialect == SQL_MYSQL;
    bool is_parameter = c == '?' || (c == '$' && is_digit(ahead(scanner, 1)));
    if (c == '\'' || (c == '"' && is_mysql)) {
        scan_string(scanner, is_mysql);
    } else if (is_one_of(to_lower(c), "benx") && ahead(scanner, 1) == '\'') {
        scan_string(scanner, to_lower(take(scanner)) == 'e' || is_mysql);
    } else if (at_number(scanner) || (scanner->list_start && is_parameter)) {
        take(scanner);
        scan_number(scanner);
    } else if (c == '$' && scanner->dialect == SQL_POSTGRES && !is_parameter &&
               dollar_tag_length(scanner)) {
        scan_dollar_string(scanner, dollar_tag_length(scanner));
    } else {
        return false;
    }
    return true;
}

/* "(?, ?), (?, ?)" is one row of values, however many there are. */
static void drop_repeated_group(struct scanner *scanner)
{
    uint32_t start = scanner->group_start;
    uint32_t size = scanner->length - start;
    uint32_t end = start - (start > 0 && scanner->out[start - 1] == ' ');
    if (start < scanner->length && end > size && scanner->out[--end] == ',' &&
        bytes_equal(scanner->out + end - size, scanner->out + start, size))
        scanner->length = end;
}

static void scan_other(struct scanner *scanner)
{
    char c = ahead(scanner, 0);
    bool was_after_in = scanner->after_in;
    uint64_t start = scanner->at;
    if (c == '"' || c == '`' || (c == '[' && scanner->dialect == SQL_SQLITE)) {
        scan_quoted_name(scanner, c == '[' ? ']' : c);
    } else {
        do {
            put(scanner, take(scanner));
        } while ((is_in_word(c) && is_in_word(ahead(scanner, 0))) ||
                 (c == '?' && is_digit(ahead(scanner, 0))));
    }
    struct slice word = {scanner->sql + start, (uint32_t)(scanner->at - start)};
    scanner->after_in = slice_is(word, "in");
    scanner->has_rows |= slice_is(word, "values");
    if (c != ',')
        scanner->list_start = c == '(' && was_after_in ? scanner->length : 0;
    if (c == '(' && !scanner->is_cut)
        scanner->group_start = scanner->length - 1;
    if (c == ')' && scanner->has_rows && !scanner->is_cut)
        drop_repeated_group(scanner);
}

uint32_t sql_normalise(enum sql_dialect dialect, const char *sql, uint64_t size,
                       char out[MAX_LABEL_LENGTH])
{
    struct scanner scanner = {.dialect = dialect, .sql = sql, .size = size, .out = out};
    while (!scanner.is_cut && ahead(&scanner, 0)) {
        if (skip_blank(&scanner))
            continue;
        if (scan_value(&scanner))
            scanner.after_in = false;
        else
            scan_other(&scanner);
    }
    for (const char *dot = ELLIPSIS; scanner.is_cut && *dot; dot++)
        out[scanner.length++] = *dot;
    return scanner.length;
}
