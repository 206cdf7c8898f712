/* All that reading Ruby 1.8's heap needs from its file. Addresses are the process's. */
#pragma once

#include "ruby/vm.h"

#define RUBY18_ROOT_MARKERS 5
#define RUBY18_ROOT_VARIABLES 3

struct ruby18_anatomy {
    struct ruby18_description vm;
    /* Variables. */
    uint64_t classes_by_name;
    uint64_t globals;
    uint64_t registered; /* by extensions */
    uint64_t finalizers;
    uint64_t outside_ivars;
    uint64_t stack_base;
    uint64_t roots[RUBY18_ROOT_VARIABLES];
    uint64_t block_classes[2];  /* Proc and Binding */
    uint64_t method_classes[2]; /* Method and UnboundMethod */
    uint64_t thread_class;
    /* Functions that mark one kind of root each. */
    struct {
        const char *kind;
        uint64_t function;
    } root_markers[RUBY18_ROOT_MARKERS];
    /* Sizes and offsets. */
    struct {
        uint32_t size, parameters, body, self, frame, scope, cref, locals, wrapper, object,
            previous;
    } block;
    struct {
        uint32_t method, node;
    } frame;
    struct {
        uint32_t size, owner, receiver_class, receiver, id, body;
    } method;
};

/* 1.8.7's offsets, and no addresses. */
extern const struct ruby18_anatomy ruby18_usual_anatomy;

MUST_CHECK struct error *ruby18_anatomy_find(const struct ruby_vm *vm,
                                             struct ruby18_anatomy *anatomy);
