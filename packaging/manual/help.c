#include "help.h"

#include <string.h>

#include "cli/options.h"

static bool matches(const char *pattern, const char *text)
{
    return g_regex_match_simple(pattern, text, 0, 0);
}

/* The pattern's groups, from index 1, or NULL if it does not match. */
static char **captures(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, 0, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return g_regex_match(regex, text, 0, &match) ? g_match_info_fetch_all(match) : NULL;
}

static void block_destroy(void *pointer)
{
    struct help_block *block = pointer;
    g_free(block->term);
    g_string_free(block->text, TRUE);
    g_free(block->name);
    g_free(block->value);
    g_strfreev(block->choices);
    g_free(block);
}

static struct help_block *add_block(struct help *help, enum block_kind kind, const char *text)
{
    struct help_block *block = g_new0(struct help_block, 1);
    block->kind = kind;
    block->text = g_string_new(text);
    g_ptr_array_add(help->blocks, block);
    return block;
}

static struct help_block *add_indented(struct help *help, const char *line)
{
    g_auto(GStrv) option = captures("^  ((?:-(\\w), )?--([\\w-]+)(?: (\\S+))?)(?: +|$)(.*)", line);
    g_auto(GStrv) entry = captures("^  (\\S+(?: \\S+)*)  +(.+)", line);
    if (!option && !entry)
        return add_block(help, BLOCK_VERBATIM, line);
    struct help_block *block =
        option ? add_block(help, BLOCK_OPTION, option[5]) : add_block(help, BLOCK_ENTRY, entry[2]);
    block->term = g_strdup(option ? option[1] : entry[1]);
    if (option) {
        block->letter = option[2][0];
        block->name = g_strdup(option[3]);
        block->value = *option[4] ? g_strdup(option[4]) : NULL;
        g_ptr_array_add(help->options, block);
    }
    return block;
}

static void parse_blocks(struct help *help)
{
    g_auto(GStrv) lines = g_strsplit(help->command->help, "\n", -1);
    struct help_block *open = NULL;
    for (char **line = lines; *line; line++) {
        size_t indent = strspn(*line, " ");
        bool continues = open && open->kind != BLOCK_VERBATIM &&
                         (open->kind == BLOCK_PARAGRAPH ? indent == 0 : indent > 2);
        if (!**line)
            open = NULL;
        else if (continues)
            g_string_append_printf(open->text, "%s%s", open->text->len ? " " : "", *line + indent);
        else
            open = indent ? add_indented(help, *line) : add_block(help, BLOCK_PARAGRAPH, *line);
    }
}

/* From a text such as "site (default), class, or app: the first frame outside gems". */
static void add_listed_choices(const char *text, GStrvBuilder *choices)
{
    g_autoptr(GRegex) remarks = g_regex_new(" \\([^)]*\\)", 0, 0, NULL);
    g_autofree char *plain = g_regex_replace_literal(remarks, text, -1, 0, "", 0, NULL);
    if (!matches("^[a-z0-9]+([,:;]| or )", plain))
        return;
    g_auto(GStrv) items = g_regex_split_simple("[,;]? (?:or|and) |[,;] ", plain, 0, 0);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) word = captures("^(?:some of )?([a-z0-9]+)(?::|\\.|$)", *item);
        if (word)
            g_strv_builder_add(choices, word[1]);
    }
}

static void find_choices(struct help_block *option)
{
    g_autoptr(GStrvBuilder) choices = g_strv_builder_new();
    g_auto(GStrv) forms = g_strsplit(option->value ? option->value : "", "|", -1);
    for (char **form = forms; *form; form++) {
        option->takes_file |= g_str_equal(*form, "FILE");
        option->takes_list |= g_str_equal(*form, "LIST");
        if (g_ascii_islower(**form))
            g_strv_builder_add(choices, *form);
    }
    if (option->value && !option->takes_file)
        add_listed_choices(option->text->str, choices);
    option->choices = g_strv_builder_end(choices);
}

static void add_operand(struct help *help, guint position, const char *word)
{
    if (position >= help->operands->len)
        g_array_set_size(help->operands, position + 1);
    struct word_kinds *kinds = &g_array_index(help->operands, struct word_kinds, position);
    kinds->pid |= matches("\\bPID\\b", word);
    kinds->file |= matches("\\b(FILE|DUMP|BEFORE|AFTER|A|B)\\b", word);
    kinds->command |= matches("\\bCOMMAND\\b", word);
    help->last_repeats |= strstr(word, "...") != NULL;
}

/* A usage line may give several forms, as in "PID [OPTIONS] | BEFORE AFTER". */
static void parse_operands(struct help *help)
{
    g_autoptr(GRegex) options =
        g_regex_new("\\[OPTIONS\\]|\\[-[^]]*\\]|(?<!\\S)(--(?!\\S)|-\\w \\S+)", 0, 0, NULL);
    g_autofree char *usage =
        g_regex_replace_literal(options, help->command->usage, -1, 0, "", 0, NULL);
    g_auto(GStrv) words = g_strsplit_set(usage, " \n", -1);
    guint position = 0;
    for (char **word = words; *word; word++) {
        if (matches("[A-Z]", *word))
            add_operand(help, position++, *word);
        else if (**word)
            position = 0;
    }
}

struct help *help_parse(const struct command *command)
{
    struct help *help = g_new0(struct help, 1);
    help->command = command;
    help->blocks = g_ptr_array_new_with_free_func(block_destroy);
    help->options = g_ptr_array_new();
    help->operands = g_array_new(FALSE, TRUE, sizeof(struct word_kinds));
    parse_blocks(help);
    for (guint i = 0; i < help->options->len; i++)
        find_choices(help->options->pdata[i]);
    parse_operands(help);
    return help;
}

void help_destroy(struct help *help)
{
    g_ptr_array_unref(help->blocks);
    g_ptr_array_unref(help->options);
    g_array_unref(help->operands);
    g_free(help);
}

static bool describes(const struct help *help, const struct option *option)
{
    for (guint i = 0; i < help->options->len; i++) {
        const struct help_block *block = help->options->pdata[i];
        if (g_str_equal(block->name, option->name))
            return block->letter == option->val && !block->value == !option->has_arg;
    }
    return false;
}

struct error *help_check(const struct help *help)
{
    const struct command *command = help->command;
    guint count = 0;
    for (; command->options && command->options[count].name; count++) {
        if (!describes(help, &command->options[count]))
            return error_create("the help of `%s` does not describe --%s as its table does",
                                command->name, command->options[count].name);
    }
    count += strstr(command->help, UNTESTED_RUBY_HELP) != NULL;
    if (count != help->options->len)
        return error_create("the help of `%s` has an option that its table lacks", command->name);
    return NULL;
}
