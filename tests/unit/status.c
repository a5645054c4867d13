/* How `coordfs status` converts and renders a status file. */
#include <locale.h>
#include <stdlib.h>
#include <string.h>

#include "fs/cli/status/render.h"
#include "tests/unit/suite.h"

enum {
    NOW = 1000000,
};

static const struct example {
    const char *status, *table, *json;
} examples[] = {
    {"kind barrier\nphase gathering\nround 2\nsize 3\nsince 935000\nmember 表一\tjoined\teast\n"
     "missing web10\nreason web10 was lost\nnovel key\n",
     "barrier x: round 2, gathering for 1m05s; 1 of 3 joined\n"
     "the last round broke: web10 was lost\n\n"
     "MEMBER  STATE    HOST\n"
     "web10   missing  -\n"
     "表一    joined   east\n",
     "{'kind':'barrier','phase':'gathering','round':2,'size':3,'since':935000,"
     "'reason':'web10 was lost','members':[{'name':'表一','state':'joined','host':'east'}],"
     "'missing':['web10'],'stale':[]}"},
    {"kind barrier\nphase running\nround 1\nsize 2\nsince 998500\nmember a\tfinished\th\n"
     "member b\trunning\t\033[2J\xff\n",
     "barrier x: round 1, running for 1.5s; 1 of 2 not finished\n\n"
     "MEMBER  STATE     HOST\n"
     "b       running   \\x1b[2J\\xff\n"
     "a       finished  h\n",
     "{'kind':'barrier','phase':'running','round':1,'size':2,'since':998500,'reason':null,"
     "'members':[{'name':'a','state':'finished','host':'h'},"
     "{'name':'b','state':'running','host':'\\\\x1b[2J\\\\xff'}],'missing':[],'stale':[]}"},
    {"kind gate\nstate shut\nhold deploy\tlocked\teast\t958000\nhold short\n",
     "gate x: shut\n\n"
     "HOLD    STATE   HOST  FOR\n"
     "deploy  locked  east  42s\n"
     "short   -       -     -\n",
     "{'kind':'gate','state':'shut','holds':[{'name':'deploy','state':'locked','host':'east',"
     "'since':958000},{'name':'short','state':null,'host':null,'since':null}]}"},
    {"kind job\nrun 3\nitems 2\ninstances 1\npending 1\nrunning 1\nfinished 1\nfailed 0\nsettled "
     "no\n"
     "instance -\tdraining\teast\t1\nitem a\t-\t-\tfinished\nitem %2Fb%25\t-\t17\tdraining\n",
     "job x: run 3, unsettled; 1 draining\n"
     "1 of 2 finished, 0 failed, 1 pending (1 running)\n\n"
     "INSTANCE  STATE     HOST  SHARDS\n"
     "-         draining  east  1\n\n"
     "ITEM  STATE     OWNER  TOKEN\n"
     "/b%   draining  -      17\n"
     "a     finished  -      -\n",
     "{'kind':'job','run':3,'pending':1,'running':1,'finished':1,'failed':0,'settled':false,"
     "'instances':[{'name':'-','state':'draining','host':'east','shards':1}],"
     "'items':[{'file':'a','name':'a','owner':null,'token':null,'state':'finished'},"
     "{'file':'%2Fb%25','name':'/b%','owner':'-','token':17,'state':'draining'}]}"},
};

static char *render_table(const struct byte_buffer *status)
{
    ck_assert_ptr_nonnull(setlocale(LC_CTYPE, "C.UTF-8"));
    json_t *facts = status_json_parse(status);
    struct output page = {};
    render_status(&page, facts, "x", NOW);
    json_decref(facts);
    return buffer_detach(&page.text);
}

START_TEST(a_status_becomes_a_table_and_json)
{
    AUTO_BUFFER struct byte_buffer status = {};
    buffer_append_string(&status, examples[_i].status);
    AUTO_FREE char *table = render_table(&status);
    ck_assert_str_eq(table, examples[_i].table);

    json_t *facts = status_json_parse(&status);
    AUTO_FREE char *json = json_dumps(facts, JSON_COMPACT);
    json_decref(facts);
    for (char *quote = json; (quote = strchr(quote, '"'));)
        *quote = '\'';
    ck_assert_str_eq(json, examples[_i].json);
}
END_TEST

START_TEST(a_long_job_shows_what_matters_first)
{
    AUTO_BUFFER struct byte_buffer status = {};
    buffer_append_string(&status, "kind job\n");
    for (int item = 1; item <= 1000; item++)
        buffer_printf(&status, "item %d\tone\t5\t%s\n", item, item == 900 ? "draining" : "idle");
    AUTO_FREE char *table = render_table(&status);
    ck_assert_ptr_nonnull(strstr(table, "TOKEN\n900   draining"));
    ck_assert_ptr_nonnull(strstr(table, "\nand 960 more"));
}
END_TEST

Suite *unit_suite(void)
{
    TCase *tests = tcase_create("status");
    tcase_add_loop_test(tests, a_status_becomes_a_table_and_json, 0, COUNT_OF(examples));
    tcase_add_test(tests, a_long_job_shows_what_matters_first);
    Suite *suite = suite_create("status");
    suite_add_tcase(suite, tests);
    return suite;
}
