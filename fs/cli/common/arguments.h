/* Parses the command line of run, work and status. Any usage error ends the process through die().
 */
#pragma once

#include <getopt.h>
#include <stdint.h>

struct arguments {
    int argc;
    char **argv;
    /* Must have {"help", no_argument, nullptr, 'h'}. */
    const struct option *options;
    /* For getopt(), starting with ":h". nullptr stands for just that. */
    const char *short_options;
    const char *help;
    /* The option that parse_next_option() returned last. */
    const char *current_option;
    /* Whether extract_command() found no "--". */
    bool lacks_separator;
};

/* Removes "-- COMMAND..." from the end and returns COMMAND, or nullptr if there is none. Call it
 * first. */
char **extract_command(struct arguments *arguments);
/* Returns the option's `val`, with its value in `optarg`, or 0 after the last. */
int parse_next_option(struct arguments *arguments);
/* After the last option: returns the single operand. `description` names it in error messages. */
const char *get_only_operand(const struct arguments *arguments, const char *description);

/* These two parse `optarg`. */
uint64_t parse_number_option(const struct arguments *arguments, uint64_t minimum, uint64_t maximum);
/* The result and `minimum` are in milliseconds. */
int64_t parse_duration_option(const struct arguments *arguments, int64_t minimum);
