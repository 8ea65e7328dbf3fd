# From the root of the repository: docker build -f docker/Dockerfile -t sayso .
FROM python:3.11-slim-trixie AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /src
COPY requirements.txt requirements-dev.txt ./
RUN python -m venv /opt/sayso \
    && /opt/sayso/bin/pip install --no-deps -r requirements.txt \
    && python -m venv /opt/build \
    && /opt/build/bin/pip install -c requirements-dev.txt hatchling
COPY . .
RUN /opt/build/bin/hatchling build -t wheel \
    && /opt/sayso/bin/pip install --no-deps dist/*.whl

FROM python:3.11-slim-trixie
# `sayso backup` and `sayso restore` need PostgreSQL's client. Debian keeps only a package's newest version.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends postgresql-client-17 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --create-home sayso \
    && install -d -o sayso -g sayso -m 700 /data
COPY --from=build /opt/sayso /opt/sayso
ENV PATH=/opt/sayso/bin:$PATH SAYSO_HOME=/data SAYSO_LOG_FORMAT=json
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8000'); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["sayso"]
CMD ["serve", "--host", "0.0.0.0"]
