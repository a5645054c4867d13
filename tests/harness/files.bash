# Reading and writing files. The writers are redirections that can be passed as a CMD argument.

# print_lines LINE...
print_lines() {
    printf '%s\n' "$@"
}

# write_lines FILE LINE...
write_lines() {
    printf '%s\n' "${@:2}" >"$1"
}

# append_line FILE LINE
append_line() {
    echo "$2" >>"$1"
}

# write_to_fd FD LINE
write_to_fd() {
    echo "$2" >&"$1"
}

# list_entries DIR: prints the names in DIR, sorted, on one line.
list_entries() {
    find "$1" -mindepth 1 -maxdepth 1 -printf '%f\n' | sort | paste -sd ' '
}

# has_line_count COUNT FILE
has_line_count() {
    output_equals "$1" grep -c '' "$2"
}

# has_min_line_count COUNT FILE
has_min_line_count() {
    [[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}
