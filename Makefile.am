AM_CPPFLAGS = -D_GNU_SOURCE -I$(srcdir) -DSOURCE_DIR='"$(srcdir)"' $(API_CFLAGS) $(MHD_CFLAGS)
WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wformat=2 -Wundef -Wvla
# A fused multiply-add rounds once where the originals round twice, and so changes codes.
AM_CFLAGS = -std=c11 -pthread -ffp-contract=off -fno-math-errno $(HARDENING_CFLAGS) $(WARNINGS) \
	-Wstrict-prototypes -Wmissing-prototypes
AM_CXXFLAGS = -std=c++17 -fno-exceptions $(HARDENING_CFLAGS) $(WARNINGS)
AM_LDFLAGS = -pthread $(HARDENING_LDFLAGS)
ARFLAGS = cr

noinst_LIBRARIES = libengine.a libapi.a libserver.a
libengine_a_CFLAGS = $(AM_CFLAGS) $(VECTOR_CFLAGS)
libengine_a_SOURCES = \
	engine/bit_rows.c \
	engine/bit_rows.h \
	engine/blocks.c \
	engine/blocks.h \
	engine/centering.c \
	engine/centering.h \
	engine/dtype.h \
	engine/layout.h \
	engine/plan.c \
	engine/plan.h \
	engine/pool.c \
	engine/pool.h \
	engine/range.c \
	engine/range.h \
	engine/rotation.c \
	engine/rotation.h \
	engine/rows.c \
	engine/rows.h \
	engine/run.c \
	engine/run.h \
	engine/table.c \
	engine/transpose.c \
	engine/transpose.h \
	engine/values.c \
	engine/values.h \
	engine/walk.c \
	engine/walk.h \
	engine/analysis/calibrate.c \
	engine/analysis/calibrate.h \
	engine/analysis/least_error.c \
	engine/analysis/loss.c \
	engine/analysis/loss.h \
	engine/analysis/percentile.c \
	engine/analysis/recall.c \
	engine/analysis/recall.h \
	engine/analysis/recent_mean.c \
	engine/analysis/recent_mean.h \
	engine/codecs/asymmetric_int4.c \
	engine/codecs/batch.c \
	engine/codecs/batch.h \
	engine/codecs/blocks.c \
	engine/codecs/blocks.h \
	engine/codecs/chunk.c \
	engine/codecs/chunk.h \
	engine/codecs/codebook.c \
	engine/codecs/codebook.h \
	engine/codecs/codebook_entries.c \
	engine/codecs/codec.h \
	engine/codecs/encode.c \
	engine/codecs/encode.h \
	engine/codecs/encode_batches.c \
	engine/codecs/feedback.c \
	engine/codecs/feedback.h \
	engine/codecs/gguf_mxfp4.c \
	engine/codecs/groups.c \
	engine/codecs/groups.h \
	engine/codecs/iq2_iq3.c \
	engine/codecs/iq4.c \
	engine/codecs/mxfp4.c \
	engine/codecs/narrow.c \
	engine/codecs/narrow.h \
	engine/codecs/nvfp4.c \
	engine/codecs/parts.c \
	engine/codecs/parts.h \
	engine/codecs/q2_q3_k.c \
	engine/codecs/q4_q5.c \
	engine/codecs/q4_q5_k.c \
	engine/codecs/q6_k.c \
	engine/codecs/q8_0.c \
	engine/codecs/rounding.h \
	engine/codecs/symmetric.c \
	engine/kernels/avx2_text.h \
	engine/kernels/grid.h \
	engine/kernels/group_loops.h \
	engine/kernels/isa.c \
	engine/kernels/kernels.h \
	engine/kernels/lane_loops.h \
	engine/kernels/lanes.h \
	engine/kernels/plain.h \
	engine/kernels/plain_weights.h \
	engine/kernels/product_loops.h \
	engine/kernels/scalar.c \
	engine/kernels/simd.h \
	engine/kernels/simd_base64.h \
	engine/kernels/simd_numbers.h \
	engine/kernels/simd_scans.h \
	engine/kernels/simd_text.h \
	engine/kernels/table.h \
	engine/modes/affine.c \
	engine/modes/binary.c \
	engine/modes/fake_quant.c \
	engine/modes/min_combined.c \
	engine/modes/min_first.c \
	engine/modes/mode.c \
	engine/modes/mode.h \
	engine/modes/round_trip.c \
	engine/modes/scaled.c \
	engine/modes/sentence_transformers.c
ENGINE = libengine.a

# Each instruction set is a library, so that its flags reach no other code.
if HAVE_AVX2
noinst_LIBRARIES += libavx2.a
libavx2_a_SOURCES = engine/kernels/avx2.c
libavx2_a_CFLAGS = $(libengine_a_CFLAGS) $(AVX2_CFLAGS)
ENGINE += libavx2.a
endif
if HAVE_AVX512
noinst_LIBRARIES += libavx512.a
libavx512_a_SOURCES = engine/kernels/avx512.c
libavx512_a_CFLAGS = $(libengine_a_CFLAGS) $(AVX512_CFLAGS)
ENGINE += libavx512.a
endif
if HAVE_NEON
libengine_a_SOURCES += engine/kernels/neon.c
endif

libapi_a_SOURCES = \
	api/inflate.c \
	api/inflate.h \
	api/job.c \
	api/job.h \
	api/negotiate.c \
	api/negotiate.h \
	api/openapi.c \
	api/openapi.h \
	api/profile_read.c \
	api/profile_read.h \
	api/base/budget.c \
	api/base/budget.h \
	api/base/buffer.c \
	api/base/buffer.h \
	api/base/clock.h \
	api/base/decimal.cc \
	api/base/decimal.h \
	api/base/document.h \
	api/base/embed.h \
	api/base/error.c \
	api/base/error.h \
	api/base/file.c \
	api/base/file.h \
	api/base/json_lexer.c \
	api/base/json_lexer.h \
	api/base/json_members.c \
	api/base/json_members.h \
	api/base/json_tree.c \
	api/base/json_tree.h \
	api/base/json_walk.c \
	api/base/json_walk.h \
	api/base/shape.c \
	api/base/shape.h \
	api/base/stop.h \
	api/base/text.c \
	api/base/text.h \
	api/formats/entry_feed.c \
	api/formats/entry_feed.h \
	api/formats/file_builder.c \
	api/formats/file_builder.h \
	api/formats/foreign.c \
	api/formats/foreign.h \
	api/formats/format.h \
	api/formats/formats.c \
	api/formats/formats.h \
	api/formats/member_text.c \
	api/formats/member_text.h \
	api/formats/npy.c \
	api/formats/raw.c \
	api/formats/reply.c \
	api/formats/reply.h \
	api/formats/safetensors.c \
	api/formats/safetensors_header.c \
	api/formats/safetensors_header.h \
	api/formats/safetensors_read.c \
	api/formats/safetensors_read.h \
	api/formats/gguf/gguf.c \
	api/formats/gguf/header.c \
	api/formats/gguf/header.h \
	api/formats/gguf/keys.c \
	api/formats/gguf/keys.h \
	api/formats/gguf/types.c \
	api/formats/gguf/types.h \
	api/formats/json/input.c \
	api/formats/json/input.h \
	api/formats/json/inputs.c \
	api/formats/json/inputs.h \
	api/formats/json/json.c \
	api/formats/json/line_grids.c \
	api/formats/json/line_grids.h \
	api/formats/json/numbers.c \
	api/formats/json/numbers.h \
	api/formats/json/path.c \
	api/formats/json/path.h \
	api/formats/json/read.c \
	api/formats/json/read.h \
	api/formats/json/row_asides.c \
	api/formats/json/row_asides.h \
	api/formats/json/row_list.c \
	api/formats/json/row_list.h \
	api/formats/json/rows.c \
	api/formats/json/rows.h \
	api/formats/json/service_error.c \
	api/formats/json/service_error.h \
	api/formats/json/tensor.c \
	api/formats/json/tensor.h \
	api/formats/json/write.c \
	api/formats/json/write.h \
	api/model/adapter.c \
	api/model/adapter.h \
	api/model/container.c \
	api/model/container.h \
	api/model/driver.c \
	api/model/driver.h \
	api/model/importance.c \
	api/model/importance.h \
	api/model/module_names.c \
	api/model/module_names.h \
	api/model/plan.h \
	api/model/planner.c \
	api/model/planner.h \
	api/model/report.c \
	api/model/report.h \
	api/model/selection.c \
	api/model/selection.h \
	api/model/source.c \
	api/model/source.h \
	api/model/compressed_tensors/container.c \
	api/model/compressed_tensors/experts.c \
	api/model/compressed_tensors/experts.h \
	api/model/compressed_tensors/layout.c \
	api/model/compressed_tensors/layout.h \
	api/model/compressed_tensors/loadable.c \
	api/model/compressed_tensors/loadable.h \
	api/model/compressed_tensors/module_lists.c \
	api/model/compressed_tensors/module_lists.h \
	api/model/compressed_tensors/planning.c \
	api/model/compressed_tensors/planning.h \
	api/model/compressed_tensors/quantization_config.c \
	api/model/compressed_tensors/quantization_config.h \
	api/model/compressed_tensors/runtimes.c \
	api/model/compressed_tensors/runtimes.h \
	api/model/compressed_tensors/types.c \
	api/model/compressed_tensors/types.h \
	api/model/families/architecture.h \
	api/model/families/architectures.c \
	api/model/families/family.c \
	api/model/families/family.h \
	api/model/families/gguf_facts.c \
	api/model/families/gguf_facts.h \
	api/model/families/gguf_names.c \
	api/model/families/gguf_names.h \
	api/model/families/table.c \
	api/model/gguf/added_tokens.c \
	api/model/gguf/added_tokens.h \
	api/model/gguf/as_gguf.c \
	api/model/gguf/as_gguf.h \
	api/model/gguf/card.c \
	api/model/gguf/card.h \
	api/model/gguf/chat_templates.c \
	api/model/gguf/chat_templates.h \
	api/model/gguf/container.c \
	api/model/gguf/description.c \
	api/model/gguf/description.h \
	api/model/gguf/estimates.c \
	api/model/gguf/estimates.h \
	api/model/gguf/formula.c \
	api/model/gguf/formula.h \
	api/model/gguf/general.c \
	api/model/gguf/general.h \
	api/model/gguf/layout.c \
	api/model/gguf/layout.h \
	api/model/gguf/planning.c \
	api/model/gguf/planning.h \
	api/model/gguf/renaming.c \
	api/model/gguf/renaming.h \
	api/model/gguf/rules.c \
	api/model/gguf/rules.h \
	api/model/gguf/sentencepiece.c \
	api/model/gguf/sentencepiece.h \
	api/model/gguf/settings.c \
	api/model/gguf/settings.h \
	api/model/gguf/sizing.c \
	api/model/gguf/sizing.h \
	api/model/gguf/tokenizer.c \
	api/model/gguf/tokenizer.h \
	api/model/gguf/tokenizer_rules.c \
	api/model/gguf/tokenizer_rules.h \
	api/model/gguf/transforms.c \
	api/model/gguf/transforms.h \
	api/model/gguf/upright.c \
	api/model/gguf/upright.h \
	api/model/gguf/vocabulary.c \
	api/model/gguf/vocabulary.h \
	api/model/sources/adapter_folder.c \
	api/model/sources/adapter_folder.h \
	api/model/sources/derived.c \
	api/model/sources/derived.h \
	api/model/sources/folder.c \
	api/model/sources/folder.h \
	api/model/sources/gguf_widened.c \
	api/model/sources/gguf_widened.h \
	api/model/sources/json_file.c \
	api/model/sources/json_file.h \
	api/model/sources/merging.c \
	api/model/sources/merging.h \
	api/model/sources/model_config.c \
	api/model/sources/model_config.h \
	api/model/sources/model_file.c \
	api/model/sources/model_file.h \
	api/model/sources/old_importance.c \
	api/model/sources/old_importance.h \
	api/model/sources/rearranged.c \
	api/model/sources/rearranged.h \
	api/model/sources/reordered.c \
	api/model/sources/reordered.h \
	api/model/sources/shard_files.c \
	api/model/sources/shard_files.h \
	api/model/sources/shard_index.c \
	api/model/sources/shard_index.h \
	api/model/sources/stored_formats.c \
	api/model/sources/stored_formats.h \
	api/model/sources/upload.c \
	api/model/sources/upload.h \
	api/model/sources/weight_files.c \
	api/model/sources/weight_files.h \
	api/model/sources/widened.c \
	api/model/sources/widened.h \
	api/model/sources/widening.c \
	api/model/sources/widening.h \
	api/ops/calibrate.c \
	api/ops/dequantize.c \
	api/ops/evaluate.c \
	api/ops/fake_quant.c \
	api/ops/figures.c \
	api/ops/figures.h \
	api/ops/many.c \
	api/ops/many.h \
	api/ops/many_reply.c \
	api/ops/many_reply.h \
	api/ops/operation.c \
	api/ops/operation.h \
	api/ops/operations.c \
	api/ops/operations.h \
	api/ops/quantize.c \
	api/ops/quantize_and_dequantize.c \
	api/ops/quantize_checkpoint.c \
	api/ops/roster.c \
	api/ops/roster.h \
	api/ops/subtask.c \
	api/ops/subtask.h \
	api/ops/tensor_task.c \
	api/ops/tensor_task.h \
	api/params/params.c \
	api/params/params.h \
	api/params/patterns.c \
	api/params/patterns.h \
	api/params/profile.c \
	api/params/profile.h \
	api/params/profiles.c \
	api/params/profiles.h \
	api/params/quantizer.c \
	api/params/quantizer.h \
	api/params/query.c \
	api/params/query.h \
	api/params/spelling.c \
	api/params/spelling.h \
	api/params/table.c \
	api/params/table.h \
	api/tensor/conversion.c \
	api/tensor/conversion.h \
	api/tensor/conversion_grids.c \
	api/tensor/conversion_grids.h \
	api/tensor/conversion_spans.c \
	api/tensor/conversion_state.h \
	api/tensor/gather.c \
	api/tensor/gather.h \
	api/tensor/geometry.c \
	api/tensor/geometry.h \
	api/tensor/given_grids.c \
	api/tensor/given_grids.h \
	api/tensor/input_summary.c \
	api/tensor/input_summary.h \
	api/tensor/intake.c \
	api/tensor/intake.h \
	api/tensor/picker.c \
	api/tensor/picker.h \
	api/tensor/result.c \
	api/tensor/result.h \
	api/tensor/rotator.c \
	api/tensor/rotator.h \
	api/tensor/sink.c \
	api/tensor/sink.h \
	api/tensor/tensor.h \
	api/tensor/value_reader.c \
	api/tensor/value_reader.h
API = libapi.a $(ENGINE)
api/openapi.$(OBJEXT): api/openapi.json

libserver_a_SOURCES = \
	server/config.c \
	server/config.h \
	server/connections.c \
	server/connections.h \
	server/file_watch.c \
	server/file_watch.h \
	server/head.c \
	server/head.h \
	server/help.c \
	server/help.h \
	server/listener.c \
	server/listener.h \
	server/log.c \
	server/log.h \
	server/machine.c \
	server/machine.h \
	server/metrics.c \
	server/metrics.h \
	server/options.c \
	server/options.h \
	server/profile_folder.c \
	server/profile_folder.h \
	server/reload_round.h \
	server/request.c \
	server/request.h \
	server/request_state.h \
	server/respond.c \
	server/respond.h \
	server/route.h \
	server/routes.c \
	server/routes.h \
	server/server.c \
	server/server.h \
	server/state.h \
	server/tls.c \
	server/tls.h \
	server/tokens.c \
	server/tokens.h \
	server/convert/arguments.c \
	server/convert/arguments.h \
	server/convert/convert.c \
	server/convert/convert.h \
	server/convert/model_writer.c \
	server/convert/model_writer.h \
	server/convert/other_files.c \
	server/convert/other_files.h \
	server/convert/summary.c \
	server/convert/summary.h \
	server/convert/target.c \
	server/convert/target.h \
	server/convert/watch.c \
	server/convert/watch.h \
	server/playground/playground.c \
	server/playground/playground.h
PLAYGROUND = \
	server/playground/page.html \
	server/playground/page.css \
	server/playground/dom.js \
	server/playground/charts.js \
	server/playground/samples.js \
	server/playground/paste.js \
	server/playground/outline.js \
	server/playground/inputs.js \
	server/playground/requests.js \
	server/playground/comparison.js \
	server/playground/tensor_view.js \
	server/playground/embeddings_view.js \
	server/playground/model_view.js \
	server/playground/folders.js \
	server/playground/model_trials.js \
	server/playground/model_commands.js \
	server/playground/exports.js \
	server/playground/page.js
server/playground/playground.$(OBJEXT): $(PLAYGROUND)

bin_PROGRAMS = quantd
quantd_SOURCES = server/main.c
quantd_LDADD = libserver.a $(API) $(MHD_LIBS) $(API_LIBS) -lm
# Naming a C++ source makes Automake link with the C++ library, which api/base/decimal.cc needs.
nodist_EXTRA_quantd_SOURCES = link-as.cc

if HAVE_LLAMA
bin_PROGRAMS += quantd-measure
endif
quantd_measure_SOURCES = \
	server/measure/compare.c \
	server/measure/compare.h \
	server/measure/directions.c \
	server/measure/directions.h \
	server/measure/divergence.c \
	server/measure/divergence.h \
	server/measure/main.c \
	server/measure/measure.c \
	server/measure/measure.h \
	server/measure/runner.c \
	server/measure/runner.h \
	server/measure/session.c \
	server/measure/session.h \
	server/measure/statistics.c \
	server/measure/statistics.h \
	server/measure/statistics_file.c \
	server/measure/statistics_file.h
# The library's headers need not pass our warnings.
quantd_measure_CFLAGS = $(AM_CFLAGS) $(VECTOR_CFLAGS) $(LLAMA_CFLAGS:-I%=-isystem %)
quantd_measure_LDADD = libserver.a $(API) $(API_LIBS) $(LLAMA_LIBS) -lm
nodist_EXTRA_quantd_measure_SOURCES = link-as.cc

if !CROSS_COMPILING
man1_MANS = quantd.1
endif
quantd.1: quantd$(EXEEXT) docs/manpage.awk
	$(AM_V_GEN)for command in "" convert measure compare; do ./quantd $$command --help || exit 1; done >$@.help && \
	$(AWK) -v version=$(VERSION) -f $(srcdir)/docs/manpage.awk $@.help >$@ && rm $@.help

CLEANFILES = quantd.1
EXTRA_DIST = api/openapi.json $(PLAYGROUND) README.md CHANGELOG.md Dockerfile .dockerignore deploy docs

include tests/tests.am
