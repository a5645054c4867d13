/* The source, options and credentials of `coordfs mount`. */
#include <stdlib.h>
#include <string.h>

#include "fs/cli/mount/options.h"
#include "fs/cli/mount/source.h"
#include "tests/unit/suite.h"

struct example {
    const char *input, *expected;
};

static void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(text && strstr(text, part), "'%s' is not in '%s'", part, text ? text : "");
}

/* The servers and the root, or the error message. */
static char *describe_source(const char *input)
{
    struct mount_source source = {};
    char *result = mount_source_parse(&source, input);
    if (!result) {
        struct byte_buffer text = {};
        for (size_t i = 0; i < source.server_count; i++)
            buffer_printf(&text, "%s %s ", source.servers[i].host, source.servers[i].port);
        buffer_printf(&text, "%s%s", source.is_local ? "(local) " : "", source.root);
        result = buffer_detach(&text);
    }
    mount_source_free(&source);
    return result;
}

static const struct example good_sources[] = {
    {"zk", "zk 2181 /coordfs"},
    {"a:1,b.example,10.0.0.1:65535/x/y", "a 1 b.example 2181 10.0.0.1 65535 /x/y"},
    {"[::1],[fe80::1%eth0]:7", "::1 2181 fe80::1%eth0 7 /coordfs"},
    {"zk//a b//应用50%/", "zk 2181 /a b/应用50%"},
    {"zk/a/zookeeper", "zk 2181 /a/zookeeper"},
    {"local", "(local) /coordfs"},
    {"local/app", "(local) /app"},
    {"local:2181", "local 2181 /coordfs"},
    {"localhost", "localhost 2181 /coordfs"},
    {"a:2181, b:2182", "a 2181 b 2182 /coordfs"},
    {" a ,\t[::1]:7 /x", "a 2181 ::1 7 /x"},
    {"local ", "(local) /coordfs"},
};

START_TEST(a_source_is_understood)
{
    AUTO_FREE char *result = describe_source(good_sources[_i].input);
    ck_assert_str_eq(result, good_sources[_i].expected);
}
END_TEST

static const struct example bad_sources[] = {
    {"", "names no server"},
    {"/app", "names no server"},
    {"a,,b", "empty server"},
    {"a,", "empty server"},
    {"a b", "not a server"},
    {":2181", "not a server"},
    {"[::1", "not a server"},
    {"[zk]", "not a server"},
    {"[", "not a server"},
    {"[::1%]", "not a server"},
    {"::1", "brackets"},
    {"[::1]2181", "bad port"},
    {"a:/x", "drop the colon"},
    {"a:0", "bad port"},
    {"a:65536", "bad port"},
    {"a:-1", "bad port"},
    {"zk://a", "not a URL"},
    {"u:p@a", "auth_file"},
    {"u:p/q@a", "auth_file"},
    {"a/", "cannot be /"},
    {"a/x/..", "cannot have"},
    {"a/x\n", "cannot have"},
    {"a/\xff", "cannot have"},
    {"a/😀", "cannot have"},
    {"a/zookeeper/x", "belongs"},
    {"a/app,b:2181/app", "once"},
    {"a:2181;b:2181", "with a comma"},
    {"a;b", "with a comma"},
    {"[::1]; [::2]", "with a comma"},
    {"a:2181 b:2181", "with a comma"},
    {"a, ,b", "empty server"},
    {" /app", "names no server"},
};

START_TEST(a_bad_source_is_explained)
{
    AUTO_FREE char *result = describe_source(bad_sources[_i].input);
    assert_contains(result, bad_sources[_i].expected);
}
END_TEST

START_TEST(a_root_works_at_its_limit_and_no_further)
{
    AUTO_FREE char *longest = xasprintf("zk/%0*d", ROOT_MAX_BYTES - 1, 0);
    AUTO_FREE char *accepted = describe_source(longest);
    assert_contains(accepted, "zk 2181 /000");
    AUTO_FREE char *longer = xasprintf("%s0", longest);
    AUTO_FREE char *refused = describe_source(longer);
    assert_contains(refused, "limit");
}
END_TEST

START_TEST(settings_are_read_and_the_last_wins)
{
    struct mount_options options = mount_options_default();
    ck_assert_int_eq(options.session_timeout_ms, 10000);
    ck_assert_ptr_null(mount_options_parse(&options, "host=old,session_timeout=1h,,uid=5,gid=6"));
    ck_assert_ptr_null(mount_options_parse(&options, "host=a\\,b=c,umask=077,auth_file=/x y"));
    ck_assert_int_eq(options.session_timeout_ms, 3600000);
    ck_assert_str_eq(options.host, "a,b=c");
    ck_assert_str_eq(options.auth_file, "/x y");
    ck_assert_uint_eq(options.uid, 5);
    ck_assert_uint_eq(options.gid, 6);
    ck_assert_uint_eq(options.umask, 077);
    mount_options_free(&options);
}
END_TEST

#define NAMING "fsname=a\\,b,subtype=coordfs"

static const struct example fuse_options[] = {
    {"", NAMING},
    {"defaults,_netdev,nofail,noauto,user,user=me,x-systemd.automount,nosuid,nodev", NAMING},
    {"noatime,relatime,norelatime,nodiratime,strictatime,sync,async", NAMING},
    {"ro,noexec,uid=1", "ro,noexec," NAMING},
    {"allow_other", "allow_other," NAMING ",default_permissions"},
    {"allow_root", "allow_root," NAMING ",default_permissions"},
};

START_TEST(libfuse_gets_only_what_it_knows)
{
    struct mount_options options = mount_options_default();
    ck_assert_ptr_null(mount_options_parse(&options, fuse_options[_i].input));
    AUTO_FREE char *list = mount_options_for_fuse(&options, "a,b");
    ck_assert_str_eq(list, fuse_options[_i].expected);
    mount_options_free(&options);
}
END_TEST

static const struct example bad_options[] = {
    {"session_timeout", "100ms to 1h"},
    {"session_timeout=99ms", "100ms to 1h"},
    {"session_timeout=3601", "100ms to 1h"},
    {"host=", "cannot be empty"},
    {"host=a\tb", "control character"},
    {"auth_file=", "name a file"},
    {"uid=-1", "a number"},
    {"gid=4294967295", "a number"},
    {"umask=8", "octal"},
    {"umask=1000", "octal"},
    {"ro,remount", "unmount it"},
    {"allow_others", "not a mount option"},
    {"password=hunter2", "'password=...'"},
};

START_TEST(a_bad_option_is_explained)
{
    struct mount_options options = mount_options_default();
    AUTO_FREE char *error = mount_options_parse(&options, bad_options[_i].input);
    assert_contains(error, bad_options[_i].expected);
    mount_options_free(&options);
}
END_TEST

static const struct example auth_files[] = {
    {"u:p", "u:p"},        {"\xef\xbb\xbf u:p q:r \r\n\r\n", "u:p q:r"},
    {"", nullptr},         {"u", nullptr},
    {":p", nullptr},       {"u:\n", nullptr},
    {"u:p\nv:q", nullptr},
};

START_TEST(an_auth_file_is_one_clean_line)
{
    AUTO_BUFFER struct byte_buffer content = {};
    buffer_append_string(&content, auth_files[_i].input);
    AUTO_FREE char *credentials = nullptr;
    const char *message = mount_credentials_parse(&content, &credentials);
    ck_assert_pstr_eq(credentials, auth_files[_i].expected);
    ck_assert(!message != !credentials);
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("mount");
    tcase_add_loop_test(tests, a_source_is_understood, 0, COUNT_OF(good_sources));
    tcase_add_loop_test(tests, a_bad_source_is_explained, 0, COUNT_OF(bad_sources));
    tcase_add_test(tests, a_root_works_at_its_limit_and_no_further);
    tcase_add_test(tests, settings_are_read_and_the_last_wins);
    tcase_add_loop_test(tests, libfuse_gets_only_what_it_knows, 0, COUNT_OF(fuse_options));
    tcase_add_loop_test(tests, a_bad_option_is_explained, 0, COUNT_OF(bad_options));
    tcase_add_loop_test(tests, an_auth_file_is_one_clean_line, 0, COUNT_OF(auth_files));
    Suite *suite = suite_create("mount");
    suite_add_tcase(suite, tests);
    return suite;
}
