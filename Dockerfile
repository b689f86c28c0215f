# Another Debian or Ubuntu will do, if it has libmicrohttpd 0.9.75 or later.
ARG BASE=debian:bookworm-slim
ARG MICROMAMBA=mambaorg/micromamba:2

FROM ${BASE} AS build
COPY . /quantd
RUN /quantd/deploy/build.sh && strip /quantd/build/quantd

FROM ${BASE} AS service
RUN apt-get update -qq \
    && apt-get install -y -qq --no-install-recommends libmicrohttpd12 libcjson1 libpcre2-8-0 libyaml-0-2 zlib1g libstdc++6 \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
COPY --from=build /quantd/build/quantd /usr/local/bin/quantd
COPY deploy/healthcheck.sh /usr/local/bin/quantd-healthcheck
# A number, so that Kubernetes can see that it is not root.
USER 65532:65532
ENV QUANTD_LISTEN=0.0.0.0:8080
EXPOSE 8080
HEALTHCHECK --interval=10s --timeout=3s --start-period=5s CMD ["quantd-healthcheck"]
ENTRYPOINT ["quantd"]

# `--target measure` adds llama.cpp's library, for quantd measure and quantd compare.
FROM ${MICROMAMBA} AS micromamba

FROM build AS build-measure
COPY --from=micromamba /bin/micromamba /usr/local/bin/
RUN LLAMA_PREFIX=/opt/llama /quantd/deploy/build.sh --with-llama ca-certificates && strip /quantd/build/quantd-measure

FROM service AS measure
COPY --from=build-measure /opt/llama/lib /opt/llama/lib
COPY --from=build-measure /quantd/build/quantd-measure /usr/local/bin/
HEALTHCHECK NONE

# The last stage is the default.
FROM service
