# bash completion for coordfs. Commands and options are read from its --help.
# shellcheck shell=bash

_coordfs_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_coordfs_mount_options() {
    local before=${cur%"${cur##*,}"} cur=${cur##*,}
    _coordfs_offer "$("$1" mount --help | sed -n 's/^  -o \([^ ]*\).*/\1/p' | tr , '\n' | sed 's/=.*/=/')"
    COMPREPLY=("${COMPREPLY[@]/#/$before}")
    compopt -o nospace
}

_coordfs() {
    local cur prev words cword i
    _init_completion || return

    for ((i = 2; i < cword; i++)); do
        if [[ ${words[i]} == -- ]]; then
            _command_offset $((i + 1))
            return
        fi
    done

    if ((cword == 1)); then
        _coordfs_offer "$("$1" --help | sed -n 's/^  \([a-z]\+\) .*/\1/p') --help --version"
    elif [[ ${words[1]} == mount && $prev == -o ]]; then
        _coordfs_mount_options "$1"
    elif [[ $cur == -* ]]; then
        _coordfs_offer "$("$1" "${words[1]}" --help 2>/dev/null | grep -o -- '--[a-z][a-z-]*' | sort -u)"
    elif [[ $prev == --run ]]; then
        _coordfs_offer next
    elif [[ $prev == --items-from || $prev == auth_file ]]; then
        _filedir
    elif [[ ${words[1]} == mount && ($prev == mount || $prev == -f) ]]; then
        _coordfs_offer local
    else
        _filedir -d
    fi
}

complete -F _coordfs coordfs
