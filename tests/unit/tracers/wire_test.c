/* Plays conversations to the wire parsers: whole, split at every byte, and pipelined. */
#include "../agent/fixture.h"

#include "agent/tracers/wire/connections.h"

/* Binary messages have NULs in them. */
#define TEXT(literal)                                                                              \
    {                                                                                              \
        literal, sizeof(literal) - 1                                                               \
    }
#define BINARY(magic, opcode, key_size, status, body)                                              \
    magic opcode "\0" key_size "\0\0\0" status "\0\0\0" body
#define OPAQUE_AND_CAS "\0\0\0\0\0\0\0\0\0\0\0\0"
#define KEYED(opcode) BINARY("\x80", opcode, "\1", "\0", "\1") OPAQUE_AND_CAS "k"
#define KEYLESS(opcode) BINARY("\x80", opcode, "\0", "\0", "\0") OPAQUE_AND_CAS
#define REPLY(opcode, status) BINARY("\x81", opcode, "\0", status, "\0") OPAQUE_AND_CAS
#define REPLY_WITH_KEY(opcode) BINARY("\x81", opcode, "\1", "\0", "\3") OPAQUE_AND_CAS "k\x81\n"
#define REDIS_GET "*2\r\n$3\r\nGET\r\n$1\r\nk\r\n"
#define HTTP_OK "HTTP/1.1 200 OK\r\n\r\n"

/* `counted` lists each tally's calls and then its responses, in the order of enum tally_counter. */
struct exchange {
    struct slice command;
    struct slice reply;
    const char *counted;
};

/* A protocol is recognised only from a whole command, so the first of each is never split. */
static const struct exchange redis[] = {
    {TEXT("*1\r\n$4\r\nPING\r\n"), TEXT("+PONG\r\n"), "ping:1+"},
    {TEXT(REDIS_GET), TEXT("$6\r\n\r\n$-1\n\r\n"), "get:1+"},
    {TEXT(REDIS_GET), TEXT("$-1\r\n"), "get:1?"},
    {TEXT(REDIS_GET), TEXT("$0\r\n\r\n"), "get:1+"},
    {TEXT(REDIS_GET), TEXT(">2\r\n+invalidate\r\n*1\r\n$1\r\nk\r\n_\r\n"), "get:1?"},
    {TEXT(REDIS_GET), TEXT("|1\r\n+ttl\r\n*1\r\n:3\r\n_\r\n"), "get:1?"},
    {TEXT("*3\r\n$3\r\nset\r\n$0\r\n\r\n$8\r\n*1\r\n$1\r\n\r\n"), TEXT("-ERR no\r\n"), "set:1!"},
    {TEXT("*1\r\n$4\r\nEXEC\r\n"), TEXT("*3\r\n*0\r\n%1\r\n+a\r\n$-1\r\n-ERR\r\n"), "exec:1+"},
    {TEXT("*2\r\n$9\r\nSUBSCRIBE\r\n$1\r\nc\r\n"), TEXT(">3\r\n+subscribe\r\n+c\r\n:1\r\n"),
     "subscribe:1"},
    {.counted = NULL},
};

static const struct exchange memcache_text[] = {
    {TEXT("version\r\n"), TEXT("VERSION 1.6\r\n"), "version:1+"},
    {TEXT("get a b\r\n"), TEXT("VALUE a 0 5\r\nEND\r\n\r\nVALUE b 0 0\r\n\r\nEND\r\n"), "get:1+"},
    {TEXT("gets a\r\n"), TEXT("END\r\n"), "get:1?"},
    {TEXT("add a 0 0 7\r\nget a\r\n\r\n"), TEXT("NOT_STORED\r\n"), "add:1-"},
    {TEXT("cas a 0 0 1 9\r\nx\r\n"), TEXT("EXISTS\r\n"), "cas:1="},
    {TEXT("set a 0 0 1 noreply\r\nx\r\n"), TEXT(""), "set:1"},
    {TEXT("incr a 1\r\n"), TEXT("CLIENT_ERROR no number\r\n"), "incr:1!"},
    {TEXT("stats\r\n"), TEXT("STAT pid 1\r\nEND\r\n"), "stats:1+"},
    {TEXT("mg a v\r\n"), TEXT("VA 2\r\nEN\r\n"), "get:1+"},
    {TEXT("mg T1 T60\r\n"), TEXT("HD\r\n"), "touch:1+"},
    {TEXT("mg a v f T60\r\n"), TEXT("EN\r\n"), "gat:1?"},
    {TEXT("ms a 1 c C7 T0 MS\r\nx\r\n"), TEXT("HD c8\r\n"), "cas:1+"},
    {TEXT("ms a 2 ME\r\nmn\r\n"), TEXT("NS\r\n"), "add:1-"},
    {TEXT("mg a v q\r\nmg b v q\r\nmn\r\n"), TEXT("VA 1\r\nx\r\nMN\r\n"), "get:2+? noop:1+"},
    {TEXT("md a q\r\nmn\r\n"), TEXT("MN\r\n"), "delete:1+ noop:1+"},
    {.counted = NULL},
};

static const struct exchange memcache_binary[] = {
    {TEXT(KEYLESS("\x0b")), TEXT(REPLY("\x0b", "\0")), "version:1+"},
    {TEXT(KEYED("\0")), TEXT(REPLY_WITH_KEY("\0")), "get:1+"},
    {TEXT(KEYED("\0")), TEXT(REPLY("\0", "\1")), "get:1?"},
    {TEXT(KEYED("\2")), TEXT(REPLY("\2", "\2")), "add:1="},
    {TEXT(KEYED("\5")), TEXT(REPLY("\5", "\6")), "incr:1!"},
    {TEXT(KEYLESS("\x10")), TEXT(REPLY_WITH_KEY("\x10") REPLY("\x10", "\0")), "stats:1+"},
    {TEXT(KEYED("\x0d") KEYED("\x0d") KEYLESS("\x0a")),
     TEXT(REPLY_WITH_KEY("\x0d") REPLY("\x0a", "\0")), "get:2+? noop:1+"},
    {TEXT(KEYED("\x11") KEYLESS("\x0a")), TEXT(REPLY("\x0a", "\0")), "set:1+ noop:1+"},
    {.counted = NULL},
};

static const struct exchange http[] = {
    {TEXT("GET / HTTP/1.1\r\n\r\n"), TEXT(HTTP_OK), "GET /:1"},
    {TEXT("GET /users/12?page=2 HTTP/1.1\r\nHost: here\r\n\r\n"), TEXT(HTTP_OK),
     "GET /users/:id:1"},
    {TEXT("POST /posts HTTP/1.1\r\nContent-Length: 20\r\n\r\nGET /no HTTP/1.1\r\n\r\n"),
     TEXT(HTTP_OK), "POST /posts:1"},
    {TEXT("PUT /files HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n"
          "14;x=y\r\nGET /no HTTP/1.1\r\n\r\n\r\n0\r\nTrailer: a\r\n\r\n"),
     TEXT(HTTP_OK), "PUT /files:1"},
    {TEXT("\r\nGET http://user:secret@host/about HTTP/1.0\n\n"), TEXT(HTTP_OK), "GET /about:1"},
    {.counted = NULL},
};

static const struct exchange *const conversations[] = {redis, memcache_text, memcache_binary, http};

static struct descriptor descriptor;
static uint64_t now;

static void transfer(bool is_output, struct slice bytes)
{
    /* A copy lets ASan see a parser that reads beyond the transfer. */
    g_autofree char *copy = g_memdup2(bytes.bytes, bytes.length);
    now += 10;
    if (bytes.length)
        connection_follow(&descriptor, &(struct transfer){.is_output = is_output,
                                                          .span = {now - 1, now},
                                                          .bytes = copy,
                                                          .size = bytes.length});
}

/* In a piece of `first` bytes, and then in pieces of `step`. */
static void transfer_split(bool is_output, struct slice bytes, uint32_t first, uint32_t step)
{
    for (uint32_t size = first; bytes.length; bytes = slice_from(bytes, size), size = step)
        transfer(is_output, (struct slice){bytes.bytes, MIN(size, bytes.length)});
}

/* A server starts each response with a write of its own, which memprof relies on. */
static void reply(const struct exchange *conversation, struct slice bytes, uint32_t first,
                  uint32_t step)
{
    bool is_http = conversation == http;
    transfer_split(is_http, bytes, is_http ? MAX(first, SLICE("HTTP").length) : first, step);
}

/* Describes the tallies as `counted` does, and zeroes them. */
static char *take_counts(void)
{
    GString *text = g_string_new(NULL);
    for (uint32_t i = 1; i < TALLY_TABLE_COUNT + trace_header()->tallies_used; i++) {
        struct tally *tally = tally_at(i);
        g_autoptr(GString) marks = g_string_new(NULL);
        for (int counter = TALLY_SUCCESS; counter <= TALLY_ERROR; counter++) {
            for (uint64_t n = 0; n < tally->counters[counter]; n++)
                g_string_append_c(marks, "+?=-!"[counter - TALLY_SUCCESS]);
        }
        if (tally->counters[TALLY_CALLS] || marks->len)
            g_string_append_printf(text, " %.*s:%lu%s", tally->length,
                                   (const char *)TRACES.labels.start + tally->label,
                                   tally->counters[TALLY_CALLS], marks->str);
        memset(tally->counters, 0, sizeof(tally->counters));
    }
    return g_strchug(g_string_free(text, FALSE));
}

#define ASSERT_COUNTED(expected)                                                                   \
    do {                                                                                           \
        g_autofree char *counted = take_counts();                                                  \
        ck_assert_str_eq(counted, expected);                                                       \
    } while (0)

static void play(const struct exchange *conversation, const struct exchange *exchange,
                 uint32_t first, uint32_t step)
{
    transfer_split(conversation != http, exchange->command, first, step);
    reply(conversation, exchange->reply, first, step);
}

static void begin(const struct exchange *conversation)
{
    fixture_attach(MAX_MEMORY_FLOOR, TRACERS_OF_SOCKETS & ~TRACER_FD);
    descriptor = (struct descriptor){.kind = DESCRIPTOR_SOCKET, .accepted = conversation == http};
    play(conversation, conversation, UINT32_MAX, 0);
    ASSERT_COUNTED(conversation->counted);
}

START_TEST(a_split_at_any_byte_changes_no_count)
{
    const struct exchange *conversation = conversations[_i];
    for (const struct exchange *exchange = conversation; exchange->counted; exchange++) {
        begin(conversation);
        for (uint32_t at = 1; at <= MAX(exchange->command.length, exchange->reply.length); at++) {
            play(conversation, exchange, at, UINT32_MAX);
            ASSERT_COUNTED(exchange->counted);
        }
        play(conversation, exchange, 1, 1);
        ASSERT_COUNTED(exchange->counted);
    }
}
END_TEST

/* The reference is the same exchanges, whole and one at a time. */
START_TEST(a_random_pipeline_counts_as_its_commands_do_one_by_one)
{
    const struct exchange *conversation = conversations[_i];
    int count = 0;
    while (conversation[count].counted)
        count++;
    begin(conversation);
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) commands = g_string_new(NULL);
        g_autoptr(GString) replies = g_string_new(NULL);
        for (int left = g_rand_int_range(random, 2, 40); left > 0; left--) {
            const struct exchange *exchange = &conversation[g_rand_int_range(random, 0, count)];
            play(conversation, exchange, UINT32_MAX, 0);
            g_string_append_len(commands, exchange->command.bytes, exchange->command.length);
            g_string_append_len(replies, exchange->reply.bytes, exchange->reply.length);
        }
        g_autofree char *expected = take_counts();
        uint32_t step = g_rand_int_range(random, 1, round % 2 ? 30 : 3000);
        transfer_split(conversation != http, (struct slice){commands->str, commands->len}, step,
                       step);
        step = conversation == http ? SLICE(HTTP_OK).length : step;
        reply(conversation, (struct slice){replies->str, replies->len}, step, step);
        ASSERT_COUNTED(expected);
    }
}
END_TEST

START_TEST(a_parser_that_lost_its_place_starts_again_at_the_next_command)
{
    const struct exchange *conversation = conversations[_i];
    begin(conversation);
    transfer(conversation != http, SLICE("this is in no protocol at all\r\n"));
    ck_assert_int_eq(descriptor.protocol, PROTOCOL_UNKNOWN);
    play(conversation, &conversation[1], UINT32_MAX, 0);
    ASSERT_COUNTED(conversation[1].counted);
}
END_TEST

START_TEST(replies_beyond_the_queue_go_to_other_and_later_ones_are_right)
{
    begin(redis);
    for (int i = 0; i < AWAITED_RUNS + 2; i++)
        transfer(true, redis[i % 2].command);
    for (int i = 0; i < AWAITED_RUNS + 2; i++)
        transfer(false, redis[i % 2].reply);
    ck_assert_uint_eq(tally_at(TALLIES_REDIS)->counters[TALLY_SUCCESS], 2);
    g_free(take_counts());
    play(redis, &redis[2], UINT32_MAX, 0);
    ASSERT_COUNTED(redis[2].counted);
}
END_TEST

START_TEST(closing_while_a_reply_is_awaited_is_an_error)
{
    begin(redis);
    transfer(true, SLICE(REDIS_GET));
    connection_end(&descriptor);
    ASSERT_COUNTED("get:1!");
}
END_TEST

START_TEST(an_interim_response_is_not_counted_and_an_upgrade_ends_http)
{
    begin(http);
    transfer(false, http->command);
    transfer(true, SLICE("HTTP/1.1 100 Continue\r\n\r\n"));
    ASSERT_COUNTED("");
    transfer(true, SLICE("HTTP/1.1 101 Switching Protocols\r\n\r\n"));
    play(http, http, UINT32_MAX, 0);
    ASSERT_COUNTED(http->counted);
}
END_TEST

static uint64_t read_during_a_wipe(void)
{
    fixture_wipe();
    return redis[2].reply.length;
}

/* A reply that went unseen would shift every later one to the command before it. */
START_TEST(a_reply_that_is_read_during_a_reset_is_followed)
{
    begin(redis);
    transfer(true, redis[2].command);
    *descriptor_renew(0) = descriptor;
    io_on_read(&(struct hooked_call){
        .binding = &(struct binding){.target = (uint64_t)read_during_a_wipe, .import = IMPORT_read},
        .arguments = {0, (uint64_t)redis[2].reply.bytes, redis[2].reply.length}});
    ASSERT_COUNTED(redis[2].counted);
}
END_TEST

START_TEST(a_reset_during_a_call_of_libmemcached_does_not_hide_later_commands)
{
    begin(redis);
    libmemcached_on_command(
        &(struct hooked_call){.binding = &(struct binding){.target = (uint64_t)read_during_a_wipe,
                                                           .import = IMPORT_memcached_set}});
    g_free(take_counts());
    play(redis, redis, UINT32_MAX, 0);
    ASSERT_COUNTED(redis->counted);
}
END_TEST

Suite *test_suite(void)
{
    TCase *tests = tcase_create("wire");
    tcase_set_timeout(tests, 60);
    tcase_add_loop_test(tests, a_split_at_any_byte_changes_no_count, 0,
                        G_N_ELEMENTS(conversations));
    tcase_add_loop_test(tests, a_random_pipeline_counts_as_its_commands_do_one_by_one, 0,
                        G_N_ELEMENTS(conversations));
    tcase_add_loop_test(tests, a_parser_that_lost_its_place_starts_again_at_the_next_command, 0,
                        G_N_ELEMENTS(conversations));
    tcase_add_test(tests, replies_beyond_the_queue_go_to_other_and_later_ones_are_right);
    tcase_add_test(tests, closing_while_a_reply_is_awaited_is_an_error);
    tcase_add_test(tests, an_interim_response_is_not_counted_and_an_upgrade_ends_http);
    tcase_add_test(tests, a_reply_that_is_read_during_a_reset_is_followed);
    tcase_add_test(tests, a_reset_during_a_call_of_libmemcached_does_not_hide_later_commands);
    Suite *suite = suite_create("wire");
    suite_add_tcase(suite, tests);
    return suite;
}
