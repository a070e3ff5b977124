# Programs that the scripts install without root go in .cache/bin.
export PATH := $(CURDIR)/.cache/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
GOOS    ?= $(shell go env GOOS)
GOARCH  ?= $(shell go env GOARCH)
RELEASE := tallyline-$(VERSION)-$(GOOS)-$(GOARCH)
LDFLAGS := -X github.com/tallyline/tallyline/internal/cli.version=$(VERSION)
SCRIPT_LINTERS := internal/dashboard/_lint

.PHONY: build test test-nats-cli test-firefox-nginx lint lint-go lint-scripts demo release clean

build: ## bin/worker and bin/query
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/...

# Results are never cached: go test cannot see the source of programs that a test builds.
test: ## all tests; TESTFLAGS=-race adds the race detector
	@scripts/need redis chromium
	go test -count=1 $(TESTFLAGS) ./...

test-nats-cli: ## the manual's recipes that use the stock nats tool
	@scripts/need redis nats
	go test -count=1 $(TESTFLAGS) -tags natscli -run NATSTool ./cmd/worker

test-firefox-nginx: ## the dashboard in Firefox, and its live updates through nginx
	@scripts/need redis chromium firefox nginx
	go test -count=1 $(TESTFLAGS) -tags external -run 'Firefox|Nginx' ./internal/dashboard

lint: lint-scripts lint-go

lint-scripts: ## ESLint and TypeScript on the dashboard's scripts
	@scripts/need node
	npm --prefix $(SCRIPT_LINTERS) ci --ignore-scripts --no-audit --no-fund
	npm --prefix $(SCRIPT_LINTERS) run lint

lint-go: ## golangci-lint, which includes go vet and the import rules
	@scripts/need golangci-lint
	golangci-lint run ./...

demo: build ## a game's leaderboard, presence and visitors, live
	@scripts/need redis
	go build -o .cache/bin/ ./examples/traffic
	@scripts/demo

release: ## dist/tallyline-VERSION-GOOS-GOARCH.tar.gz
	rm -rf dist/$(RELEASE)
	CGO_ENABLED=0 GOOS=$(GOOS) GOARCH=$(GOARCH) go build -trimpath -ldflags '-s -w $(LDFLAGS)' -o dist/$(RELEASE)/ ./cmd/...
	git ls-files LICENSE README.md CHANGELOG.md docs deploy examples ':!*.go' | tar -cf - -T - | tar -xf - -C dist/$(RELEASE)
	tar -czf dist/$(RELEASE).tar.gz -C dist $(RELEASE)
	rm -rf dist/$(RELEASE)

clean:
	rm -rf bin dist .cache $(SCRIPT_LINTERS)/node_modules
