# From the project's root: docker build -f deploy/Dockerfile -t wearline .
# The base install only: it runs models and cannot train them, so it has no torch.
FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md ./
COPY worker worker
COPY training training
COPY simulators simulators
RUN python -m venv /opt/wearline \
 && /opt/wearline/bin/pip install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
COPY --from=build /opt/wearline /opt/wearline
RUN useradd --uid 10001 --user-group --home-dir /var/lib/wearline --create-home wearline
# Beyond loopback, the worker refuses to start without a token or --no-token.
ENV PATH=/opt/wearline/bin:$PATH WEARLINE_LISTEN=0.0.0.0:8470
USER 10001:10001
# The default store, wearline.db, is made here.
WORKDIR /var/lib/wearline
VOLUME /var/lib/wearline
EXPOSE 8470
HEALTHCHECK --interval=10s --start-period=60s \
 CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1:8470'); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["wearline"]
CMD ["run"]
