/* `coordfs run`: runs a command as one member of a barrier's round. */
#pragma once

/* argv[0] is "run". Handles --help itself, and returns the exit status. */
int run_command(int argc, char **argv);
