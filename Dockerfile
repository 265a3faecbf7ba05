FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X github.com/a2apush/a2apush.version=$VERSION" -o /out/a2apush ./cmd/a2apush \
 && mkdir -m 0700 /out/empty

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/a2apush /usr/local/bin/a2apush
COPY --from=build --chown=65532:65532 /out/empty /data
# The demo keeps its store in /tmp.
COPY --from=build --chown=65532:65532 /out/empty /tmp
USER 65532:65532
# Publish the admin port only to the host's loopback or a private network.
ENV PATH=/usr/local/bin A2APUSH_LISTEN=0.0.0.0:8080 A2APUSH_ADMIN_LISTEN=0.0.0.0:8081 A2APUSH_DATA=/data
VOLUME /data
EXPOSE 8080 8081
ENTRYPOINT ["a2apush"]
CMD ["serve"]
