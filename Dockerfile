FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=unknown
RUN CGO_ENABLED=0 make build VERSION=$VERSION

# The image has no Redis: name the servers with NATS_URL and REDIS_URL.
FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /src/bin/ /usr/local/bin/
WORKDIR /etc/tallyline
CMD ["worker", "run", "--metrics", ":9090"]
