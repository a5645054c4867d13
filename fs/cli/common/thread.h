/* Threads that must not interfere with the signal handling of the main thread. */
#pragma once

/* Runs `function(nullptr)` in a detached thread with all signals blocked. Returns 0 or an errno. */
[[nodiscard]] int start_background_thread(void *(*function)(void *));
