# The host's copy. The agent compiles the same files with its own flags.
memprof_library(unwind rule.c step.c)
target_include_directories(unwind PRIVATE ${PROJECT_SOURCE_DIR}/arch/x86_64)
