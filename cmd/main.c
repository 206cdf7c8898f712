#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/prctl.h>

#include "base/scope.h"
#include "cli/help.h"
#include "cli/messages.h"
#include "cli/options.h"
#include "cli/own_room.h"
#include "cli/verbose.h"
#include "ruby/untested.h"

static void print_overview(FILE *out)
{
    fputs("memprof shows what a running Ruby process allocates and keeps, with no gem or restart.\n"
          "\n"
          "Usage: memprof COMMAND [OPTIONS]\n"
          "\n",
          out);
    for (size_t i = 0; commands[i]; i++) {
        if (commands[i]->summary)
            fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
    }
    fputs("\n"
          "Start with `memprof list`. `memprof COMMAND --help` gives a command's options, and\n"
          "`memprof --version` the version.\n",
          out);
}

static const struct command *find_command(const char *name)
{
    for (size_t i = 0; commands[i]; i++) {
        if (g_str_equal(commands[i]->name, name))
            return commands[i];
    }
    return NULL;
}

/* A broken pipe on standard output, as after `| head`, needs no message. */
static void say_error(const struct error *error)
{
    if (error->errnum != EPIPE || !ferror(stdout))
        say("memprof: %s", error->message);
}

static struct error *run_parsed(const struct command *command, struct invocation *invocation)
{
    /* A keeper attaches only to forks of a process whose Ruby was accepted. */
    if (option_text(invocation, "untested-ruby") || command == &keeper_command)
        ruby_allow_untested(say_warning);
    TRY(own_room_enter(command));
    return command->run(invocation);
}

static char *quote_words(char *const *words)
{
    GString *line = g_string_new(NULL);
    for (; *words; words++) {
        g_autofree char *word = shell_word(*words);
        g_string_append_printf(line, "%s%s", line->len ? " " : "", word);
    }
    return g_string_free(line, FALSE);
}

static int run(const struct command *command, int count, char **arguments)
{
    /*
     * If our parent ignored SIGCHLD, the kernel would discard our children's exit statuses. The
     * programs of `run` and `allow` must inherit the original setting, so `run` resets it later.
     */
    if (command != &run_command && command != &allow_command)
        sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);

    /* Before parsing, which reorders the words. */
    g_autofree char *command_line = quote_words(arguments);
    struct invocation invocation;
    SCOPED(error) error = invocation_parse(command, count, arguments, &invocation);
    if (option_text(&invocation, "verbose"))
        verbose_start(command_line);
    if (!error && option_text(&invocation, "help"))
        help_print(command);
    else if (!error)
        error = run_parsed(command, &invocation);
    g_hash_table_unref(invocation.options);
    if (!error)
        return invocation.exit_status;

    say_error(error);
    if (error->kind != ERROR_USAGE)
        return invocation.exit_status ? invocation.exit_status : EXIT_FAILURE;
    say("Usage: memprof %s %s; see `memprof %s --help`", command->name, command->usage,
        command->name);
    return EXIT_USAGE;
}

static int dispatch(int count, char **arguments)
{
    if (count == 0) {
        print_overview(stderr);
        return EXIT_USAGE;
    }
    const char *word = arguments[0];
    if (g_str_equal(word, "--version") || g_str_equal(word, "-V")) {
        puts("memprof " MEMPROF_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help =
        g_str_equal(word, "--help") || g_str_equal(word, "-h") || g_str_equal(word, "help");
    if (wants_help && count == 1) {
        print_overview(stdout);
        return EXIT_SUCCESS;
    }
    const char *name = wants_help ? arguments[1] : word;
    const struct command *command = find_command(name);
    if (!command) {
        say("memprof: unknown command '%s'; see `memprof --help`", name);
        return EXIT_USAGE;
    }
    if (!wants_help)
        return run(command, count, arguments);
    help_print(command);
    return EXIT_SUCCESS;
}

/* If descriptor 1 or 2 were closed, /proc/PID/mem could take its number and receive our output. */
static void occupy_standard_descriptors(void)
{
    int fd;
    do {
        fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    } while (fd >= 0 && fd <= STDERR_FILENO);
    fd_close(&fd);
}

static void do_nothing(int signal)
{
    (void)signal;
}

int main(int argc, char **argv)
{
    occupy_standard_descriptors();
    /* One memprof recognises another as a target's tracer by this name, whatever its file's is. */
    prctl(PR_SET_NAME, "memprof");
    /* Handled rather than ignored, so that a program that `run` starts does not inherit it. */
    struct sigaction inherited;
    sigaction(SIGXFSZ, &(struct sigaction){.sa_handler = do_nothing}, &inherited);
    if (inherited.sa_handler == SIG_IGN)
        sigaction(SIGXFSZ, &inherited, NULL);

    int status = dispatch(argc - 1, argv + 1);
    SCOPED(error) error = status == EXIT_SUCCESS ? flush_output() : NULL;
    if (!error)
        return status;
    say_error(error);
    return EXIT_FAILURE;
}
