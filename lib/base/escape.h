/* Names from a target are any bytes. These make them safe to show. The caller frees the results. */
#pragma once

/* Valid UTF-8: each byte that is not part of a character becomes the four characters \xNN. */
char *text_to_utf8(const char *bytes);
/* The same, and so does each byte of a control or direction-changing character. */
char *text_for_terminal(const char *bytes);
