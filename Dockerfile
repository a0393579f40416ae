FROM python:3.11-slim AS build
WORKDIR /src
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY app app
COPY migrations migrations
RUN python -m venv /opt/stackweights \
    && /opt/stackweights/bin/pip install --no-cache-dir --constraint constraints.txt . \
    && /opt/stackweights/bin/pip uninstall --yes pip setuptools

FROM python:3.11-slim
RUN useradd --uid 10001 --create-home stackweights \
    && install --directory --owner 10001 /data
COPY --from=build /opt/stackweights /opt/stackweights
ENV PATH=/opt/stackweights/bin:$PATH \
    NUMBA_CACHE_DIR=/home/stackweights/numba \
    STACKWEIGHTS_DATABASE_URL=sqlite:////data/stackweights.db \
    STACKWEIGHTS_HOST=0.0.0.0
USER 10001
WORKDIR /data
# Compile the kernels once here, rather than at every start of a container.
RUN python -c "from stackweights.service.jobs.kernels import compile_kernels; compile_kernels()"
EXPOSE 8000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
    CMD ["python", "-c", "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('STACKWEIGHTS_PORT') or 8000), timeout=4); c.request('GET', '/ready'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["stackweights"]
CMD ["serve"]
