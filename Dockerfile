# docs/standing.md has the commands to build and run this.
FROM python:3.15-slim AS build
RUN python -m venv /opt/ssxgb
COPY pyproject.toml README.md /source/
COPY mpc /source/mpc
COPY protocols /source/protocols
COPY xgb /source/xgb
RUN /opt/ssxgb/bin/pip install --no-cache-dir "/source[serve]"

FROM python:3.15-slim
COPY --from=build /opt/ssxgb /opt/ssxgb
RUN useradd --uid 10001 --no-create-home --home-dir /state ssxgb && install -d -o ssxgb -m 700 /state
# Kernels are compiled for the processor that runs them, so their cache is state and not part of the image.
ENV PATH=/opt/ssxgb/bin:$PATH NUMBA_CACHE_DIR=/state/kernels PYTHONDONTWRITEBYTECODE=1 PYTHONUNBUFFERED=1
USER 10001
WORKDIR /state
VOLUME /state
ENTRYPOINT ["ssxgb"]
CMD ["--help"]
