# make reproduce-fig4 [ENGINE=sim] [REPEATS=1] [CLUSTER=lab.toml] [OUT=folder] [ARGS='--set peers=100']
# make reproduce-vsm takes the same, simulates unless ENGINE=live, and fills a folder in OUT for each experiment.
# make compare-brokers takes them too, but for ENGINE.

CARGO ?= cargo
PEERBENCH = $(CARGO) run --release --locked --quiet --bin peerbench --

# The shell reads these from its environment, so a path with spaces or quotes stays one word.
export ENGINE REPEATS CLUSTER OUT
OPTIONS = $${ENGINE:+--engine="$$ENGINE"} $${REPEATS:+--set=repeats="$$REPEATS"} $${CLUSTER:+--cluster="$$CLUSTER"} $(ARGS)

.PHONY: bench build compare-brokers reproduce-fig4 reproduce-fig5 reproduce-vsm sensitivity soak static test

build:
	$(CARGO) build --release --locked

reproduce-fig4 reproduce-fig5: reproduce-%: build
	@$(PEERBENCH) run $* $(OPTIONS) $${OUT:+--out="$$OUT"}

compare-brokers: build
	@$(PEERBENCH) run brokers $(OPTIONS) $${OUT:+--out="$$OUT"}

# A cluster is of use only to the live engine.
reproduce-vsm: build
	@[ -n "$$CLUSTER" ] || ENGINE=$${ENGINE:-sim}; \
	for name in vsm-scale vsm-crowd vsm-churn shootout; do \
		$(PEERBENCH) run $$name $(OPTIONS) $${OUT:+--out="$$OUT/$$name"} || exit; \
	done

# Each assumption in turn, around its value in Figures 4 and 5.
ASSUMPTIONS = \
	'network.burst_bytes=[0,62,250,750,1500,3000,6000]' \
	'network.keepalive=[500ms,800ms,950ms,1s,1050ms,1200ms,2s]' \
	'server.cost_per_datagram=[100us,150us,160us,190us,210us,220us,300us]' \
	'network.delay=[2ms,5ms,10ms,20ms,50ms,100ms,200ms]' \
	'seed=[1,2,3,4,5,6,7]'
sensitivity: build
	@out=$${OUT:-results/sensitivity-$$(date +%Y%m%d-%H%M%S)}; set --; \
	for axis in $(ASSUMPTIONS); do for name in fig4 fig5; do \
		fewer=; [ $$name = fig5 ] || fewer=--set=small_worlds.simulated_repeats=50; \
		folder="$$out/$$name-$${axis%%=*}"; set -- "$$@" "$$folder"; echo "$$name: $$axis" >&2; \
		$(PEERBENCH) run $$name --engine sim --quiet --set "sweep.$$axis" $$fewer --out "$$folder" $(ARGS) >/dev/null || exit; \
	done; done; \
	$(PEERBENCH) sensitivity "$$@" --out "$$out"

# A binary that needs no libraries, for hosts with an older Linux. Naming the target keeps the flag from build scripts.
TARGET = $(shell rustc --print host-tuple)
static:
	RUSTFLAGS='-C target-feature=+crt-static -C strip=symbols' $(CARGO) build --release --locked --bin peerbench --target $(TARGET)
	@echo "Run target/$(TARGET)/release/peerbench; it copies itself to the hosts."

# make soak [FOR=10min | RUNS=50000] [FROM=0] [JOBS=2] [ONLY=moving]: searches VSM's settings and faults from that seed, and shrinks what fails.
export FOR RUNS FROM ONLY
soak:
	SOAK_FOR=$${FOR:-$${RUNS:+100h}} SOAK_RUNS=$$RUNS SOAK_FROM=$$FROM; export SOAK_ONLY="$$ONLY" SOAK_JOBS=$(JOBS) SOAK_FOR=$${SOAK_FOR:-10min} SOAK_RUNS SOAK_FROM; \
	$(CARGO) test --release --locked --lib state::tests::search -- --nocapture

# The live tests mostly wait, so more of them than there are cores can run at once.
RUST_TEST_THREADS ?= 4
test:
	RUST_TEST_THREADS=$(RUST_TEST_THREADS) $(CARGO) test --locked

# BENCH names the groups to run, of sim, explain, programs, live, brokers, bots, games and figures. Together they take 40 minutes.
# These run only when they are named: endurance (half an hour; FOR=10min shortens it), luanti (a quarter of an hour), sort, and
# tcp-loss, which makes a network namespace.
bench:
	$(CARGO) bench --locked --bench targets -- $(BENCH)
