/* Copies names out of the VM. Nothing here allocates, so none of it can call the application. */
#pragma once

#include "agent/core/agent.h"

/* The nearest Ruby frame's position, from the API. The file is NULL if there is no such frame. */
const char *current_file(void);
int current_line(void);
/* NULL unless `string` is an object. */
const char *string_bytes(VALUE string);
/* The same for a value that the application chose: NULL unless it is a String. */
const char *text_of_value(VALUE value);
/*
 * Fills in those of `control.learned.ids` that exist by now, and says whether any is new. It can
 * wait for other Ractors, so it is for the postponed job.
 */
bool names_find_ids(void);
/* The class, or the first ancestor that is neither a singleton class nor a module. */
VALUE real_class(VALUE klass);
/* The constant path of a class or module, or NULL while it has none. */
const char *module_name(VALUE module);
/* Whether instances of `klass`, which may be a singleton class, are named after a constant. */
bool class_is_named(VALUE klass);
/* A row's `class_name` for a class or a kind. 0 if there is no room. */
uint32_t intern_class_name(VALUE subject);
/* Sets `owner` and FRAME_SINGLETON for a method. False if another `self` might tell more. */
bool name_method_owner(VALUE method_entry, VALUE self, struct agent_frame *frame);
