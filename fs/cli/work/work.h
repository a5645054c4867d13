/* `coordfs work`: one instance of a job, from joining to leaving. */
#pragma once

/* argv[0] is "work". Handles --help itself, and returns the exit status. */
int work_command(int argc, char **argv);
