# Turns the --help of quantd, and then that of each command, into the manual page quantd(1).
{
    gsub(/\\/, "\\\\e")
    gsub(/-/, "\\-")
    gsub(/'/, "\\(aq")
}
NR == 1 {
    printf ".TH QUANTD 1 \"\" \"quantd %s\" \"User Commands\"\n", version
    printf ".SH NAME\nquantd \\- quantize tensors, models and embeddings\n"
}
/^Usage: / {
    heading = NR == 1 ? ".SH " : ".SS "
    print ".SH " (NR == 1 ? "SYNOPSIS" : toupper($2 " " $3))
    sub(/^Usage: quantd /, "")
    print ".B quantd\n" $0 (NR == 1 ? "\n.SH DESCRIPTION" : "\n.PP")
    next
}
/^$/ { paragraph = 1; next }
/^[A-Z].*:$/ { print heading toupper(substr($0, 1, length($0) - 1)); paragraph = 0; next }
/^  \\-\\-/ { printf ".TP\n\\fB%s\\fR \\fI%s\\fR\n", $1, $2; next }
{
    if (paragraph)
        print ".PP"
    paragraph = 0
    sub(/^ +/, "")
    print
}
