# From the repository's root: docker build -f deploy/docker/Dockerfile -t depthgate .
FROM python:3.11-slim-bookworm AS build
COPY . /source
RUN python -m venv /opt/depthgate \
    && /opt/depthgate/bin/pip install --no-cache-dir --constraint /source/requirements.lock "/source[postgres,realsense]"

FROM python:3.11-slim-bookworm
COPY scripts/install-system /usr/local/sbin/install-system
RUN install-system \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --no-log-init --home-dir /var/lib/depthgate depthgate \
    && install -d -o depthgate -g depthgate -m 0700 /var/lib/depthgate /var/lib/depthgate-key /var/cache/depthgate
COPY --from=build /opt/depthgate /opt/depthgate
COPY deploy/docker/config.toml /etc/depthgate/config.toml
ENV PATH=/opt/depthgate/bin:$PATH \
    DEPTHGATE_CONFIG=/etc/depthgate/config.toml \
    NUMBA_CACHE_DIR=/var/cache/depthgate \
    XDG_CACHE_HOME=/var/cache/depthgate
USER 10001:10001
WORKDIR /var/lib/depthgate
HEALTHCHECK --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9478/healthz', timeout=5)"]
ENTRYPOINT ["depthgate"]
CMD ["run"]
