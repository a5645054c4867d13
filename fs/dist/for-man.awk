# Fits Markdown pages to a terminal: titles go in capitals, and a table becomes a definition list.

function cells_of(row, cells,    count, i) {
    gsub(/\\\|/, "\001", row)
    gsub(/^\| *| *\|$/, "", row)
    count = split(row, cells, / *\| */)
    for (i = 1; i <= count; i++)
        gsub(/\001/, "|", cells[i])
    return count
}

FNR == 1 && NR > 1 { print "" }
/^```/ { in_code = !in_code }
in_code { print; next }
/^# / { $0 = toupper($0) }
sub(/^### /, "") { $0 = "**" $0 "**" }
!/^\|/ { columns = 0; print; next }
!columns { columns = cells_of($0, heads); next }
/^[-|: ]+$/ { next }

{
    cells_of($0, row)
    printf "%s\n:", row[1]
    for (i = 2; i <= columns; i++)
        if (row[i] != "")
            printf " %s%s  \n", columns == 2 ? "" : "*" heads[i] ":* ", row[i]
    print ""
}
