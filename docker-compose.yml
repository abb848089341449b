# Set NEO4J_PASSWORD (8 characters or more, no "/") in the environment or in .env, then:
#   docker compose up --detach --wait
#   docker compose exec graphembed graphembed status
services:
  neo4j:
    image: neo4j:5.26-community
    ports:
      - "127.0.0.1:7474:7474"
      - "127.0.0.1:7687:7687"
    environment:
      NEO4J_AUTH: "neo4j/${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more}"
      NEO4J_dbms_usage__report_enabled: "false"
      NEO4J_client_allow__telemetry: "false"
    volumes:
      - neo4j-data:/data
    healthcheck:
      # The image reads NEO4J_PASSWORD as a server setting, so only the check may have it set.
      test:
        - CMD-SHELL
        - NEO4J_PASSWORD="$${NEO4J_AUTH#neo4j/}" cypher-shell --username neo4j "RETURN 1"
      interval: 10s
      timeout: 20s
      retries: 6
      start_period: 60s
    stop_grace_period: 2m

  graphembed:
    build: .
    command: [serve]
    init: true
    restart: unless-stopped
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import urllib.request as web; web.urlopen("http://127.0.0.1:9464/readyz", timeout=5)
      interval: 15s
      start_period: 60s
    stop_grace_period: 20s
    depends_on:
      neo4j:
        condition: service_healthy
    environment:
      NEO4J_URI: bolt://neo4j:7687
      NEO4J_USERNAME: neo4j
      NEO4J_PASSWORD: "${NEO4J_PASSWORD:?Set NEO4J_PASSWORD to 8 characters or more}"
      NEO4J_DATABASE: neo4j
      GRAPHEMBED_STATE_DIR: /home/graphembed/.cache/state
    volumes:
      - type: bind
        source: ./graphembed.toml
        target: /app/graphembed.toml
        read_only: true
        # Otherwise Docker would make a folder in place of a missing file.
        bind:
          create_host_path: false
      - graphembed-cache:/home/graphembed/.cache

volumes:
  neo4j-data:
  graphembed-cache:
