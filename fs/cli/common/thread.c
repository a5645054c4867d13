#include "fs/cli/common/thread.h"

#include <pthread.h>
#include <signal.h>

int start_background_thread(void *(*function)(void *))
{
    /* The thread inherits the mask: AddressSanitizer overrides pthread_attr_setsigmask_np(). */
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    pthread_t thread;
    int error = pthread_create(&thread, nullptr, function, nullptr);
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    if (!error)
        pthread_detach(thread);
    return error;
}
