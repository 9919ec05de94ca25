FROM rust:1-bookworm AS build
ARG CHRONICLE_REPOSITORY
RUN cargo install --locked --git "$CHRONICLE_REPOSITORY" --root /opt/chronicle chronicle

# This image has git and OpenSSH, and the same C library as the build image.
FROM node:22-bookworm
RUN npm install --global @anthropic-ai/claude-code
COPY --from=build /opt/chronicle/bin/chronicle /usr/local/bin/
