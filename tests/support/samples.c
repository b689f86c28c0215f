#include "tests/support/samples.h"

#include <math.h>
#include <stdio.h>

enum { COLUMNS = 5 };

static const char *const targets[] = {
    "quantize?T=qint8&min_range=-4&max_range=4",
    "quantize?T=quint16&mode=MIN_FIRST&axis=0&format=safetensors&name=a%22b",
    "quantize?T=qint32&mode=SCALED&axis=-1&min_range=-1,-2,-3,-4,-5&max_range=4&format=npy",
    "quantize?T=int8&mode=affine&axis=1&symmetric=true&format=json",
    "quantize?T=uint8&mode=AFFINE&scale=1e-1&zero_point=7&non_finite=clamp&format=raw",
    "quantize?T=qint8&mode=SENTENCE_TRANSFORMERS&format=json",
    "quantize?T=quint8&mode=BINARY",
    "quantize_and_dequantize?num_bits=4&axis=1&round_mode=HALF_UP",
    "calibrate?T=qint8&method=percentile&percentile=90&axis=1",
    "calibrate?T=qint8&mode=SCALED&method=mse",
    "evaluate?T=qint8&bins=7&metric=cosine",
    "dequantize?T=qint8&min_range=-1&max_range=1",
};

/* Replies of quantize, which carry parameters in every way that a body can. */
static void visit_replies(struct bytes floats, void (*visit)(struct call, void *), void *context)
{
    for (const struct format *const *format = formats; *format; format++) {
        char target[128];
        snprintf(target, sizeof target,
                 "quantize?T=qint16&mode=AFFINE&shape=-1,5&axis=1&name=w&format=%s",
                 (*format)->name);
        SCOPED_ANSWER reply = call_api((struct call){target, floats, .type = RAW});
        if (!(*format)->is_bare)
            visit(
                (struct call){"dequantize", blob_bytes(reply.body), .type = (*format)->media_type},
                context);
    }
}

void each_sample(size_t rows, void (*visit)(struct call, void *), void *context)
{
    SCOPED_BLOB floats = random_floats(1, rows * COLUMNS);
    SCOPED_BLOB codes = {0};
    for (size_t i = 0; i < rows * COLUMNS; i++)
        blob_add(&codes, &(float){rintf(((float *)floats.data)[i] * 30)}, sizeof(float));

    for (const struct format *const *format = formats; *format; format++) {
        for (size_t t = 0; t < COUNT_OF(targets); t++) {
            char target[160];
            snprintf(target, sizeof target, "%s%s", targets[t],
                     *format == &raw_format ? "&shape=-1,5" : "");
            SCOPED_BLOB file = matrix_file((*format)->name,
                                           blob_bytes(target[0] == 'd' ? codes : floats), COLUMNS);
            visit((struct call){target, blob_bytes(file), .type = (*format)->media_type}, context);
            if (t == 0) {
                SCOPED_BLOB compressed = gzipped(blob_bytes(file), false);
                visit((struct call){target, blob_bytes(compressed), (*format)->media_type,
                                    .encoding = "gzip"},
                      context);
            }
        }
    }
    char header[100];
    snprintf(header, sizeof header, "{'descr':'>i2','fortran_order':True,'shape':(%zu,2,5)}", rows);
    SCOPED_BLOB fortran = npy_file(2, header, blob_bytes(floats));
    visit((struct call){"quantize?T=qint8", blob_bytes(fortran), .type = NPY}, context);
    visit_replies(blob_bytes(floats), visit, context);
}
