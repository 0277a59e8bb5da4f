# Build from the root of the checkout: docker build -f deploy/Dockerfile -t threadkeep .

FROM mambaorg/micromamba:2.3.2 AS onnxruntime
USER root
RUN micromamba create --yes --prefix /opt/onnxruntime --override-channels --channel conda-forge 'onnxruntime-cpp=1.24.2=*cpu*'

FROM golang:1.26.8-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN go build -trimpath -ldflags "-X github.com/threadkeep/threadkeep/internal/version.release=${VERSION}" -o /out/threadkeep ./cmd/threadkeep
# The second model answers searches from an index that was built with it, until the new one is full.
RUN MODEL_DIR=/out/models go run ./deploy/fetchmodel \
 && MODEL_DIR=/out/models EMBEDDING_MODEL=Xenova/all-MiniLM-L6-v2 go run ./deploy/fetchmodel

FROM debian:13.1-slim
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --home-dir /var/lib/threadkeep --create-home threadkeep \
    && install -d -o threadkeep -m 700 /var/lib/threadkeep/archive
COPY --from=onnxruntime /opt/onnxruntime/lib /opt/onnxruntime/lib
COPY --from=build --chown=threadkeep /out/models /var/lib/threadkeep/models
COPY --from=build /out/threadkeep /usr/local/bin/threadkeep
ENV ONNXRUNTIME_LIBRARY=/opt/onnxruntime/lib/libonnxruntime.so \
    MODEL_DIR=/var/lib/threadkeep/models
USER 10001
EXPOSE 8080
ENTRYPOINT ["threadkeep"]
CMD ["serve", "all"]
