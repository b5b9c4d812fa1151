# What container sandboxes start from unless they name another image. Roost builds it on first use.
# An image of your own can start FROM it; Roost brings the guest and the sandbox's user.
ARG BASE=docker.io/library/debian:trixie-slim
FROM $BASE

RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        python3 python-is-python3 python3-pip python3-venv nodejs npm git ripgrep \
        ca-certificates curl openssh-client procps less patch unzip xz-utils \
    && rm -rf /var/lib/apt/lists/*

# The certificates of a proxy that opens TLS, if there are any. The pattern makes the file optional.
COPY Dockerfile authorities.pe[m] /tmp/build/
RUN if [ -f /tmp/build/authorities.pem ]; then export PIP_CERT=/tmp/build/authorities.pem; fi \
    && pip install --no-cache-dir --break-system-packages uv \
    && rm -r /tmp/build

# The desktop variant, for workspaces that have the setting `desktop`: --build-arg DESKTOP=1
ARG DESKTOP=
COPY Dockerfile authorities.pe[m] /tmp/build/
RUN if [ -n "$DESKTOP" ]; then \
        if [ -f /tmp/build/authorities.pem ]; then export PIP_CERT=/tmp/build/authorities.pem; fi \
        && apt-get update \
        && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
            tigervnc-standalone-server openbox chromium xdotool xclip scrot libatomic1 \
            fonts-dejavu-core fonts-wqy-microhei fonts-noto-color-emoji \
        && pip install --no-cache-dir --break-system-packages 'playwright>=1.66,<2'; \
    fi \
    && rm -rf /var/lib/apt/lists/* /tmp/build
