/*-------------------------------------------------------------------------
 *
 * layout.h
 *	  The tables of a queue: their columns and indexes.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_LAYOUT_H
#define SYNC_EXT_QUEUE_LAYOUT_H

#include "access/toast_compression.h"
#include "storage/itemptr.h"

#define MAX_COLUMNS 14
#define MAX_INDEX_DEFS 7

/* A message is written once and soon deleted, so speed counts for more than size. */
#ifdef USE_LZ4
#define FAST_COMPRESSION "COMPRESSION lz4"
#define FAST_COMPRESSION_METHOD TOAST_LZ4_COMPRESSION
#else
#define FAST_COMPRESSION ""
#define FAST_COMPRESSION_METHOD InvalidCompressionMethod
#endif

/* A row of any of the tables.  Columns are numbered from zero. */
typedef struct Row
{
	ItemPointerData tid;
	CommandId seen_at; /* invalid if this transaction wrote the row */
	Datum values[MAX_COLUMNS];
	bool isnull[MAX_COLUMNS];
} Row;

/* An index predicate, of the few kinds that we can test without the executor. */
typedef struct RowTest
{
	enum
	{
		TEST_NONE,
		TEST_NOT_NULL,
		TEST_SAME_TIME,
		TEST_DIFFERENT_TIME
	} kind;
	int column;
	int other_column;
} RowTest;

/* See lane.h. */
typedef enum LaneId
{
	NO_LANE = 0,
	LANE_FRESH,
	LANE_DUE,
	LANE_HELD
} LaneId;

#define NUM_LANES 3

typedef struct ColumnLayout
{
	const char *name;
	Oid type;
	const char *constraints;
	bool updatable; /* do we ever change it? */
	bool bulky;     /* may it be as large as a message? */
} ColumnLayout;

typedef struct IndexLayout
{
	const char *prefix; /* of its name; the table's name follows */
	int ncolumns;
	int columns[2];
	bool primary;
	bool half_full; /* leave room for a second entry beside each */
	RowTest predicate;
	LaneId lane;
	RowTest lane_members; /* among the rows of the index */
} IndexLayout;

typedef struct TableLayout
{
	const char *prefix; /* of its name; the queue's name follows */
	int ncolumns;
	const ColumnLayout *columns;
	int nindexes;
	const IndexLayout *indexes;
	const char *trigger; /* in schema sync_ext; it sees writes by plain SQL */
} TableLayout;

typedef enum TableId
{
	TABLE_MESSAGES,
	TABLE_ARCHIVE,
	TABLE_JOBS,
	TABLE_DEDUP,
	TABLE_TURNS /* FIFO queues only */
} TableId;

#define NUM_TABLES (TABLE_TURNS + 1)

extern const TableLayout qlayout_tables[NUM_TABLES];

/* q_<name>.  The first seven columns are pgmq's. */
enum
{
	MSG_ID,
	MSG_READ_CT,
	MSG_ENQUEUED_AT,
	MSG_LAST_READ_AT,
	MSG_VT,
	MSG_MESSAGE,
	MSG_HEADERS,
	MSG_GROUP,
	MSG_LEASE, /* the random half of the receipt, or LEASE_BACKING_OFF */
	MSG_CHANGES,
	MSG_PROGRESS,
	MSG_ERROR,
	MSG_SOURCE_QUEUE, /* of a dead letter */
	MSG_SOURCE_ID
};

/* Nobody holds the message, but it blocks its FIFO group until its vt. */
#define LEASE_BACKING_OFF 0

enum
{
	MSG_BY_ID,
	MSG_BY_VT,           /* standard queues */
	MSG_BY_GROUP,        /* FIFO queues */
	MSG_LEASED_BY_GROUP, /* FIFO queues */
	MSG_LEASED_BY_VT,    /* with a cap */
	MSG_BY_AGE,          /* with retention */
	MSG_BY_SOURCE        /* dead-letter queues of FIFO queues */
};

/* a_<name>.  The first eight columns are pgmq's. */
enum
{
	ARCHIVE_ID,
	ARCHIVE_READ_CT,
	ARCHIVE_ENQUEUED_AT,
	ARCHIVE_LAST_READ_AT,
	ARCHIVE_ARCHIVED_AT,
	ARCHIVE_VT,
	ARCHIVE_MESSAGE,
	ARCHIVE_HEADERS,
	ARCHIVE_GROUP
};

enum
{
	ARCHIVE_BY_ID,
	ARCHIVE_BY_AGE
};

/* jobs_<name>: the finished jobs that are remembered. */
enum
{
	JOB_ID,
	JOB_STATE,
	JOB_CHANGES,
	JOB_READ_CT,
	JOB_HEADERS,
	JOB_PROGRESS,
	JOB_RESULT,
	JOB_ERROR,
	JOB_ENQUEUED_AT,
	JOB_FINISHED_AT,
	JOB_LEASE,
	JOB_EXPIRES_AT
};

enum
{
	JOB_BY_ID,
	JOB_BY_EXPIRY
};

/* dedup_<name> */
enum
{
	DEDUP_KEY,
	DEDUP_MSG_ID,
	DEDUP_SENT_AT
};

enum
{
	DEDUP_BY_KEY,
	DEDUP_BY_AGE
};

/* turns_<name>: when to look at each FIFO group. */
enum
{
	TURN_DUE_AT,
	TURN_MSG_ID, /* near the group's first; only for the indexes' sake */
	TURN_GROUP
};

enum
{
	TURN_BY_TIME,
	TURN_BY_GROUP
};

extern char *qlayout_table_name(TableId table, const char *queue_name);

static inline int
compare_int64(int64 a, int64 b)
{
	return (a > b) - (a < b);
}

/* For qsort(), of Datums that are bigints. */
static inline int
compare_id_datums(const void *a, const void *b)
{
	return compare_int64(DatumGetInt64(*(const Datum *) a),
						 DatumGetInt64(*(const Datum *) b));
}

/* Make every column null. */
static inline void
row_clear(Row *row)
{
	memset(row->values, 0, sizeof(row->values));
	memset(row->isnull, true, sizeof(row->isnull));
}

static inline void
row_set(Row *row, int column, Datum value)
{
	row->values[column] = value;
	row->isnull[column] = false;
}

static inline void
row_set_null(Row *row, int column)
{
	row->values[column] = (Datum) 0;
	row->isnull[column] = true;
}

/* Set a column of a varlena type; NULL stands for null, here and below. */
static inline void
row_set_pointer(Row *row, int column, const void *value)
{
	row->values[column] = PointerGetDatum(value);
	row->isnull[column] = value == NULL;
}

static inline void
row_set_from(Row *row, int column, const Row *source, int source_column)
{
	row->values[column] = source->values[source_column];
	row->isnull[column] = source->isnull[source_column];
}

/* The value may be toasted. */
static inline void *
row_pointer(const Row *row, int column)
{
	return row->isnull[column] ? NULL : DatumGetPointer(row->values[column]);
}

/* A bigint or a timestamp; zero if null. */
static inline int64
row_int64(const Row *row, int column)
{
	return row->isnull[column] ? 0 : DatumGetInt64(row->values[column]);
}

static inline int32
row_int32(const Row *row, int column)
{
	return row->isnull[column] ? 0 : DatumGetInt32(row->values[column]);
}

static inline bool
row_passes(const Row *row, const RowTest *test)
{
	if (test->kind == TEST_NONE)
		return true;
	if (row->isnull[test->column])
		return false;
	if (test->kind == TEST_NOT_NULL)
		return true;
	if (row->isnull[test->other_column])
		return false;
	return (row_int64(row, test->column) == row_int64(row, test->other_column)) ==
		   (test->kind == TEST_SAME_TIME);
}

#endif /* SYNC_EXT_QUEUE_LAYOUT_H */
