/* `coordfs status`: a status file as a table or as JSON, once or as it changes. */
#pragma once

/* argv[0] is "status". Handles --help itself, and returns the exit status. */
int status_command(int argc, char **argv);
