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
	engine/calibrate.c \
	engine/calibrate.h \
	engine/dtype.c \
	engine/dtype.h \
	engine/layout.h \
	engine/least_error.c \
	engine/loss.c \
	engine/loss.h \
	engine/percentile.c \
	engine/plan.c \
	engine/plan.h \
	engine/pool.c \
	engine/pool.h \
	engine/range.c \
	engine/range.h \
	engine/recall.c \
	engine/recall.h \
	engine/table.c \
	engine/transpose.c \
	engine/transpose.h \
	engine/values.c \
	engine/values.h \
	engine/modes/affine.c \
	engine/modes/binary.c \
	engine/modes/min_combined.c \
	engine/modes/min_first.c \
	engine/modes/mode.c \
	engine/modes/mode.h \
	engine/modes/scaled.c \
	engine/modes/sentence_transformers.c \
	engine/modes/snap.c \
	engine/kernels/isa.c \
	engine/kernels/kernels.h \
	engine/kernels/plain.h \
	engine/kernels/scalar.c \
	engine/kernels/simd.h \
	engine/kernels/table.h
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
	api/budget.c \
	api/budget.h \
	api/buffer.c \
	api/buffer.h \
	api/clock.h \
	api/decimal.h \
	api/embed.h \
	api/error.c \
	api/error.h \
	api/inflate.c \
	api/inflate.h \
	api/intake.c \
	api/intake.h \
	api/job.c \
	api/job.h \
	api/json_tree.c \
	api/json_tree.h \
	api/negotiate.c \
	api/negotiate.h \
	api/openapi.c \
	api/openapi.h \
	api/param_table.c \
	api/param_table.h \
	api/param_text.c \
	api/param_text.h \
	api/params.c \
	api/params.h \
	api/profiles.c \
	api/profiles.h \
	api/quantizer.c \
	api/quantizer.h \
	api/result.c \
	api/result.h \
	api/scheme.c \
	api/scheme.h \
	api/shape.c \
	api/shape.h \
	api/text.c \
	api/text.h \
	api/decimal.cc \
	api/formats/format.c \
	api/formats/format.h \
	api/formats/json.c \
	api/formats/json.h \
	api/formats/json_numbers.c \
	api/formats/json_numbers.h \
	api/formats/json_read.c \
	api/formats/npy.c \
	api/formats/raw.c \
	api/formats/safetensors.c \
	api/formats/safetensors.h \
	api/formats/safetensors_header.c \
	api/formats/safetensors_read.c \
	api/ops/calibrate.c \
	api/ops/dequantize.c \
	api/ops/evaluate.c \
	api/ops/operation.c \
	api/ops/operation.h \
	api/ops/quantize.c \
	api/ops/quantize_and_dequantize.c
API = libapi.a $(ENGINE)
api/openapi.$(OBJEXT): api/openapi.json

libserver_a_SOURCES = \
	server/connections.c \
	server/connections.h \
	server/head.c \
	server/head.h \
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
	server/request.c \
	server/request.h \
	server/respond.c \
	server/respond.h \
	server/routes.c \
	server/routes.h \
	server/secrets.c \
	server/secrets.h \
	server/server.c \
	server/server.h \
	server/playground/playground.c \
	server/playground/playground.h
PLAYGROUND = \
	server/playground/page.html \
	server/playground/page.css \
	server/playground/charts.js \
	server/playground/inputs.js \
	server/playground/page.js
server/playground/playground.$(OBJEXT): $(PLAYGROUND)

bin_PROGRAMS = quantd
quantd_SOURCES = server/main.c
quantd_LDADD = libserver.a $(API) $(MHD_LIBS) $(API_LIBS) -lm
# Naming a C++ source makes Automake link with the C++ library, which api/decimal.cc needs.
nodist_EXTRA_quantd_SOURCES = link-as.cc

if !CROSS_COMPILING
man1_MANS = quantd.1
endif
quantd.1: quantd$(EXEEXT) docs/manpage.awk
	$(AM_V_GEN)./quantd --help >$@.help && \
	$(AWK) -v version=$(VERSION) -f $(srcdir)/docs/manpage.awk $@.help >$@ && rm $@.help

CLEANFILES = quantd.1
EXTRA_DIST = api/openapi.json $(PLAYGROUND) README.md Dockerfile .dockerignore deploy docs

include tests/tests.am
