/* A barrier's record: the data of its znode. Every state transition is one write of it. */
#pragma once

#include "recipes/base/buffer.h"
#include "recipes/base/error.h"

constexpr size_t MAX_FAILED_ROUNDS = 64;
constexpr size_t MAX_LOGGED_EVICTIONS = 16;
/* Enough for one more failed round and a short reason. */
constexpr size_t RECORD_PADDING_BYTES = 160;

/* from           event                                             to
 * OPEN           start: `size` have joined, the finished have left RUNNING, with `round` + 1
 * RUNNING        close: all members have finished                  OPEN
 * RUNNING        an unfinished member leaves, or an abort          BROKEN
 * OPEN           an abort of the round that is gathering           BROKEN, with `round` + 1
 * BROKEN         close: all members have left                      OPEN */
enum round_state : uint8_t {
    /* `round` is over, and members may join the next. */
    ROUND_OPEN,
    ROUND_RUNNING,
    ROUND_BROKEN,
};

struct roster_entry {
    uint64_t session;
    const char *name;
};

/* To change a record, copy the struct, set fields and format the copy. Only the parsed original is
 * freed, and it must outlive the copy. */
struct record {
    /* Distinguishes this barrier from an earlier one of the same name. */
    uint64_t id;
    /* 0 until it is set. */
    uint64_t size;
    /* Random, and new for each `expect` list; 0 if there is none. */
    uint64_t expect_version;
    uint64_t round;
    enum round_state state;
    /* Incremented by each multi that evicts members. */
    uint64_t evictions;
    /* The members of the latest `evicted_count` of those, oldest first. See eviction_log.h. */
    struct roster_entry evicted[MAX_LOGGED_EVICTIONS];
    size_t evicted_count;
    /* Not 0 if the names that have joined could exceed the limit on their total length. */
    uint64_t needs_size_check;
    /* Not 0 if the notify znode could not be created, so that mounts watch the record itself. */
    uint64_t no_notify;
    /* Filler that a write past a byte quota consumes, to keep the record's length. */
    size_t padding_bytes;

    /* The latest rounds that broke, oldest first, each with EOWNERDEAD or ECANCELED. */
    struct failed_round {
        uint64_t round;
        int error;
    } failed_rounds[MAX_FAILED_ROUNDS];
    size_t failed_round_count;
    /* The latest round that was dropped from that list. Outcomes up to it are unknown. */
    uint64_t pruned_through_round;
    /* Why `round` broke, or nullptr. */
    const char *reason;

    /* How many rounds were aborted while they gathered, since the latest that started. */
    uint64_t unstarted_rounds;
    /* Not 0 if `roster` has been shortened: the number of members that it had. It still has the
     * leader and every finished member that has not left. */
    uint64_t round_size;
    /* The members that the latest round started with, by rank. */
    struct roster_entry *roster;
    size_t roster_count;
    /* The lines whose keys this version does not know. Every rewrite includes them. */
    struct byte_buffer unknown_lines;
    /* What the strings of a parsed record point into. */
    char *storage;
};

/* The order of ranks where there is no `expect`, for qsort() and bsearch(). */
int roster_entry_compare(const void *left, const void *right);

/* Gives corrupt_record_error or unsupported_record_error, and then leaves `record` empty. */
struct error barrier_record_parse(struct record *record, const struct byte_buffer *data);
/* Appends the record to `data`. */
void record_format(const struct record *record, struct byte_buffer *data);
size_t record_get_length(const struct record *record);
/* Formats it in exactly `length` bytes if it can, at the expense of `padding_bytes`, `evicted` and
 * the end of `reason`. */
void record_format_to_length(const struct record *record, size_t length, struct byte_buffer *data);
void record_free(struct record *record);

/* Applies the default transition, and returns false if there is none: a running round closes, or an
 * open one starts with the same roster. */
[[nodiscard]] bool record_advance(struct record *record);
/* Starts the next round; the record must be open. The caller sets the roster. */
void record_start(struct record *record);
/* Keeps the first `count` entries of the roster. A running round requires all of them. */
void record_shorten_roster(struct record *record, size_t count);
/* `error_code` is EOWNERDEAD or ECANCELED. `reason` is not copied. */
void record_fail_round(struct record *record, int error_code, const char *reason);
/* The errno of a round that broke, ESTALE for one that was pruned, or else 0. */
int record_get_round_error(const struct record *record, uint64_t round);
