# shellcheck shell=bash
#
# Building the extension, and running it in a private copy of PostgreSQL.
# Sourced by the tools.
#
#   PG_CONFIG     the installation to copy (default: pg_config)
#   PRELOAD=1     put sync_ext in shared_preload_libraries
#   CLUSTER_CONF  more lines for postgresql.conf
#   COPT          more compiler flags, as for any PGXS build
#   SANITIZE=1    build and run with AddressSanitizer and UndefinedBehaviorSanitizer

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
PG_CONFIG=${PG_CONFIG:-pg_config}
scratch=

die() {
	echo "${0##*/}: $*" >&2
	exit 2
}

# PostgreSQL refuses to run as root.
as_server_user() {
	if ((EUID == 0)); then
		(cd "$scratch" && HOME=$scratch USER=nobody LOGNAME=nobody exec \
			setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups "$@")
	else
		(cd "$scratch" && exec "$@")
	fi
}

give_to_server_user() {
	((EUID != 0)) || chown -hR nobody "$@"
}

# Stops every server under $scratch, those of an interrupted TAP test included.
remove_scratch() {
	local pidfile

	trap '' INT TERM HUP
	while IFS= read -r pidfile; do
		as_server_user pg_ctl stop -s -m immediate -D "${pidfile%/*}" || true
	done < <(find "$scratch" -name postmaster.pid)
	rm -rf "$scratch"
}

# Makes $scratch, which the server's user can reach even if the checkout is private.
make_scratch() {
	scratch=$(mktemp -d "${TMPDIR:-/tmp}/sync_ext.XXXXXX")
	trap remove_scratch EXIT
	trap 'exit 130' INT
	trap 'exit 143' TERM HUP
	give_to_server_user "$scratch"
}

# Sets $major, $bindir, $sharedir and $pkglibdir for the installation in $PG_CONFIG.
inspect_installation() {
	PG_CONFIG=$(command -v "$PG_CONFIG") || die "no pg_config found; set PG_CONFIG"
	major=$("$PG_CONFIG" --version | sed -E 's/^[^0-9]*([0-9]+).*/\1/')
	bindir=$("$PG_CONFIG" --bindir)
	sharedir=$("$PG_CONFIG" --sharedir)
	pkglibdir=$("$PG_CONFIG" --pkglibdir)
}

# Runs make with these arguments under build/.  Each installation and set of
# flags keeps its own objects there, apart from those of a plain "make".
build() {
	local dir flags=${COPT:-} compiler=()

	[[ ${SANITIZE:-0} == 0 ]] ||
		flags+=' -O1 -fsanitize=address,undefined -fno-sanitize-recover=all'
	dir=$root/build/pg$major-$({ "$PG_CONFIG" && echo "$flags"; } | cksum | cut -d' ' -f1)
	# A binary distribution may name a compiler that only its builders had.
	PATH=$PATH:$bindir command -v "$("$PG_CONFIG" --cc | cut -d' ' -f1)" >/dev/null ||
		compiler=(CC=cc)
	mkdir -p "$dir"
	(
		flock 9
		find "$dir" -type f ! -name '*.o' -delete
		tar -C "$root" -c --format=posix --exclude='*.o' \
			Makefile sync_ext.control pgmq sql src | tar -C "$dir" -x
		MAKEFLAGS='' PATH=$PATH:$bindir make -s -C "$dir" -j"$(nproc)" \
			PG_CONFIG="$PG_CONFIG" COPT="$flags" "${compiler[@]}" "$@" >&2
	) 9>"$dir.lock"
}

# Links to what is in the installation's directory $1, but for anything through
# which "make install" would write to the original.
link_into_stage() {
	local entry entries=()

	for entry in "$1"/*; do
		case ${entry##*/} in
		sync_ext* | pgmq* | extension | bitcode) ;;
		*) entries+=("$entry") ;;
		esac
	done
	mkdir -p "$stage$1"
	ln -s "${entries[@]}" "$stage$1"
}

# conda's programs do not look beside themselves: conda writes their paths into
# them when it installs them, with room to spare.  Do the same to the copies.
repoint_copies() {
	STAGE=$stage SHARE=$sharedir LIB=$pkglibdir perl -0777 -pi -e '
		my $room = length $ENV{STAGE};
		s{\0(\Q$ENV{SHARE}\E|\Q$ENV{LIB}\E)\0{$room}(?=\0)}{\0$ENV{STAGE}$1}g' \
		"$stage$bindir"/{postgres,pg_config}
}

# AddressSanitizer's library must be loaded before all others, in the server alone.
wrap_server_for_sanitizers() {
	local server=$stage$bindir/postgres

	# This starts it ahead of other libraries' constructors, in which it can deadlock.
	echo 'int unused;' |
		cc -xc -shared -fPIC -fsanitize=address -Wl,-z,initfirst -o "$stage/first.so" -
	mv "$server" "$server.real"
	cat >"$server" <<-WRAPPER
		#!$BASH
		export LD_PRELOAD=$(cc -print-file-name=libasan.so):$stage/first.so
		export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1
		export UBSAN_OPTIONS=print_stacktrace=1:abort_on_error=1
		exec -a "\$0" "\$0.real" "\$@"
	WRAPPER
	chmod a+x "$server"
}

# Makes a private copy of the installation under $stage, and puts it on PATH.
# PostgreSQL finds its files relative to its programs, so only those are copied.
copy_installation() {
	inspect_installation
	[[ -n $scratch ]] || make_scratch
	stage=$scratch/install

	mkdir -p "$stage$bindir"
	cp "$bindir"/{postgres,initdb,psql,pgbench,pg_*} "$stage$bindir"
	cp "$bindir"/{create,drop}{db,user} "$bindir"/vacuumdb "$stage$bindir"
	link_into_stage "$sharedir"
	link_into_stage "$sharedir/extension"
	link_into_stage "$pkglibdir"
	link_into_stage "$("$PG_CONFIG" --includedir-server)"
	[[ $("$stage$bindir/pg_config" --sharedir) != "$sharedir" ]] || repoint_copies
	[[ ${SANITIZE:-0} == 0 ]] || wrap_server_for_sanitizers

	# No setting of the caller's may lead a client to another server.
	unset "${!PGHOST@}" "${!PGSERVICE@}" PGPORT PGUSER PGDATABASE PGDATA PGOPTIONS
	export PATH=$stage$bindir:$PATH
}

# Likewise, with the extension and its pgmq bindings installed in the copy.
stage_installation() {
	copy_installation
	build install-pgmq DESTDIR="$stage"
	chmod -R a+rX "$stage"
}

cluster_conf() {
	[[ ${PRELOAD:-0} == 0 ]] || echo "shared_preload_libraries = 'sync_ext'"
	echo "${CLUSTER_CONF:-}"
}

# Starts a server that listens only on a socket in $scratch, and points PG* at it.
start_cluster() {
	export PGDATA=$scratch/data PGHOST=$scratch PGPORT=5432
	export PGUSER=postgres PGDATABASE=postgres SERVER_LOG=$scratch/server.log

	as_server_user initdb --no-sync --auth=trust --username=postgres \
		--encoding=UTF8 --no-locale >/dev/null
	{
		echo "listen_addresses = ''"
		echo "unix_socket_directories = '$scratch'"
		echo "max_prepared_transactions = 10"
		cluster_conf
	} >>"$PGDATA/postgresql.conf"
	as_server_user pg_ctl start -s -l "$SERVER_LOG" </dev/null ||
		die "the server did not start: $(cat "$SERVER_LOG")"
}
