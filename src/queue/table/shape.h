/*-------------------------------------------------------------------------
 *
 * shape.h
 *	  Comparing a queue's table, which its owner may have altered, with its layout.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_SHAPE_H
#define SYNC_EXT_QUEUE_SHAPE_H

#include "utils/rel.h"

#include "queue/table/layout.h"

#define MAX_INDEXES (MAX_INDEX_DEFS + 4)

typedef struct IndexShape
{
	Oid relid;
	RowTest predicate;
} IndexShape;

/* Changes whenever rows may have been written that no lane heard of. */
typedef struct ShapeStamp
{
	Oid relfilenode;
	Oid lane_indexes; /* the sum of their OIDs */
	TransactionId trigger_xmin;
	BlockNumber trigger_block;
	uint32 trigger_offset;
} ShapeStamp;

typedef struct Shape
{
	const TableLayout *def; /* that it was compared with */

	/* Does a write involve a trigger, constraint, default or the like? */
	bool needs_executor;
	bool may_refuse; /* that, or a NOT NULL, UNIQUE or INCLUDE that is not ours */

	uint32 not_null; /* a bit for each column */

	/* Those of the layout, by number and with InvalidOid if absent; then others. */
	IndexShape indexes[MAX_INDEXES];

	char trigger_firing; /* as in pg_trigger, or zero if our trigger is gone */
	ShapeStamp stamp;
} Shape;

/* Why we can no longer work with the table, or NULL.  "detail" may be NULL. */
extern const char *qshape_misfit(Relation rel, const TableLayout *def,
								 const char **detail);

/* These raise that as an error. */
extern void qshape_check_fit(Relation rel, const TableLayout *def);
extern void qshape_get(Relation rel, const TableLayout *def, Shape *shape);
extern void qshape_forget(Relation rel);

/*
 * May hints be kept?  Our trigger must tell them of writes by plain SQL.  One that
 * sleeps in replica sessions will do, because the worker then clears the hints.
 */
extern bool qshape_sees_all_writes(const Shape *shape);

/*
 * The trigger that the layout gives the table, or NULL.  Any catalog access may
 * free it.
 */
extern const Trigger *qshape_find_trigger(Relation rel, const TableLayout *def);

/* The trigger function of that name in schema sync_ext. */
extern Oid qshape_function(const char *name);

#endif /* SYNC_EXT_QUEUE_SHAPE_H */
