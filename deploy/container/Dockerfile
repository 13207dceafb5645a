# From the project's root, after `mvn package`:
#   docker build -f deploy/container/Dockerfile -t tutti:0.1.0 .

# A JDK rather than a JRE, so that a rank can be given as a source file.
FROM eclipse-temurin:25-jdk-noble

ARG VERSION=0.1.0
ADD deploy/target/tutti-${VERSION}.tar.gz /opt/
# The first run saves the classes that make later ones start faster.
RUN ln -s "tutti-${VERSION}" /opt/tutti \
    && ln -s /opt/tutti/bin/tutti /usr/local/bin/tutti \
    && tutti --version \
    && groupadd --gid 10001 tutti \
    && useradd --uid 10001 --gid 10001 --no-log-init --home-dir /var/lib/tutti tutti \
    && install --directory --mode 700 --owner tutti --group tutti /var/lib/tutti

# A number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /var/lib/tutti

# The coordinator and its metrics; a worker's commands, data and metrics.
EXPOSE 29400 29401 29410 29411 29412
ENTRYPOINT ["tutti"]
CMD ["--help"]
