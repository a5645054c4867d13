#include "fs/types/interruption.h"

#include <signal.h>
#include <string.h>

#include "fs/core/caller.h"
#include "recipes/base/buffer.h"

/* A shell can handle these after its command without harm. */
constexpr uint64_t DEFERRABLE_SIGNALS = SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGWINCH);

static bool may_ignore_read_errors(pid_t thread)
{
    static const char *const shells[] = {"bash", "zsh", "ksh", "mksh"};
    AUTO_FREE char *name = caller_read_executable_name(thread);
    for (size_t i = 0; name && i < COUNT_OF(shells); i++)
        if (strncmp(name, shells[i], strlen(shells[i])) == 0)
            return true;
    return !name;
}

enum interruption_action get_interruption_action(pid_t thread)
{
    if (!may_ignore_read_errors(thread))
        return INTERRUPTION_WAIT_IN_READ;
    uint64_t pending = caller_read_pending_signals(thread);
    /* A thread can be stopped, or with no signal frozen or traced, only once the open has returned.
     * Shells retry the open of a redirection after EINTR. */
    return pending && !(pending & ~DEFERRABLE_SIGNALS) ? INTERRUPTION_WAIT_IN_OPEN
                                                       : INTERRUPTION_FAIL;
}
