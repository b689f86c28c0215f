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
            int code = is_signed && byte > INT8_MAX ? byte - 256 : byte;
            char *end = std::to_chars(s.text, s.text + 4, code).ptr;
            *end++ = ',';
            s.length = static_cast<unsigned char>(end - s.text);
            byte++;
        }
    }
    return all;
}();

/* The eight digits of a number under 10^8, a byte each, the first in the lowest. */
uint64_t eight_digits(uint64_t number)
{
    uint64_t fours = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = fours * 10486 >> 20 & 0x0000007f0000007f;
    uint64_t twos = hundreds | (fours - 100 * hundreds) << 16;
    uint64_t tens = twos * 103 >> 10 & 0x000f000f000f000f;
    return tens | (twos - 10 * tens) << 8;
}

/*
 * The shortest fraction that reads back as `size`, in units of 10^-10. It takes as many places as
 * make the gap between two floats 1 to 10 units. Then at most one multiple of 10 reads back right,
 * and if none does, the nearest unit is shortest. Doubles hold all of this exactly.
 */
uint64_t shortest_fraction(float size, uint32_t whole)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10};
    uint32_t bits;
    std::memcpy(&bits, &size, sizeof bits);
    uint32_t fraction_bits = std::min(150 - (bits >> 23), 33u);
    uint32_t places = fraction_bits * 1233 / 4096 + 1; /* times log10(2) */
    double units = (static_cast<double>(size) - whole) * powers[places];
    double nearest = units + 0x1p52 - 0x1p52, ten = (units * 0.1 + 0x1p52 - 0x1p52) * 10;
    double gaps = std::fabs(units - ten) * static_cast<double>(INT64_C(1) << fraction_bits);
    const double choices[] = {nearest, ten}; /* a branch here would be unpredictable */
    return static_cast<uint64_t>(
        static_cast<int64_t>(choices[gaps < powers[places] / 2] * powers[10 - places]));
}

/* For 0, and sizes from 0.001 to under 100,000, which to_chars() writes without an exponent. */
char *print_plain_float(char *out, float value)
{
    float size = std::fabs(value);
    auto whole = static_cast<uint32_t>(size);
    *out = '-';
    out += std::signbit(value);
    *out = static_cast<char>('0' + whole);
    out = whole < 10 ? out + 1 : std::to_chars(out, out + 5, whole).ptr;

    uint64_t fraction = shortest_fraction(size, whole), front = fraction / 100000000;
    uint64_t back = eight_digits(fraction % 100000000), text = back + 0x3030303030303030;
    out[0] = '.';
    out[1] = static_cast<char>('0' + front / 10);
    out[2] = static_cast<char>('0' + front % 10);
    std::memcpy(out + 3, &text, sizeof text);
    /* The text ends at its last digit that is not 0. A whole number has no point. */
    if (back)
        return out + 11 - __builtin_clzll(back) / 8;
    if (front % 10)
        return out + 3;
    return front ? out + 2 : out;
}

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
    if (std::fabs(value) < 1e5f && (std::fabs(value) >= 1e-3f || value == 0))
        return print_plain_float(out, value);
    /* The one float32 whose shortest text a double rounds to its neighbour needs one more digit. */
    if (std::fabs(value) == 7.038531e-26f)
        return std::to_chars(out, out + DECIMAL_BYTES, value, std::chars_format::scientific, 7).ptr;
    return std::to_chars(out, out + DECIMAL_BYTES, value).ptr;
}

char *print_double(char *out, double value)
{
    return std::to_chars(out, out + DECIMAL_BYTES, value).ptr;
}
