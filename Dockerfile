FROM python:3.12-slim

# cpu, or cuda for NVIDIA GPUs
ARG TORCH=cpu
# Such as atari,box2d
ARG EXTRAS=

RUN python -m venv /opt/replayscope
ENV PATH=/opt/replayscope/bin:$PATH PIP_NO_CACHE_DIR=1 UV_NO_CACHE=1

# On Linux the default torch is the CUDA build, and uv knows where the CPU build is kept.
RUN case "$TORCH" in \
      cpu) pip install uv && uv pip install --python /opt/replayscope --torch-backend cpu torch ;; \
      cuda) pip install torch ;; \
      *) echo "TORCH must be cpu or cuda" >&2; exit 1 ;; \
    esac

COPY . /tmp/source
RUN pip install "/tmp/source${EXTRAS:+[$EXTRAS]}" && rm -r /tmp/source

RUN useradd --create-home replayscope && install -d -o replayscope /runs
USER replayscope
WORKDIR /home/replayscope
VOLUME /runs
EXPOSE 8000

# Off loopback every route needs the token, so a refusal shows life too.
HEALTHCHECK --interval=30s --timeout=5s --start-period=15s \
  CMD ["python", "-c", "import http.client, sys; c = http.client.HTTPConnection('127.0.0.1', 8000); c.request('GET', '/api/health'); sys.exit(c.getresponse().status not in (200, 401))"]

ENTRYPOINT ["replayscope", "serve", "--host", "0.0.0.0", "--dir", "/runs", "--no-browser"]
