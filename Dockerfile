FROM python:3.14-slim AS build
RUN python -m venv /opt/graphembed
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY cypher cypher
COPY graphembed_service graphembed_service
RUN /opt/graphembed/bin/pip install --no-cache-dir -c constraints.txt .

FROM python:3.14-slim
# numba links to OpenMP, which the slim image leaves out.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 10001 graphembed \
    && install -d -o graphembed -g graphembed /app /home/graphembed/.cache
COPY --from=build /opt/graphembed /opt/graphembed
# numba caches compiled code beside the source, where this user cannot write.
ENV PATH=/opt/graphembed/bin:$PATH \
    NUMBA_CACHE_DIR=/home/graphembed/.cache/numba
USER 10001
WORKDIR /app
ENTRYPOINT ["graphembed"]
CMD ["--help"]
