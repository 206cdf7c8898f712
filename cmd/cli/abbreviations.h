/* Scripts may abbreviate an option, so a new option must not make an old abbreviation ambiguous. */
#pragma once

/* The option that `word` (no dashes) stood for in version 0.1, or NULL. The caller frees it. */
char *abbreviation_in_first_release(const char *command, const char *word);
