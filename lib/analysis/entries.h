/* The unit of work that a stack belongs to, for --by entry. */
#pragma once

#include "analysis/catalog.h"

/* "IssuesController#index", "ExportJob#perform", "rake db:seed", or a method of the application. */
const struct name *entry_of_stack(struct catalog *catalog, const struct stack *stack);
/* The same if it is an action, a job or a task; else NULL. */
const struct name *unit_of_stack(struct catalog *catalog, const struct stack *stack);
