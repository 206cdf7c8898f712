/*
 * The library functions that can be hooked, and the search for their GOT slots. The host searches
 * the modules that are there at attach and the agent those loaded later, with the same code.
 */
#pragma once

#include "abi/tracers.h"
#include "freestanding/elf/dynamic_section.h"

/* IMPORT(the symbol, the tracers that need it, its handler in the agent) */
#define FOR_EACH_IMPORT(IMPORT)                                                                    \
    IMPORT(clock_gettime, TRACER_GC_CLOCK, gc_on_clock)                                            \
    IMPORT(dlsym, TRACERS_OF_ALL_MODULES, modules_on_lookup)                                       \
                                                                                                   \
    IMPORT(read, TRACERS_OF_SOCKETS, io_on_read)                                                   \
    IMPORT(__read_chk, TRACERS_OF_SOCKETS, io_on_read)                                             \
    IMPORT(write, TRACERS_OF_SOCKETS, io_on_write)                                                 \
    IMPORT(readv, TRACERS_OF_SOCKETS, io_on_readv)                                                 \
    IMPORT(writev, TRACERS_OF_SOCKETS, io_on_writev)                                               \
    IMPORT(recv, TRACERS_OF_SOCKETS, io_on_recv)                                                   \
    IMPORT(recvfrom, TRACERS_OF_SOCKETS, io_on_recv)                                               \
    IMPORT(__recv_chk, TRACERS_OF_SOCKETS, io_on_checked_recv)                                     \
    IMPORT(__recvfrom_chk, TRACERS_OF_SOCKETS, io_on_checked_recv)                                 \
    IMPORT(send, TRACERS_OF_SOCKETS, io_on_send)                                                   \
    IMPORT(sendto, TRACERS_OF_SOCKETS, io_on_send)                                                 \
    IMPORT(recvmsg, TRACERS_OF_SOCKETS, io_on_recvmsg)                                             \
    IMPORT(sendmsg, TRACERS_OF_SOCKETS, io_on_sendmsg)                                             \
    IMPORT(sendfile, TRACERS_OF_SOCKETS, io_on_sendfile)                                           \
    IMPORT(sendfile64, TRACERS_OF_SOCKETS, io_on_sendfile)                                         \
    IMPORT(splice, TRACERS_OF_SOCKETS, io_on_splice)                                               \
    IMPORT(connect, TRACERS_OF_SOCKETS, io_on_connect)                                             \
    IMPORT(accept, TRACERS_OF_SOCKETS, io_on_accept)                                               \
    IMPORT(accept4, TRACERS_OF_SOCKETS, io_on_accept)                                              \
                                                                                                   \
    IMPORT(pread, TRACER_FD, io_on_read)                                                           \
    IMPORT(pread64, TRACER_FD, io_on_read)                                                         \
    IMPORT(__pread_chk, TRACER_FD, io_on_read)                                                     \
    IMPORT(__pread64_chk, TRACER_FD, io_on_read)                                                   \
    IMPORT(pwrite, TRACER_FD, io_on_write)                                                         \
    IMPORT(pwrite64, TRACER_FD, io_on_write)                                                       \
    IMPORT(preadv, TRACER_FD, io_on_readv)                                                         \
    IMPORT(preadv64, TRACER_FD, io_on_readv)                                                       \
    IMPORT(pwritev, TRACER_FD, io_on_writev)                                                       \
    IMPORT(pwritev64, TRACER_FD, io_on_writev)                                                     \
    IMPORT(copy_file_range, TRACER_FD, io_on_splice)                                               \
    IMPORT(fsync, TRACER_FD, io_on_sync)                                                           \
    IMPORT(fdatasync, TRACER_FD, io_on_sync)                                                       \
                                                                                                   \
    IMPORT(poll, TRACER_FD | TRACER_REQUESTS, io_on_poll)                                          \
    IMPORT(__poll_chk, TRACER_FD | TRACER_REQUESTS, io_on_poll)                                    \
    IMPORT(ppoll, TRACER_FD | TRACER_REQUESTS, io_on_poll)                                         \
    IMPORT(__ppoll_chk, TRACER_FD | TRACER_REQUESTS, io_on_poll)                                   \
    IMPORT(select, TRACER_FD | TRACER_REQUESTS, io_on_select)                                      \
    IMPORT(pselect, TRACER_FD | TRACER_REQUESTS, io_on_select)                                     \
    IMPORT(epoll_wait, TRACER_FD | TRACER_REQUESTS, io_on_select)                                  \
    IMPORT(epoll_pwait, TRACER_FD | TRACER_REQUESTS, io_on_select)                                 \
    IMPORT(epoll_pwait2, TRACER_FD | TRACER_REQUESTS, io_on_select)                                \
                                                                                                   \
    IMPORT(open, TRACERS_OF_SOCKETS, descriptors_on_open)                                          \
    IMPORT(open64, TRACERS_OF_SOCKETS, descriptors_on_open)                                        \
    IMPORT(__open_2, TRACERS_OF_SOCKETS, descriptors_on_open)                                      \
    IMPORT(__open64_2, TRACERS_OF_SOCKETS, descriptors_on_open)                                    \
    IMPORT(openat, TRACERS_OF_SOCKETS, descriptors_on_open)                                        \
    IMPORT(openat64, TRACERS_OF_SOCKETS, descriptors_on_open)                                      \
    IMPORT(socket, TRACERS_OF_SOCKETS, descriptors_on_open)                                        \
    IMPORT(eventfd, TRACERS_OF_SOCKETS, descriptors_on_open)                                       \
    IMPORT(dup, TRACERS_OF_SOCKETS, descriptors_on_open)                                           \
    IMPORT(dup2, TRACERS_OF_SOCKETS, descriptors_on_open)                                          \
    IMPORT(dup3, TRACERS_OF_SOCKETS, descriptors_on_open)                                          \
    IMPORT(pipe, TRACERS_OF_SOCKETS, descriptors_on_pipe)                                          \
    IMPORT(pipe2, TRACERS_OF_SOCKETS, descriptors_on_pipe)                                         \
    IMPORT(socketpair, TRACERS_OF_SOCKETS, descriptors_on_socketpair)                              \
    IMPORT(close, TRACERS_OF_SOCKETS, descriptors_on_close)                                        \
                                                                                                   \
    IMPORT(getc, TRACER_STDIO, stdio_on_getc)                                                      \
    IMPORT(_IO_getc, TRACER_STDIO, stdio_on_getc)                                                  \
    IMPORT(fwrite, TRACER_STDIO, stdio_on_fwrite)                                                  \
    IMPORT(fflush, TRACER_STDIO, stdio_on_fflush)                                                  \
    IMPORT(fclose, TRACER_STDIO, stdio_on_fclose)                                                  \
                                                                                                   \
    IMPORT(mysql_query, TRACER_MYSQL, mysql_on_query)                                              \
    IMPORT(mysql_real_query, TRACER_MYSQL, mysql_on_query)                                         \
    IMPORT(mysql_send_query, TRACER_MYSQL, mysql_on_send)                                          \
    IMPORT(mysql_read_query_result, TRACER_MYSQL, mysql_on_result)                                 \
    IMPORT(mysql_store_result, TRACER_MYSQL, mysql_on_result)                                      \
    IMPORT(mysql_next_result, TRACER_MYSQL, mysql_on_result)                                       \
    IMPORT(mysql_stmt_store_result, TRACER_MYSQL, mysql_on_result)                                 \
    IMPORT(mysql_stmt_prepare, TRACER_MYSQL, mysql_on_prepare)                                     \
    IMPORT(mysql_stmt_execute, TRACER_MYSQL, mysql_on_execute)                                     \
    IMPORT(mysql_stmt_close, TRACER_MYSQL, mysql_on_close)                                         \
    IMPORT(mysql_close, TRACER_MYSQL, mysql_on_close)                                              \
                                                                                                   \
    IMPORT(PQexec, TRACER_POSTGRES, postgres_on_exec)                                              \
    IMPORT(PQexecParams, TRACER_POSTGRES, postgres_on_exec)                                        \
    IMPORT(PQexecPrepared, TRACER_POSTGRES, postgres_on_exec)                                      \
    IMPORT(PQsendQuery, TRACER_POSTGRES, postgres_on_send)                                         \
    IMPORT(PQsendQueryParams, TRACER_POSTGRES, postgres_on_send)                                   \
    IMPORT(PQsendQueryPrepared, TRACER_POSTGRES, postgres_on_send)                                 \
    IMPORT(PQprepare, TRACER_POSTGRES, postgres_on_prepare)                                        \
    IMPORT(PQsendPrepare, TRACER_POSTGRES, postgres_on_send_other)                                 \
    IMPORT(PQsendDescribePrepared, TRACER_POSTGRES, postgres_on_send_other)                        \
    IMPORT(PQsendDescribePortal, TRACER_POSTGRES, postgres_on_send_other)                          \
    IMPORT(PQgetResult, TRACER_POSTGRES, postgres_on_result)                                       \
    IMPORT(PQfinish, TRACER_POSTGRES, postgres_on_finish)                                          \
                                                                                                   \
    IMPORT(sqlite3_prepare, TRACER_SQLITE, sqlite_on_prepare)                                      \
    IMPORT(sqlite3_prepare_v2, TRACER_SQLITE, sqlite_on_prepare)                                   \
    IMPORT(sqlite3_prepare_v3, TRACER_SQLITE, sqlite_on_prepare)                                   \
    IMPORT(sqlite3_step, TRACER_SQLITE, sqlite_on_step)                                            \
    IMPORT(sqlite3_exec, TRACER_SQLITE, sqlite_on_exec)                                            \
                                                                                                   \
    IMPORT(memcached_get, TRACER_MEMCACHE, libmemcached_on_get)                                    \
    IMPORT(memcached_get_by_key, TRACER_MEMCACHE, libmemcached_on_get)                             \
    IMPORT(memcached_set, TRACER_MEMCACHE, libmemcached_on_command)                                \
    IMPORT(memcached_set_by_key, TRACER_MEMCACHE, libmemcached_on_command)                         \
    IMPORT(memcached_add, TRACER_MEMCACHE, libmemcached_on_command)                                \
    IMPORT(memcached_add_by_key, TRACER_MEMCACHE, libmemcached_on_command)                         \
    IMPORT(memcached_replace, TRACER_MEMCACHE, libmemcached_on_command)                            \
    IMPORT(memcached_replace_by_key, TRACER_MEMCACHE, libmemcached_on_command)                     \
    IMPORT(memcached_append, TRACER_MEMCACHE, libmemcached_on_command)                             \
    IMPORT(memcached_append_by_key, TRACER_MEMCACHE, libmemcached_on_command)                      \
    IMPORT(memcached_prepend, TRACER_MEMCACHE, libmemcached_on_command)                            \
    IMPORT(memcached_prepend_by_key, TRACER_MEMCACHE, libmemcached_on_command)                     \
    IMPORT(memcached_cas, TRACER_MEMCACHE, libmemcached_on_command)                                \
    IMPORT(memcached_cas_by_key, TRACER_MEMCACHE, libmemcached_on_command)                         \
    IMPORT(memcached_delete, TRACER_MEMCACHE, libmemcached_on_command)                             \
    IMPORT(memcached_delete_by_key, TRACER_MEMCACHE, libmemcached_on_command)                      \
    IMPORT(memcached_increment, TRACER_MEMCACHE, libmemcached_on_command)                          \
    IMPORT(memcached_increment_by_key, TRACER_MEMCACHE, libmemcached_on_command)                   \
    IMPORT(memcached_decrement, TRACER_MEMCACHE, libmemcached_on_command)                          \
    IMPORT(memcached_decrement_by_key, TRACER_MEMCACHE, libmemcached_on_command)                   \
    IMPORT(memcached_touch, TRACER_MEMCACHE, libmemcached_on_command)                              \
    IMPORT(memcached_touch_by_key, TRACER_MEMCACHE, libmemcached_on_command)                       \
    IMPORT(memcached_flush, TRACER_MEMCACHE, libmemcached_on_command)                              \
                                                                                                   \
    IMPORT(dlclose, TRACER_NATIVE, native_on_dlclose)                                              \
    IMPORT(mmap, TRACER_NATIVE, native_on_mmap)                                                    \
    IMPORT(mmap64, TRACER_NATIVE, native_on_mmap)                                                  \
    IMPORT(mremap, TRACER_NATIVE, native_on_mremap)                                                \
    IMPORT(munmap, TRACER_NATIVE, native_on_munmap)                                                \
                                                                                                   \
    IMPORT(rb_nogvl, TRACER_GVL_RELEASE, malloc_on_gvl_release)                                    \
    IMPORT(rb_thread_call_without_gvl, TRACER_GVL_RELEASE, malloc_on_gvl_release)                  \
    IMPORT(rb_thread_call_without_gvl2, TRACER_GVL_RELEASE, malloc_on_gvl_release)                 \
    IMPORT(malloc, TRACERS_OF_HEAP | TRACER_BUFFERS, malloc_on_malloc)                             \
    IMPORT(valloc, TRACERS_OF_HEAP, malloc_on_malloc)                                              \
    IMPORT(pvalloc, TRACERS_OF_HEAP, malloc_on_malloc)                                             \
    IMPORT(calloc, TRACERS_OF_HEAP | TRACER_BUFFERS, malloc_on_calloc)                             \
    IMPORT(realloc, TRACERS_OF_HEAP | TRACER_BUFFERS, malloc_on_realloc)                           \
    IMPORT(memalign, TRACERS_OF_HEAP, malloc_on_memalign)                                          \
    IMPORT(aligned_alloc, TRACERS_OF_HEAP, malloc_on_memalign)                                     \
    IMPORT(posix_memalign, TRACERS_OF_HEAP, malloc_on_posix_memalign)                              \
    IMPORT(free, TRACERS_OF_HEAP | TRACER_BUFFERS, malloc_on_free)                                 \
                                                                                                   \
    IMPORT(io_uring_queue_init, TRACERS_OF_SOCKETS, io_on_uring)                                   \
    IMPORT(io_uring_submit, TRACERS_OF_SOCKETS, io_on_uring)                                       \
    IMPORT(io_uring_submit_and_wait, TRACERS_OF_SOCKETS, io_on_uring)                              \
    IMPORT(fork, TRACER_REQUESTS, rss_growth_on_fork)

#define IMPORT_ID(symbol, tracers, handler) IMPORT_##symbol,
enum import_id {
    FOR_EACH_IMPORT(IMPORT_ID) IMPORT_COUNT
};
#undef IMPORT_ID

struct import {
    char symbol[LINKED_NAME_SIZE];
    uint32_t tracers;
};

const struct import *import_at(enum import_id id);
/* The name of one of the two functions in its binding's `helpers`, or "". */
const char *import_helper(enum import_id id, int index);

/* A slot to hook. Its binding has no target if there is no telling where its calls would go. */
struct import_slot {
    uint64_t address;
    uint64_t value;
    struct binding binding;
};

/* Returns whether to go on. */
typedef bool linked_module_fn(void *context, const struct linked_module *module);

/* A process's modules: the host keeps a list of them, and the agent asks the loader. */
struct link_map_reader {
    struct memory_reader memory;
    /* Visits them in the order of the link_map. */
    void (*each_module)(const struct link_map_reader *reader, linked_module_fn *visit,
                        void *context);
};

typedef void import_found_fn(void *context, const struct linked_module *module,
                             const struct import_slot *slot);

/* Finds the module's slots that any of `tracers` needs. One that is hooked already is left out. */
void imports_find(const struct link_map_reader *reader, const struct linked_module *module,
                  uint32_t tracers, import_found_fn *found, void *context);

/*
 * Fills in `slot`, whose binding has its import. False if it leads anywhere else than to the
 * function: to a hook, to the program's PLT, whose own slot is hooked, or nowhere, since the loader
 * has yet to fill it.
 */
bool imports_bind(const struct link_map_reader *reader, const struct linked_module *module,
                  const struct linked_slot *linked, struct import_slot *slot);

/* Where the loader would send a call to `name`. 0 if nowhere, or if that depends on the caller. */
uint64_t imports_resolve(const struct link_map_reader *reader, const char *name);

/* The index of the equal binding, which is added if need be. BINDING_COUNT if there is no room. */
uint32_t bindings_intern(struct binding *all, const struct binding *binding);
