/* One-value files, numbers, and an auth_file. */
#include <inttypes.h>

#include "fs/cli/mount/options.h"
#include "recipes/base/fields.h"
#include "recipes/base/name_list.h"
#include "tests/fuzz/fuzz.h"

static void check_number(const char *string, bool is_hex)
{
    uint64_t number;
    if (!(is_hex ? parse_hex : parse_decimal)(string, &number))
        return;
    AUTO_FREE char *formatted =
        xasprintf(is_hex ? "%0*" PRIx64 : "%0*" PRIu64, (int)strlen(string), number);
    CHECK(strcmp(formatted, string) == 0);
}

static void check_value(const struct byte_buffer *input)
{
    AUTO_FREE char *value = nullptr, *trimmed = nullptr;
    struct error error = trim_value(input, &value);
    CHECK(is_explained(error));
    if (error.code)
        return;
    CHECK(strstr(input->bytes, value));
    AUTO_BUFFER struct byte_buffer padded = {};
    buffer_printf(&padded, "\xef\xbb\xbf %s\t\r\n\r\n", value);
    CHECK(!trim_value(&padded, &trimmed).code && strcmp(value, trimmed) == 0);
}

void fuzz(const struct byte_buffer *input)
{
    check_value(input);
    check_number(input->bytes, false);
    check_number(input->bytes, true);

    AUTO_FREE char *credentials = nullptr;
    if (!mount_credentials_parse(input, &credentials))
        CHECK(strchr(credentials, ':') > credentials &&
              !has_control_character(credentials, strlen(credentials)));
}
