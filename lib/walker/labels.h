/* The labels that the walker makes up, and that lib/heap recognises. */
#pragma once

/* A thread or fiber holds "local NAME in METHOD at FILE:LINE" and "recursion of METHOD at ...". */
#define LOCAL_PREFIX "local "
#define RECURSION_PREFIX "recursion of "
/* The table of the Symbols that are never collected is named as if it were a global variable. */
#define SYMBOL_TABLE "Symbol.all_symbols"
