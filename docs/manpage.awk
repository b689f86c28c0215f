# Turns the output of `quantd --help` into the manual page quantd(1).
{
    gsub(/\\/, "\\\\e")
    gsub(/-/, "\\-")
    gsub(/'/, "\\(aq")
}
NR == 1 { usage = $3; next }
/^ *or: quantd / { sub(/^ *or: quantd /, ""); commands = commands ".br\n.B quantd\n" $0 "\n"; next }
!has_begun++ {
    printf ".TH QUANTD 1 \"\" \"quantd %s\" \"User Commands\"\n", version
    printf ".SH NAME\nquantd \\- quantize tensors, models and embeddings\n"
    printf ".SH SYNOPSIS\n.B quantd\n%s\n%s.SH DESCRIPTION\n%s\n", usage, commands, $0
    next
}
/^$/ { paragraph = 1; next }
/^[A-Z].*:$/ { print ".SH " toupper(substr($0, 1, length($0) - 1)); paragraph = 0; next }
/^  \\-\\-/ { printf ".TP\n\\fB%s\\fR \\fI%s\\fR\n", $1, $2; next }
{
    if (paragraph)
        print ".PP"
    paragraph = 0
    sub(/^ +/, "")
    print
}
