EXTENSION = sync_ext
EXTVERSION := $(shell sed -n "s/^default_version = '\(.*\)'/\1/p" $(EXTENSION).control)

MODULE_big = sync_ext
OBJS = $(patsubst %.c,%.o,$(sort $(wildcard src/*.c src/*/*.c src/*/*/*.c)))
DATA_built = $(EXTENSION)--$(EXTVERSION).sql
PG_CPPFLAGS = -Isrc
EXTRA_CLEAN = build

# The JIT compiler has nothing here to inline, and could not link to hidden symbols.
override with_llvm = no

REGRESS = $(basename $(notdir $(sort $(wildcard test/sql/*.sql))))
REGRESS_OPTS = --inputdir=test --load-extension=$(EXTENSION) --encoding=UTF8 --no-locale
ISOLATION = $(basename $(notdir $(sort $(wildcard test/specs/*.spec))))
ISOLATION_OPTS = $(REGRESS_OPTS) --outputdir=.

PG_CONFIG ?= pg_config
export PG_CONFIG

# These goals install what they need and build in a directory of their own, so
# they must be reachable on a machine that has no PostgreSQL yet.
TOOL_GOALS = test soak test-clients demo example bench lint sanitize dist distcheck

ifneq ($(filter-out $(TOOL_GOALS),$(or $(MAKECMDGOALS),all)),)
PGXS := $(shell $(PG_CONFIG) --pgxs)
include $(PGXS)

$(OBJS): $(wildcard src/*/*.h src/*/*/*.h)

# Later versions hide a library's internal symbols by themselves.
ifneq ($(filter 14 15,$(MAJORVERSION)),)
override CPPFLAGS += -fvisibility=hidden -include src/common/exports.h
endif

# The install script is its parts, in the order of their names.
$(DATA_built): $(sort $(wildcard sql/*.sql))
	cat $^ > $@

# The optional extension named pgmq.  Its code is in our library.
pgmq_dir = $(DESTDIR)$(datadir)/extension
pgmq_files = $(wildcard pgmq/pgmq*)
pgmq_is_ours = grep -qs "^requires = 'sync_ext'" '$(pgmq_dir)/pgmq.control'

.PHONY: install-pgmq uninstall-pgmq pgmq-is-not-another

install-pgmq: pgmq-is-not-another install
	$(INSTALL_DATA) $(pgmq_files) '$(pgmq_dir)/'

uninstall-pgmq: pgmq-is-not-another
	rm -f $(foreach file,$(notdir $(pgmq_files)),'$(pgmq_dir)/$(file)')

pgmq-is-not-another:
	@$(pgmq_is_ours) || for file in $(notdir $(pgmq_files)); do \
		test -e '$(pgmq_dir)'/$$file || continue; \
		echo "$(pgmq_dir)/$$file belongs to the real pgmq; see docs/pgmq.md" >&2; \
		exit 1; \
	done

# "make installcheck" tests it only if it is installed.
ifneq ($(shell $(pgmq_is_ours) && echo yes),yes)
REGRESS := $(filter-out pgmq_%,$(REGRESS))
ISOLATION := $(filter-out pgmq_%,$(ISOLATION))
endif
endif

.PHONY: $(TOOL_GOALS)

test:
	@tools/test $(TESTS)

test-clients:
	@tools/test-clients

# The tests run this too, for a few seconds.
soak:
	@SOAK_SECONDS=$${SOAK_SECONDS:-600} tools/test ops_soak

demo:
	@tools/demo

example:
	@tools/example

bench:
	@bench/run $(BENCH)

lint:
	@tools/lint

sanitize:
	@SANITIZE=1 tools/test $(TESTS)

# The archive for PGXN, from what is committed.
dist:
	git archive --format=zip --prefix=$(EXTENSION)-$(EXTVERSION)/ \
		--output=$(EXTENSION)-$(EXTVERSION).zip HEAD

distcheck:
	@tools/distcheck
