# One image for `lcxl serve`, `worker` and `beat`. Its context is the repository's root.

FROM python:3.11-bookworm AS build
COPY . /source
RUN python -m venv /opt/lcxl \
    && /opt/lcxl/bin/pip install --no-cache-dir --constraint /source/requirements/lock.txt /source

FROM python:3.11-slim-bookworm
RUN groupadd --gid 10001 lcxl \
    && useradd --uid 10001 --gid lcxl --home-dir /var/lib/lcxl --no-create-home --shell /usr/sbin/nologin lcxl \
    && install --directory --owner lcxl --group lcxl --mode 700 /var/lib/lcxl /backups
COPY --from=build /opt/lcxl /opt/lcxl
ENV PATH=/opt/lcxl/bin:$PATH
ENV LCXL_DATA_DIR=/var/lib/lcxl
USER 10001:10001
WORKDIR /var/lib/lcxl
VOLUME /var/lib/lcxl
EXPOSE 8081
CMD ["lcxl", "serve", "--host", "0.0.0.0", "--port", "8081"]
