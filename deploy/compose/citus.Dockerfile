# The Postgres of docker-compose.yml with Citus added, so that it opens the same data.
FROM pgvector/pgvector:0.8.6-pg18
ADD https://install.citusdata.com/community/deb.sh /tmp/add-repository.sh
RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates curl \
    && bash /tmp/add-repository.sh \
    && apt-get install --yes --no-install-recommends postgresql-18-citus-14.0 \
    && rm -r /var/lib/apt/lists/* /tmp/add-repository.sh
