/* Only demangle.c knows libiberty. A crafted name can exhaust it, so use it in an isolated job. */
#pragma once

/* As in its source: C++ and Rust names demangled, and no suffix such as ".cold". Caller frees. */
char *demangle(const char *symbol);
