# From the repository's root: docker build -f deploy/docker/Dockerfile -t depthgate .
# Python 3.12 is the one that the RealSense SDK is built for on 64-bit ARM.
FROM python:3.12-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/depthgate \
    && /opt/depthgate/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[osdp,postgres,realsense]"
# Numba checks its cache against the sources' times, and an image's layers keep only whole seconds.
RUN find /opt/depthgate/lib -path '*/site-packages/depthgate*' -name '*.py' -exec touch -d "@$(date +%s)" {} + \
    && /opt/depthgate/bin/python -m compileall -q /opt/depthgate/lib/python*/site-packages/depthgate* \
    && NUMBA_CACHE_DIR=/opt/depthgate/compiled /opt/depthgate/bin/depthgate compile \
    && chmod -R a+rX /opt/depthgate/compiled

FROM python:3.12-slim-bookworm
COPY scripts/install-system /usr/local/sbin/install-system
RUN install-system \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --home-dir /var/lib/depthgate depthgate \
    && install -d -o depthgate -g depthgate -m 0700 /var/lib/depthgate /var/lib/depthgate-key /var/cache/depthgate
COPY --from=build /opt/depthgate /opt/depthgate
COPY deploy/docker/entrypoint /usr/local/bin/entrypoint
COPY deploy/docker/config.toml /etc/depthgate/config.toml
ENV PATH=/opt/depthgate/bin:$PATH \
    DEPTHGATE_CONFIG=/etc/depthgate/config.toml \
    NUMBA_CACHE_DIR=/var/cache/depthgate \
    XDG_CACHE_HOME=/var/cache/depthgate
USER 10001:10001
WORKDIR /var/lib/depthgate
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9478/healthz', timeout=5)"]
ENTRYPOINT ["entrypoint"]
CMD ["run"]
