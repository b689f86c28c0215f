#include "tests/support/samples.h"

#include <math.h>
#include <stdio.h>

#include "tests/support/gguf.h"
#include "tests/support/model.h"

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
    "quantize?T=quint4&block_size=3&axis=0&format=safetensors",
    "quantize?T=float8_e4m3fn&block_size=16&format=json",
    "quantize?T=qint4&scale=0.5&format=npy",
    "evaluate?T=float4_e2m1fn&mode=MX&bins=3&metric=l2",
    "calibrate?T=float8_e5m2&method=mse",
    "fake_quant?num_bits=3&axis=1&min=-1,-2,-3,0,1",
    "quantize?T=qint8&mode=SCALED&rotation_seed=3&encoding=base64&format=json",
    "quantize?T=quint8&mode=BINARY&encoding=bits&format=jsonl&dimensions=5",
    "evaluate?T=quint8&mode=BINARY&metric=dot&candidates=10&rotation_seed=0",
};

/* Replies of quantize, which carry parameters in every way that a body can. */
static void visit_replies(struct bytes floats, void (*visit)(struct call, void *), void *context)
{
    static const char *const schemes[] = {"T=qint16&mode=AFFINE", "T=qint4&block_size=2",
                                          "T=float4_e2m1fn&mode=MX", "T=float8_e4m3fn",
                                          "T=qint8&rotation_seed=1"};
    for (size_t i = 0; i < 2 * COUNT_OF(schemes); i++) {
        const struct format *format = i % 2 ? &safetensors_format : &json_format;
        char target[128];
        snprintf(target, sizeof target, "quantize?%s&shape=-1,5&axis=1&name=w&format=%s",
                 schemes[i / 2], format->name);
        SCOPED_ANSWER reply = call_api((struct call){target, floats, .type = RAW});
        visit((struct call){"dequantize", blob_bytes(reply.body), .type = format->media_type},
              context);
    }
}

static void visit_checkpoints(void (*visit)(struct call, void *), void *context)
{
    static const char *const queries[] = {"scheme=W4A16_ASYM&group_size=32&ignore=re:.*o_p,lm_head",
                                          "scheme=NVFP4A16&method=mse",
                                          "scheme=W8A8&format=json&targets=head"};
    SCOPED_BLOB shard = shard_file(
        "0.up_proj.weight:BF16:3x32 mask:BOOL:3 0.gate_proj.weight:F32:9x32 head.weight:BF16:2x5");
    for (size_t i = 0; i < COUNT_OF(queries); i++) {
        char target[128];
        snprintf(target, sizeof target, "quantize_checkpoint?%s", queries[i]);
        visit((struct call){target, blob_bytes(shard), .type = SAFETENSORS}, context);
    }
    SCOPED_BLOB quantized =
        shard_file("0.o_proj.weight:F8_E4M3:3x32 0.experts.down_proj_blocks:U8:2x3x1x16 "
                   "0.experts.down_proj_scales:U8:2x3x1 "
                   "1.experts.down_proj:BF16:2x32x3 0.o_proj.weight_scale:F32:3x1");
    visit((struct call){"quantize_checkpoint?scheme=W4A16&group_size=32&model_type=gpt_oss&runtime="
                        "vllm&override=0.o_proj=W8A8",
                        blob_bytes(quantized), .type = SAFETENSORS},
          context);
    SCOPED_BLOB gguf = gguf_file(
        LLAMA_KEYS, "output.weight:BF16:2x256 blk.0.attn_v.weight:F16:2x32 blk.0.a:F32:3");
    visit((struct call){"quantize_checkpoint?scheme=Q4_K_M", blob_bytes(gguf), .type = SAFETENSORS},
          context);
    visit((struct call){"quantize_checkpoint?scheme=IQ4_XS&override=output=Q5_K&format=json",
                        blob_bytes(gguf), .type = SAFETENSORS},
          context);
    visit((struct call){"quantize_checkpoint?scheme=BF16&model_type=gpt_oss", blob_bytes(quantized),
                        .type = SAFETENSORS},
          context);
}

static void visit_many(void (*visit)(struct call, void *), void *context)
{
    static const char *const queries[] = {"quantize?tensors=*&T=quint4&block_size=2",
                                          "quantize?tensors=re:[ab]&T=qint16&axis=rows",
                                          "evaluate?tensors=a,b&T=qint8&bins=2"};
    SCOPED_BLOB file = shard_file("a:BF16:3x5 mask:BOOL:3 b:F32:4 steps:U8:1");
    const struct bytes bodies[] = {
        blob_bytes(file),
        bytes_of("{\"inputs\":{\"a\":[[1,2],[3,4]],\"\\u0062\":[5]},\"non_finite\":\"clamp\"}")};
    for (size_t i = 0; i < 2 * COUNT_OF(queries); i++) {
        struct call call = {queries[i / 2], bodies[i % 2], .type = i % 2 ? JSON : SAFETENSORS};
        visit(call, context);
        SCOPED_ANSWER reply = call_api(call);
        if (call.target[0] == 'q')
            visit((struct call){"dequantize", blob_bytes(reply.body), .type = call.type}, context);
    }
}

static void visit_embeddings(void (*visit)(struct call, void *), void *context)
{
    static const char *const samples[][3] = {
        {"quantize?T=qint8&input_path=data.embedding&encoding=hex", JSON,
         "{\"usage\":{\"T\":[1,null]},\"data\":[{\"embedding\":\"AACAPwAAAEA=\"},{\"embedding\":"
         "\"AACAP\\/\\/\\/\\/z8\"}]}"},
        {"quantize?T=qint8&min_range=0&max_range=4&input_path=r.v&id_path=id", JSONL,
         "{\"id\":\"a\\u00e9\",\"r\":{\"v\":[[1,2],[3,4]]}}\r\n\n{\"r\":[{\"v\":[5,6e-1]}],\"id\":"
         "7}"},
        {"dequantize?T=qint8&min_range=-1&max_range=1", JSON,
         "{\"output\":[\"007f\",\"80FF\"],\"encoding\":\"hex\"}"},
    };
    for (size_t i = 0; i < COUNT_OF(samples); i++)
        visit((struct call){samples[i][0], bytes_of(samples[i][2]), .type = samples[i][1]},
              context);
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
    visit_checkpoints(visit, context);
    visit_many(visit, context);
    visit_embeddings(visit, context);
}
