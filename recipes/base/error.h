/* The one convention for errors: a function that can fail returns a `struct error`. */
#pragma once

/* `code` is a positive errno, or 0 for success. With an errno, `message` is "cause; remedy", in
 * storage that outlives the error (nearly always a literal). */
struct [[nodiscard]] error {
    int code;
    const char *message;
};

#define NO_ERROR ((struct error){})
