FROM python:3.15-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv /opt/calibrant \
 && /opt/calibrant/bin/pip install --no-cache-dir --only-binary :all: --constraint constraints.txt .

FROM python:3.15-slim
RUN useradd --system --uid 10001 calibrant && install -d -o calibrant /data
COPY --from=build /opt/calibrant /opt/calibrant
ENV PATH=/opt/calibrant/bin:$PATH
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --start-period=30s CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8000, timeout=5); c.request('GET', '/readyz'); assert c.getresponse().status == 200"]
# Refuses to start without CALIBRANT_ADMIN_KEYS or CALIBRANT_CLIENT_KEYS, or with a key under 16 characters.
CMD ["calibrant", "serve", "--host", "0.0.0.0"]
