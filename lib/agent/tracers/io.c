/* Times the calls that move bytes or wait, and shows the bytes on sockets to the other tracers. */
#include "agent/tracers/io.h"

#include "agent/tracers/requests.h"

#define MAX_VECTORS 1024
#define PEEKING 2
/* With MSG_OOB, MSG_TRUNC or MSG_ERRQUEUE too, the buffer is not the next part of the stream. */
#define OUT_OF_STREAM (PEEKING | 0x2021)

struct vector {
    const char *bytes;
    uint64_t size;
};

/* struct msghdr */
struct message {
    uint64_t name[2];
    const struct vector *vectors;
    uint64_t vector_count;
};

static void count_call(const struct hooked_call *call, const struct descriptor *descriptor,
                       struct span span)
{
    if (!tracing(TRACER_FD))
        return;
    tally_call(tally_of_function(TALLIES_FD, call), span.ended - span.began);
    if (descriptor)
        tally_call(descriptor->file, span.ended - span.began);
}

static void follow(struct descriptor *descriptor, struct transfer transfer,
                   const struct vector *vectors, uint64_t count, uint64_t moved)
{
    for (uint64_t i = 0; i < count && moved; i++) {
        transfer.bytes = vectors[i].bytes;
        transfer.size = vectors[i].size < moved ? vectors[i].size : moved;
        moved -= transfer.size;
        if (transfer.size)
            connection_follow(descriptor, &transfer);
    }
}

static void moved(const struct hooked_call *call, struct transfer transfer,
                  const struct vector *vectors, uint64_t count, uint64_t flags)
{
    struct descriptor *descriptor = descriptor_of(transfer.fd);
    uint64_t size = (int64_t)call->result > 0 ? call->result : 0;
    count_call(call, descriptor, transfer.span);
    if (tracing(TRACER_FD)) {
        uint32_t function = tally_of_function(TALLIES_FD, call);
        for (uint64_t i = 0; i < count; i++)
            tally_add(function, TALLY_REQUESTED, vectors[i].size);
        tally_add(function, TALLY_ACTUAL, size);
        if (descriptor && !(flags & PEEKING))
            tally_add(descriptor->file, transfer.is_output ? TALLY_WRITTEN : TALLY_READ, size);
    }
    if (!descriptor || !tracing(TRACERS_OF_SOCKETS & ~TRACER_FD))
        return;
    if (descriptor->kind != DESCRIPTOR_SOCKET) {
        /* A worker that hands a connection back to its reactor wakes it with one byte on a pipe. */
        if (transfer.is_output && size == 1)
            requests_let_go();
        return;
    }
    if (!transfer.is_output && !size)
        requests_let_go_of(transfer.fd);
    if (!(flags & OUT_OF_STREAM))
        follow(descriptor, transfer, vectors, count, size);
}

void io_count_unseen(struct transfer transfer, uint64_t requested)
{
    struct binding binding = {.import = transfer.is_output ? IMPORT_write : IMPORT_read};
    moved(&(struct hooked_call){.binding = &binding, .result = transfer.size}, transfer,
          &(struct vector){transfer.bytes, requested}, 1, 0);
}

static bool make_transfer(struct hooked_call *call, bool is_output, struct transfer *transfer)
{
    *transfer = (struct transfer){.fd = (int)call->arguments[0], .is_output = is_output};
    return call_timed(call, &transfer->span);
}

static void move_buffer(struct hooked_call *call, bool is_output, uint64_t flags)
{
    struct transfer transfer;
    struct vector buffer = {(const char *)call->arguments[1], call->arguments[2]};
    if (make_transfer(call, is_output, &transfer))
        moved(call, transfer, &buffer, 1, flags);
}

/* A call may have failed with EFAULT, so its pointers are probed before they are followed. */
static bool was_valid(const struct hooked_call *call, const void *address, uint64_t size)
{
    return (int64_t)call->result >= 0 || can_read_range((uint64_t)address, size);
}

static void moved_vectors(const struct hooked_call *call, struct transfer transfer,
                          const struct vector *vectors, uint64_t count, uint64_t flags)
{
    bool valid = count <= MAX_VECTORS && was_valid(call, vectors, count * sizeof(*vectors));
    moved(call, transfer, vectors, valid ? count : 0, flags);
}

static void move_vectors(struct hooked_call *call, bool is_output)
{
    struct transfer transfer;
    if (make_transfer(call, is_output, &transfer))
        moved_vectors(call, transfer, (const struct vector *)call->arguments[1],
                      (uint32_t)call->arguments[2], 0);
}

static void move_message(struct hooked_call *call, bool is_output)
{
    struct transfer transfer;
    const struct message *message = (const struct message *)call->arguments[1];
    if (!make_transfer(call, is_output, &transfer))
        return;
    if (was_valid(call, message, sizeof(*message)))
        moved_vectors(call, transfer, message->vectors, (uint32_t)message->vector_count,
                      call->arguments[2]);
    else
        moved(call, transfer, NULL, 0, 0);
}

void io_on_read(struct hooked_call *call)
{
    move_buffer(call, false, 0);
}

void io_on_write(struct hooked_call *call)
{
    move_buffer(call, true, 0);
}

void io_on_recv(struct hooked_call *call)
{
    move_buffer(call, false, call->arguments[3]);
}

/* The size of the buffer comes before the flags. */
void io_on_checked_recv(struct hooked_call *call)
{
    move_buffer(call, false, call->arguments[4]);
}

void io_on_send(struct hooked_call *call)
{
    move_buffer(call, true, call->arguments[3]);
}

void io_on_readv(struct hooked_call *call)
{
    move_vectors(call, false);
}

void io_on_writev(struct hooked_call *call)
{
    move_vectors(call, true);
}

void io_on_recvmsg(struct hooked_call *call)
{
    move_message(call, false);
}

void io_on_sendmsg(struct hooked_call *call)
{
    move_message(call, true);
}

/* The bytes never pass through the process. */
static void copy_between(struct hooked_call *call, uint64_t from, uint64_t to, uint64_t size)
{
    struct transfer transfer = {.fd = (int)to, .is_output = true};
    if (!call_timed(call, &transfer.span))
        return;
    moved(call, transfer, &(struct vector){NULL, size}, 1, 0);
    const struct descriptor *source = tracing(TRACER_FD) ? descriptor_of((int)from) : NULL;
    if (source && (int64_t)call->result > 0) {
        tally_add(source->file, TALLY_CALLS, 1);
        tally_add(source->file, TALLY_READ, call->result);
    }
}

void io_on_sendfile(struct hooked_call *call)
{
    copy_between(call, call->arguments[1], call->arguments[0], call->arguments[3]);
}

void io_on_splice(struct hooked_call *call)
{
    copy_between(call, call->arguments[0], call->arguments[2], call->arguments[4]);
}

void io_on_sync(struct hooked_call *call)
{
    struct span span;
    if (call_timed(call, &span))
        count_call(call, descriptor_of((int)call->arguments[0]), span);
}

void io_on_connect(struct hooked_call *call)
{
    struct span span;
    int fd = (int)call->arguments[0];
    if (!call_timed(call, &span))
        return;
    descriptor_connecting(fd, call->arguments[1], (uint32_t)call->arguments[2]);
    count_call(call, descriptor_of(fd), span);
}

void io_on_accept(struct hooked_call *call)
{
    struct span span;
    if (!call_timed(call, &span))
        return;
    struct descriptor *client = descriptor_renew((int)call->result);
    if (client)
        client->accepted = true;
    count_call(call, descriptor_of((int)call->arguments[0]), span);
}

void io_on_poll(struct hooked_call *call)
{
    struct span span;
    if (!call_timed(call, &span))
        return;
    /* To wait for one descriptor, Ruby may poll a second that signals wake it through. */
    bool for_one = (int)call->result >= 0 && (call->arguments[1] == 1 || call->arguments[1] == 2);
    int fd = for_one ? *(const int *)call->arguments[0] : -1;
    count_call(call, tracing(TRACER_FD) ? descriptor_of(fd) : NULL, span);
    requests_let_go_of(fd);
}

void io_on_select(struct hooked_call *call)
{
    struct span span;
    requests_let_go();
    if (tracing(TRACER_FD) && call_timed(call, &span))
        count_call(call, NULL, span);
}

void io_on_uring(struct hooked_call *call)
{
    (void)call;
    trace_blind_spot(BLIND_IO_URING);
}
