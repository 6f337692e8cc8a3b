# Weir's programs and one job of your own. From the root of Weir's checkout:
#
#   docker build -f deploy/Dockerfile --build-context job=PATH_OF_YOUR_JOB -t my-job .
#
# With --target python, the job is a folder of Python or SQL files instead, which may have a
# requirements.txt.
#
# Debian 13's librdkafka can do SCRAM with Kafka 4, which Debian 12's cannot.
ARG BASE=debian:13-slim

FROM scratch AS job
COPY examples/starter /

FROM ${BASE} AS toolchain
COPY cmake/packages.txt /
RUN apt-get update \
 && xargs apt-get install -y --no-install-recommends ninja-build dpkg-dev file </packages.txt

# The package is compiled against Debian's libraries, and bundles none, so a scanner sees them all.
FROM toolchain AS python-build
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates python3-dev python3-venv
COPY . /weir
RUN python3 -m venv /opt/venv \
 && /opt/venv/bin/pip install --no-cache-dir '/weir[sql,delta,iceberg]' \
 && /weir/scripts/lib/linked-packages /opt/venv/lib/python3*/site-packages/weir/_native*.so >/libraries.txt
COPY --from=job . /job
WORKDIR /job
RUN [ ! -f requirements.txt ] || /opt/venv/bin/pip install --no-cache-dir -r requirements.txt

FROM ${BASE} AS python
COPY --from=python-build /libraries.txt /
RUN apt-get update \
 && xargs apt-get install -y --no-install-recommends ca-certificates python3 </libraries.txt \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10001 -g 10001 /checkpoint
COPY --from=python-build /opt/venv /opt/venv
COPY --from=job . /job
ENV PATH=/opt/venv/bin:$PATH
WORKDIR /job
USER 10001:10001

FROM toolchain AS build
COPY . /weir
RUN cmake -S /weir -B /build -G Ninja -DWEIR_TESTS=OFF \
 && cmake --build /build --target package \
 && dpkg -i /build/weir_*.deb
COPY --from=job . /job
RUN cmake -S /job -B /job-build -G Ninja -DBUILD_TESTING=OFF \
 && cmake --build /job-build \
 && cmake --install /job-build --strip --prefix /job-root

# The last stage is the default target.
FROM ${BASE}
RUN --mount=from=build,source=/build,target=/build \
    apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates /build/weir_*.deb \
 && rm -rf /var/lib/apt/lists/* \
 && install -d -o 10001 -g 10001 /checkpoint
COPY --from=build /job-root /usr/local
USER 10001:10001
CMD ["weir-wordcount", "--help"]
