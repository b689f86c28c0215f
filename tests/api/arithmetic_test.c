/* Worked examples: the departures from the originals, and the modes with no recorded vectors. */
#include "tests/support/expect.h"

Test(arithmetic, the_worked_examples_of_the_manual)
{
    expect_json("quantize?T=quint8", "[0,1,3,6]",
                "{\"output\":[0,43,128,255],\"output_min\":0,\"output_max\":6,\"T\":\"quint8\","
                "\"mode\":\"MIN_COMBINED\",\"narrow_range\":false,\"axis\":null,\"shape\":[4]}\n");
    expect_json("quantize?T=qint8", "[0,1,3,6]", "[-128,-86,-1,127]");
    expect_json("quantize?T=qint8&mode=SCALED", "[-10,0,9]",
                "[-128,0,115],\"output_min\":-10,\"output_max\":9.921875");
    expect_json("quantize?T=qint8&mode=SCALED&narrow_range=1", "[-10,0,9]",
                "[-127,0,114],\"output_min\":-10,\"output_max\":10,");
    expect_json("quantize?T=qint8&mode=SCALED&min_range=-1e-4&max_range=1e-4", "[-1e-4,5e-5,1e-4]",
                "[-1,1,1]");
    expect_json("quantize?T=qint8&mode=SCALED", "[-1e-4,5e-5,1e-4]", "[-127,64,127]");
    expect_json("quantize?T=qint8&mode=AFFINE&scale=0.1", "[8.15]", "[81]");
}

Test(arithmetic, departures_from_tensorflow)
{
    expect_json("quantize?T=qint32", "[-1,1]", "[-2147483648,2147483647]");
    expect_json("quantize?T=qint32&mode=SCALED", "[-1,1]", "[-2147483648,2147483647]");
    expect_json("quantize?T=qint32&mode=MIN_FIRST", "[-1,1]", "[-2147483648,2147483520]");
    expect_json("quantize?T=quint8&axis=0&min_range=0&max_range=255", "[[1],[2]]",
                "[[1],[2]],\"output_min\":[0,0]");
    expect_json("quantize?T=quint8&axis=0", "[[0,255]]", "\"output_min\":[0],\"output_max\":[255]");
    expect_json("quantize?T=quint8&non_finite=clamp", "[NaN,-Infinity,255,Infinity]",
                "[0,0,255,255]");
    expect_json("quantize?T=quint8&min_range=9", "[1,3]", "\"output_max\":9,");
    expect_json("quantize?T=qint8&ensure_minimum_range=0&non_finite=clamp", "[0,Infinity]",
                "[0,0]");
    expect_json("quantize?T=qint8&mode=MIN_FIRST&ensure_minimum_range=0&non_finite=clamp",
                "[0,Infinity]", "[-128,-128]");
    expect_json("quantize?T=qint8&mode=SCALED&ensure_minimum_range=0&min_range=0&max_range=0",
                "[-1,0,1]", "[-128,0,127]");
    expect_json("quantize_and_dequantize?non_finite=clamp", "[-128,1.5,Infinity,NaN]",
                "[-128,2,127,0]");
    expect_json("quantize_and_dequantize?axis=0&range_given=1&input_min=-128,-256&input_max=1",
                "[[2.5],[-999]]", "[[2],[-256]]");
}

Test(arithmetic, affine_rounds_before_it_adds_the_zero_point)
{
    expect_json("quantize?T=qint8&mode=AFFINE&scale=2&zero_point=1", "[1,3,-1,999]",
                "[1,3,1,127],\"scale\":2,\"zero_point\":1,");
    expect_json("quantize?T=qint8&mode=AFFINE&scale=2&round_mode=HALF_AWAY_FROM_ZERO", "[1,-1,5]",
                "[1,-1,3]");
    expect_json("quantize?T=qint8&mode=AFFINE&symmetric=1", "[-254,10]",
                "[-127,5],\"scale\":2,\"zero_point\":0");
    expect_json("quantize?T=qint8&mode=AFFINE&narrow_range=1", "[0,254]",
                "[-127,127],\"scale\":1,\"zero_point\":-127");
    expect_json("quantize?T=quint16&mode=AFFINE", "[-65535,0]",
                "[0,65535],\"scale\":1,\"zero_point\":65535");
    expect_json("quantize?T=qint32&mode=AFFINE&scale=1", "[3e9,-3e9,7]",
                "[2147483647,-2147483648,7]");
    expect_json("quantize?T=qint32&mode=AFFINE&scale=1&narrow_range=1", "[-3e9]", "[-2147483647]");
    expect_json("quantize?T=quint8&mode=AFFINE", "[0,0]", "\"scale\":1,");
}

Test(arithmetic, sentence_transformers_floors_into_buckets_of_each_dimension)
{
    expect_json(
        "quantize?T=qint8&mode=SENTENCE_TRANSFORMERS", "[[10,7],[13.9,7],[520,7]]",
        "[[-128,-128],[-127,-128],[127,-128]],\"output_min\":[10,7],\"output_max\":[520,7]");
    expect_json("dequantize?T=qint8&mode=SENTENCE_TRANSFORMERS&min_range=10&max_range=520",
                "[-128,-127]", "[11,13]");
}

Test(arithmetic, binary_packs_each_row_from_the_top_bit)
{
    const char *rows = "[[1,0,-1,2,0,0,0,0,5],[0,0,0,0,0,0,0,1,-0.0]]";
    expect_json("quantize?T=quint8&mode=BINARY", rows, "{\"output\":[[144,128],[1,0]],\"T\"");
    expect_json("quantize?T=qint8&mode=BINARY&axis=0", rows, "[[16,0],[-127,-128]]");
    expect_json("quantize?T=qint8&mode=BINARY", rows, "\"axis\":null,\"shape\":[2,2]");
}

Test(arithmetic, a_range_away_from_zero_survives_a_round_trip)
{
    /* [2, 4] widens to [0, 4]: 2 is code 127, which stands for 127 * 4 / 255. */
    SCOPED_ANSWER codes = succeed(
        (struct call){"quantize?T=quint8&min_range=2&max_range=4", .body = bytes_of("[2]")});
    SCOPED_ANSWER back =
        succeed((struct call){"dequantize?format=raw", .body = blob_bytes(codes.body)});
    cr_expect_float_eq(*(float *)back.body.data, 2.0f, 4.0f / 255);
}
