#include "recipes/job/ops/run_update.h"

#include <errno.h>
#include <string.h>

#include "recipes/base/fields.h"
#include "recipes/base/name_list.h"
#include "recipes/job/format/mark_page.h"

struct error run_update_parse(struct run_update *update, const struct byte_buffer *input)
{
    static const char reset_prefix[] = "reset ";
    *update = (struct run_update){.kind = RUN_UNCHANGED};
    AUTO_FREE char *value;
    struct error error = trim_value(input, &value);
    if (error.code || !*value)
        return error;
    if (strcmp(value, "next") == 0) {
        update->kind = RUN_NEXT;
        return error;
    }
    bool is_reset = strncmp(value, reset_prefix, strlen(reset_prefix)) == 0;
    const char *digits = is_reset ? value + strlen(reset_prefix) : value;
    update->kind = is_reset ? RUN_RESET : RUN_RAISE;
    if (digits[strspn(digits, "0123456789")] || (is_reset && !digits[strspn(digits, "0")]))
        return (struct error){EINVAL, "run is a whole number from 1; write one in digits, or "
                                      "`next`, or `reset N`"};
    if (!parse_decimal(digits, &update->run) || update->run > RUN_MAX)
        return (struct error){ERANGE,
                              "the limit for run is 9223372036854775807; write a smaller one"};
    return error;
}
