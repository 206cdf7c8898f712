/*
 * After the frame of a framework's dispatcher, a stack has one that names what it runs, as in
 * "(action IssuesController#index)". Its method is one of these, the name, and a parenthesis.
 */
#pragma once

#define ENTRY_ACTION "(action "
#define ENTRY_JOB "(job "
#define ENTRY_TASK "(task "
