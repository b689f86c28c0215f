#include "api/base/decimal.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>

namespace
{

/* from_chars leaves the value unset when it is out of range, without saying on which side. */
bool overflows(const char *text, const char *end)
{
    const char *mark = std::find_if(text, end, [](char c) { return c == 'e' || c == 'E'; });
    const char *digit = std::find_if(text, mark, [](char c) { return c >= '1' && c <= '9'; });
    const char *point = std::find(text, mark, '.');
    long exponent = 0;
    if (mark != end &&
        std::from_chars(mark + 1 + (mark[1] == '+'), end, exponent).ec != std::errc())
        return mark[1] != '-';
    return exponent > digit - point;
}

/* Every 8-bit code's text with its comma, so that printing one takes no branch. */
struct spelling {
    char text[7];
    unsigned char length;
};
const auto spellings = []() noexcept {
    std::array<std::array<spelling, 256>, 2> all{};
    for (size_t is_signed = 0; is_signed < 2; is_signed++) {
        int byte = 0;
        for (spelling &s : all[is_signed]) {
            char *end =
                std::to_chars(s.text, s.text + 4, is_signed && byte > INT8_MAX ? byte - 256 : byte)
                    .ptr;
            *end++ = ',';
            s.length = static_cast<unsigned char>(end - s.text);
            byte++;
        }
    }
    return all;
}();

} // namespace

const char *parse_double(const char *text, const char *end, double *value)
{
    auto [stop, error] = std::from_chars(text, end, *value);
    if (error == std::errc::result_out_of_range)
        *value = std::copysign(overflows(text, stop) ? HUGE_VAL : 0.0, *text == '-' ? -1.0 : 1.0);
    return stop;
}

char *print_integer(char *out, int64_t value)
{
    return std::to_chars(out, out + DECIMAL_BYTES, value).ptr;
}

char *print_bytes(char *out, const uint8_t *codes, size_t count, bool is_signed)
{
    const spelling *table = spellings[is_signed].data();
#pragma GCC unroll 4
    for (size_t i = 0; i < count; i++) {
        const spelling &s = table[codes[i]];
        size_t length = s.length;
        std::memcpy(out, &s, sizeof s);
        out += length;
    }
    return out;
}

char *print_float(char *out, float value)
{
    /* The one float32 whose shortest text a double rounds to its neighbour needs one more digit. */
    if (std::fabs(value) == 7.038531e-26f)
        return std::to_chars(out, out + DECIMAL_BYTES, value, std::chars_format::scientific, 7).ptr;
    return std::to_chars(out, out + DECIMAL_BYTES, value).ptr;
}

char *print_double(char *out, double value)
{
    return std::to_chars(out, out + DECIMAL_BYTES, value).ptr;
}
