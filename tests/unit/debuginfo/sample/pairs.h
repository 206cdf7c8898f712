/* When all of a unit's structs have one size, gcc's DWARF 5 gives it as DW_FORM_implicit_const. */
#pragma once

struct pair {
    void *left, *right;
};

struct span {
    void *start, *end;
};

struct link {
    void *previous, *next;
};
