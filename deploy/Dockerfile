# One image for servers and workers. In the checkout:
#
#   docker build --file deploy/Dockerfile --tag roost .
#
# The base is a Debian or an Ubuntu whose python3 is 3.11 or later.
ARG BASE=debian:trixie-slim
FROM $BASE

# Sandboxes have these too: bubblewrap lends them this /usr, and the chart's Pods start from this image.
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        bubblewrap tini python3 python-is-python3 python3-pip python3-venv nodejs npm git ripgrep \
        ca-certificates curl openssh-client procps less patch unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*

# The dependencies come first, so that a change to Roost leaves their layer as it is.
COPY pyproject.toml requirements.txt /tmp/build/
RUN cd /tmp/build \
    && python3 -m venv /opt/venv \
    && /opt/venv/bin/pip install --no-cache-dir --constraint requirements.txt uv \
    && ln /opt/venv/bin/uv /opt/venv/bin/uvx /usr/local/bin \
    && uv pip install --python /opt/venv --no-cache --compile-bytecode \
        --requirement pyproject.toml --extra all --constraint requirements.txt

COPY . /tmp/build/
RUN npm_config_cache=/tmp/build/npm uv pip install --python /opt/venv --no-cache --no-deps /tmp/build \
    && test -f /opt/venv/lib/python3*/site-packages/roost/api/console/built/index.html \
    && /opt/venv/bin/python -m compileall -q /opt/venv/lib/python3*/site-packages/roost \
    && ln -s /opt/venv/bin/roost /usr/local/bin \
    && rm -r /tmp/build

# A new Docker volume takes its owner from the folder that it covers.
RUN groupadd --gid 10001 roost \
    && useradd --uid 10001 --gid roost --home-dir /var/lib/roost --no-log-init roost \
    && install --directory --owner roost --group roost --mode 700 /var/lib/roost /srv/roost

# By number, or Kubernetes cannot tell that it is not root.
USER 10001:10001
ENV ROOST_HOST=0.0.0.0 ROOST_WORKER_PORT=8788 ROOST_DATA_DIR=/var/lib/roost/data
EXPOSE 8787 8788

# What a killed sandbox leaves becomes the child of the first process, and Roost reaps only its own.
ENTRYPOINT ["tini", "--", "roost"]
CMD ["serve"]
