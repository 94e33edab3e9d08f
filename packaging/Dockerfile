# After packaging/build.sh: docker build -f packaging/Dockerfile -t colcache dist
FROM debian:stable-slim
ARG TARGETARCH
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
COPY colcache-mount-linux-${TARGETARCH} /usr/bin/colcache-mount
ENTRYPOINT ["colcache-mount"]
