#include "heap/dump_input.h"

#include <errno.h>
#include <fcntl.h>
#include <lzma.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define BUFFER_SIZE (1U << 17)
#define MAX_MAGIC_SIZE 6
#define GZIP_WINDOW_BITS (MAX_WBITS + 16) /* zlib's way to ask for gzip's header */
#define MAX_WINDOW_BITS 31 /* what `zstd --long=31` and xz's largest dictionary need */

struct span {
    uint8_t *at;
    size_t left;
};

struct decoder {
    int fd;
    const struct codec *codec;
    struct span in;
    bool at_end_of_file;
    bool inside_stream;
    z_stream gzip;
    ZSTD_DCtx *zstd;
    lzma_stream xz;
    uint8_t buffer[BUFFER_SIZE];
};

/* Both functions return false on failure. `decode` advances the spans and sets `inside_stream`. */
struct codec {
    const char *name;
    const char *magic;
    bool (*start)(struct decoder *decoder);
    bool (*decode)(struct decoder *decoder, struct span *out);
};

static void advance(struct span *span, size_t count)
{
    span->at += count;
    span->left -= count;
}

static bool plain_decode(struct decoder *decoder, struct span *out)
{
    size_t count = MIN(decoder->in.left, out->left);
    memcpy(out->at, decoder->in.at, count);
    advance(&decoder->in, count);
    advance(out, count);
    return true;
}

static bool gzip_start(struct decoder *decoder)
{
    return inflateInit2(&decoder->gzip, GZIP_WINDOW_BITS) == Z_OK;
}

static bool gzip_decode(struct decoder *decoder, struct span *out)
{
    /* Like gzip, take one stream after another, and ignore the padding after the last. */
    while (!decoder->inside_stream && decoder->in.left && *decoder->in.at != 0x1f)
        advance(&decoder->in, 1);
    if (!decoder->inside_stream && !decoder->in.left)
        return true;
    z_stream *stream = &decoder->gzip;
    stream->next_in = decoder->in.at;
    stream->avail_in = (uInt)decoder->in.left;
    stream->next_out = out->at;
    stream->avail_out = (uInt)out->left;
    int status = inflate(stream, Z_NO_FLUSH);
    advance(&decoder->in, decoder->in.left - stream->avail_in);
    advance(out, out->left - stream->avail_out);
    decoder->inside_stream = status != Z_STREAM_END;
    return status == Z_STREAM_END ? inflateReset(stream) == Z_OK
                                  : status == Z_OK || status == Z_BUF_ERROR;
}

static bool zstd_start(struct decoder *decoder)
{
    decoder->zstd = ZSTD_createDCtx();
    return decoder->zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(decoder->zstd, ZSTD_d_windowLogMax,
                                                                 MAX_WINDOW_BITS));
}

static bool zstd_decode(struct decoder *decoder, struct span *out)
{
    ZSTD_inBuffer from = {decoder->in.at, decoder->in.left, 0};
    ZSTD_outBuffer to = {out->at, out->left, 0};
    size_t wanted = ZSTD_decompressStream(decoder->zstd, &to, &from);
    advance(&decoder->in, from.pos);
    advance(out, to.pos);
    if (from.pos || to.pos)
        decoder->inside_stream = wanted != 0;
    return !ZSTD_isError(wanted);
}

static bool xz_start(struct decoder *decoder)
{
    decoder->inside_stream = true;
    return lzma_stream_decoder(&decoder->xz, 1ULL << MAX_WINDOW_BITS, LZMA_CONCATENATED) == LZMA_OK;
}

static bool xz_decode(struct decoder *decoder, struct span *out)
{
    if (!decoder->inside_stream)
        return true;
    lzma_stream *stream = &decoder->xz;
    stream->next_in = decoder->in.at;
    stream->avail_in = decoder->in.left;
    stream->next_out = out->at;
    stream->avail_out = out->left;
    lzma_ret status = lzma_code(stream, decoder->at_end_of_file ? LZMA_FINISH : LZMA_RUN);
    advance(&decoder->in, decoder->in.left - stream->avail_in);
    advance(out, out->left - stream->avail_out);
    decoder->inside_stream = status != LZMA_STREAM_END;
    return status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR;
}

/* The last one matches any file. */
static const struct codec codecs[] = {
    {"gzip", "\x1f\x8b", gzip_start, gzip_decode},
    {"zstd", "\x28\xb5\x2f\xfd", zstd_start, zstd_decode},
    {"zstd", "\x50\x2a\x4d\x18", zstd_start, zstd_decode}, /* the skippable frame of pzstd */
    {"xz", "\3757zXZ", xz_start, xz_decode},
    {"plain", "", NULL, plain_decode},
};

/* A pipe gives what it has, which may be less than a magic number. */
static struct error *refill(struct dump_input *input, size_t at_least)
{
    struct decoder *decoder = input->decoder;
    decoder->in = (struct span){decoder->buffer, 0};
    while (decoder->in.left < at_least && !decoder->at_end_of_file) {
        ssize_t count = TEMP_FAILURE_RETRY(
            read(decoder->fd, decoder->buffer + decoder->in.left, BUFFER_SIZE - decoder->in.left));
        if (count < 0)
            return error_from_errno("cannot read %s", input->name);
        decoder->at_end_of_file = count == 0;
        decoder->in.left += (size_t)count;
        input->consumed += (size_t)count;
    }
    return NULL;
}

struct error *dump_input_open(const char *path, struct dump_input **result)
{
    bool is_standard = g_str_equal(path, "-");
    SCOPED(dump_input) input = g_new0(struct dump_input, 1);
    struct decoder *decoder = input->decoder = g_new0(struct decoder, 1);
    input->name = is_standard ? "the standard input" : path;
    decoder->fd = is_standard ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (decoder->fd < 0 || fstat(decoder->fd, &status) != 0)
        return error_from_errno("cannot open %s", input->name);
    if (isatty(decoder->fd))
        return error_create("%s is a terminal; pipe a dump into memprof, or name its file",
                            input->name);
    input->size = S_ISREG(status.st_mode) ? (uint64_t)status.st_size : 0;
    TRY(refill(input, MAX_MAGIC_SIZE));
    decoder->codec = codecs;
    while (memcmp(decoder->buffer, decoder->codec->magic, strlen(decoder->codec->magic)) != 0)
        decoder->codec++;
    if (decoder->codec->start && !decoder->codec->start(decoder))
        return error_create("there is not enough memory to unpack %s", input->name);
    *result = g_steal_pointer(&input);
    return NULL;
}

void dump_input_destroy(struct dump_input *input)
{
    struct decoder *decoder = input->decoder;
    if (decoder->fd >= 0)
        close(decoder->fd);
    inflateEnd(&decoder->gzip);
    ZSTD_freeDCtx(decoder->zstd);
    lzma_end(&decoder->xz);
    g_free(decoder);
    g_free(input);
}

struct error *dump_input_read(struct dump_input *input, void *buffer, size_t size, size_t *length)
{
    struct decoder *decoder = input->decoder;
    struct span out = {buffer, size};
    while (out.left) {
        if (!decoder->in.left)
            TRY(refill(input, 1));
        size_t before = decoder->in.left + out.left;
        if (!decoder->codec->decode(decoder, &out))
            return error_create("the %s data of %s is corrupt; make or copy the dump again",
                                decoder->codec->name, input->name);
        if (decoder->at_end_of_file && decoder->in.left + out.left == before) {
            input->is_cut = decoder->inside_stream;
            break;
        }
    }
    *length = size - out.left;
    return NULL;
}
