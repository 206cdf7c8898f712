/*
 * Ruby 1.8 reads and writes through glibc's streams, whose system calls pass no hook. A stream's
 * buffer shows when there was one, and it is counted as read() or write().
 */
#include "agent/tracers/descriptors.h"
#include "agent/tracers/io.h"

#define GLIBC_MAGIC 0xfbad
#define SAW_END 0x10
#define READS_PUSHED_BACK 0x100

/* FILE */
struct glibc_stream {
    uint32_t flags;
    const char *read_next, *read_end, *read_start;
    const char *write_start, *write_next, *write_end;
    const char *buffer, *buffer_end;
    const char *saved_start, *backup, *saved_end;
    uint64_t unused[2];
    int fd;
};

static const struct glibc_stream *stream_in(const struct hooked_call *call, int argument)
{
    const struct glibc_stream *stream = (const struct glibc_stream *)call->arguments[argument];
    return stream && stream->flags >> 16 == GLIBC_MAGIC && stream->fd >= 0 ? stream : NULL;
}

void stdio_on_getc(struct hooked_call *call)
{
    const struct glibc_stream *stream = stream_in(call, 0);
    if (!stream || stream->read_next < stream->read_end || stream->flags & SAW_END ||
        (stream->flags & READS_PUSHED_BACK && stream->saved_start < stream->saved_end))
        return;
    struct transfer transfer = {.fd = stream->fd};
    if (!call_timed(call, &transfer.span))
        return;
    transfer.bytes = stream->buffer;
    transfer.size = (int)call->result < 0 ? 0 : (uint64_t)(stream->read_end - stream->buffer);
    io_count_unseen(transfer, (uint64_t)(stream->buffer_end - stream->buffer));
}

/* The call adds `item_size` bytes to the stream for each item that it returns. */
static void write_through(struct hooked_call *call, const struct glibc_stream *stream,
                          uint64_t item_size)
{
    if (!stream)
        return;
    struct transfer transfer = {.fd = stream->fd,
                                .is_output = true,
                                .bytes = item_size ? NULL : stream->write_start,
                                .size = (uint64_t)(stream->write_next - stream->write_start)};
    if ((!item_size && !transfer.size) || !call_timed(call, &transfer.span))
        return;
    transfer.size +=
        call->result * item_size - (uint64_t)(stream->write_next - stream->write_start);
    if ((int64_t)transfer.size > 0)
        io_count_unseen(transfer, transfer.size);
}

void stdio_on_fwrite(struct hooked_call *call)
{
    write_through(call, stream_in(call, 3), call->arguments[1]);
}

void stdio_on_fflush(struct hooked_call *call)
{
    write_through(call, stream_in(call, 0), 0);
}

/* Ruby flushes a stream before it closes it, so there is no write to count here. */
void stdio_on_fclose(struct hooked_call *call)
{
    const struct glibc_stream *stream = stream_in(call, 0);
    if (stream)
        descriptors_on_close(&(struct hooked_call){.arguments = {(uint64_t)stream->fd}});
}
