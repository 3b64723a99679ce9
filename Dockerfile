FROM python:3.13-slim AS build
RUN python -m venv /opt/backchannel
ENV PATH=/opt/backchannel/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1
WORKDIR /source
COPY requirements.txt ./
RUN pip install --no-deps --requirement requirements.txt
COPY . .
# Every extra goes in, because nobody can add one to a running container.
RUN pip install --constraint requirements-dev.txt ".[apprise,chain,coinbase,llm,payments]"

FROM python:3.13-slim
RUN groupadd --gid 10001 backchannel \
    && useradd --uid 10001 --gid 10001 --create-home backchannel \
    && install -d -o backchannel -g backchannel -m 700 /data
COPY --from=build /opt/backchannel /opt/backchannel
ENV PATH=/opt/backchannel/bin:$PATH PYTHONUNBUFFERED=1 BACKCHANNEL_DATA_DIR=/data
USER 10001:10001
WORKDIR /data
VOLUME /data
EXPOSE 8400
HEALTHCHECK --interval=10s --timeout=5s --start-period=60s \
    CMD ["python", "-c", "import urllib.request as r; r.build_opener(r.ProxyHandler({})).open('http://127.0.0.1:8400/readyz')"]
ENTRYPOINT ["backchannel"]
CMD ["serve", "--host", "0.0.0.0"]
