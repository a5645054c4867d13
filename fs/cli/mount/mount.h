/* `coordfs mount`, and the helper that mount(8) calls. */
#pragma once

/* argv[0] is "mount", or the helper's name. Handles --help itself, and returns the exit status. */
int mount_command(int argc, char **argv);
