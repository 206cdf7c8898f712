#include "base/error.h"

#include <errno.h>
#include <string.h>

G_GNUC_PRINTF(2, 0)
static struct error *error_format(enum error_kind kind, const char *format, va_list arguments)
{
    struct error *error = g_new0(struct error, 1);
    error->kind = kind;
    error->message = g_strdup_vprintf(format, arguments);
    return error;
}

struct error *error_create(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_format(ERROR_FAILED, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_of_kind(enum error_kind kind, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = error_format(kind, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_from_errno(const char *format, ...)
{
    int errnum = errno;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *action = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    struct error *error = error_create("%s: %s", action, strerror(errnum));
    error->errnum = errnum;
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *context = g_strdup_vprintf(format, arguments);
    va_end(arguments);

    g_autofree char *cause = error->message;
    error->message = g_strdup_printf("%s: %s", context, cause);
    return error;
}

void error_destroy(struct error *error)
{
    if (!error)
        return;
    g_free(error->message);
    g_free(error);
}
