/*-------------------------------------------------------------------------
 *
 * demand.h
 *	  Asking for background workers, and the state that they share with backends.
 *
 * See src/worker/README.md.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_DEMAND_H
#define SYNC_EXT_DEMAND_H

#include "datatype/timestamp.h"
#include "postmaster/bgworker.h"
#include "storage/latch.h"
#include "storage/lwlock.h"
#include "utils/dsa.h"

/* The launcher runs at most one worker of each kind in a database. */
typedef enum WorkerKind
{
	WORKER_CHORES,
	WORKER_DISPATCHER,
	WORKER_NOTIFIER,
	WORKER_RELAY
} WorkerKind;

#define NUM_WORKER_KINDS (WORKER_RELAY + 1)

typedef struct WorkerPost
{
	TimestampTz due_at; /* the earliest demand not yet taken, or DT_NOEND */
	Latch *latch;       /* of the running worker, or NULL */
	bool unfinished;    /* a worker was started, and has not left in good order */
	uint64 progress;    /* only its worker uses this, so it needs no lock */
} WorkerPost;

typedef struct DatabaseDemand
{
	LWLock lock; /* protects the rest, and what it points to */
	WorkerPost posts[NUM_WORKER_KINDS];
	bool listed;                /* has the launcher seen this database? */
	TimestampTz expected_since; /* when rounds were last asked for afresh */
	TimestampTz last_round_at;
	int absences;         /* rounds in a row that found no extension */
	dsa_pointer failures; /* of the last round: an array of ChoreFailure */
	int nfailures;
	dsa_pointer signals; /* notify.c's list */
	int next_consumer;   /* the dispatcher's own: whose turn is next */
} DatabaseDemand;

/* A worker that is connected to a database, or about to be. */
typedef struct ConnectedWorker
{
	pid_t pid; /* 0 in a free entry */
	Oid dboid;
	bool evicted; /* only the launcher sets this, before it signals */
} ConnectedWorker;

typedef struct ClusterDemand
{
	LWLock lock;                /* protects the rest */
	Latch *launcher;            /* NULL while none runs */
	TimestampTz expected_since; /* when a launcher was last asked for, or left */
	bool registered;            /* does the postmaster know of a launcher? */
	TimestampTz starved_since;  /* 0 if the last request for a slot succeeded */
	TimestampTz last_refusal_at;
	TimestampTz reserved_until; /* see demand_reserve_slot() */
	bool new_database;          /* does a database wait to be listed? */
	ConnectedWorker connected[FLEXIBLE_ARRAY_MEMBER]; /* max_worker_processes of them */
} ClusterDemand;

extern ClusterDemand *demand_cluster(void);
extern DatabaseDemand *demand_database(Oid dboid);

/*
 * See that a worker of this kind looks for work in this database, at that time
 * or soon after.  Once chore_ensure_worker() has been called this raises no
 * error, and so it may be called after commit.
 */
extern void demand_worker(WorkerKind kind, TimestampTz due_at);

/* The same when this transaction ends, even by an abort.  Cheap to repeat. */
extern void demand_worker_at_end(WorkerKind kind);

/* What chore_ensure_worker() does the first time. */
extern void demand_service(void);

extern void demand_preload_launcher(void);
extern void demand_wake_launcher(void);

/* Describe a worker that runs the given function of this library, once. */
extern void demand_describe_worker(BackgroundWorker *worker, const char *type,
								   const char *function);

/* Ask the postmaster for it.  With no slot free, logs that once and returns false. */
extern bool demand_register_worker(BackgroundWorker *worker,
								   BackgroundWorkerHandle **handle);

/*
 * Keep the launcher from starting dispatchers until then, so that a slot which comes
 * free can go to a runner.  Returns false if another has a reservation.
 */
extern bool demand_reserve_slot(TimestampTz until);
extern void demand_end_reservation(void);

#endif /* SYNC_EXT_DEMAND_H */
