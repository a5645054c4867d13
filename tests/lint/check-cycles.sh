#!/bin/bash
# check-cycles.sh OBJECT_DIRECTORY OBJECT...: fails if the modules of fs and recipes, or their
# directories, depend on each other in a cycle. A module is a .c file with its header. It depends
# on the headers that it includes and on the objects that define its undefined symbols.
set -euo pipefail
object_directory=$1
shift

# Each of these prints lines of "DEPENDENT DEPENDENCY".
print_include_edges() {
    grep -r --include='*.[ch]' '^#include "' fs recipes | sed -E 's/\.[ch]:#include "(.*)\.h".*/ \1/'
}

print_symbol_edges() {
    nm --print-file-name --extern-only --format=posix "$@" |
        sed -E "s|^$object_directory/(.*)\.o: |\1 |" |
        awk '$3 == "U" { users[$1 " " $2]; next }
             { definers[$2] = $1 }
             END { for (use in users) { split(use, field); if (field[2] in definers) print field[1], definers[field[2]] } }'
}

module_edges=$({ print_include_edges && print_symbol_edges "$@"; } | sort -u)
status=0
tsort >/dev/null <<<"$module_edges" || status=1
sed -E 's#/[^/ ]+( |$)#\1#g' <<<"$module_edges" | tsort >/dev/null || status=1
exit "$status"
