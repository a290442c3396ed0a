/*-------------------------------------------------------------------------
 *
 * layout.c
 *	  The tables of a queue: their columns and indexes.
 *
 * These definitions both make the tables (ddl.c) and recognize them (shape.c).
 * Names are told apart by their prefixes, so no queue's name can collide with
 * the name of another queue's index.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "catalog/pg_type.h"

#include "queue/table/layout.h"

#define BYTEWISE "COLLATE pg_catalog.\"C\""
#define NOW "NOT NULL DEFAULT pg_catalog.now()"

static const ColumnLayout message_columns[] = {
	[MSG_ID] = {"msg_id", INT8OID, "NOT NULL GENERATED ALWAYS AS IDENTITY"},
	[MSG_READ_CT] = {"read_ct", INT4OID, "NOT NULL DEFAULT 0", true},
	[MSG_ENQUEUED_AT] = {"enqueued_at", TIMESTAMPTZOID, NOW},
	[MSG_LAST_READ_AT] = {"last_read_at", TIMESTAMPTZOID, "", true},
	[MSG_VT] = {"vt", TIMESTAMPTZOID, NOW, true},
	[MSG_MESSAGE] = {"message", JSONBOID, "", .bulky = true},
	[MSG_HEADERS] = {"headers", JSONBOID, "", .bulky = true},
	[MSG_GROUP] = {"group_id", TEXTOID, BYTEWISE},
	[MSG_LEASE] = {"lease", INT8OID, "", true},
	[MSG_CHANGES] = {"changes", INT8OID, "", true},
	[MSG_PROGRESS] = {"progress", JSONBOID, "", true, .bulky = true},
	[MSG_ERROR] = {"error", TEXTOID, "", true},
	[MSG_SOURCE_QUEUE] = {"source_queue", TEXTOID, BYTEWISE},
	[MSG_SOURCE_ID] = {"source_id", INT8OID, ""},
};

/*
 * A message that is visible from the moment it is sent is "fresh".  It needs no
 * entry in the index by vt, because ids are in order of time already; so a
 * plain send writes to one index only.  Its first read adds to that index again.
 */
static const IndexLayout message_indexes[] = {
	[MSG_BY_ID] = {"pk_",
				   1,
				   {MSG_ID},
				   .primary = true,
				   .half_full = true,
				   .lane = LANE_FRESH,
				   .lane_members = {TEST_SAME_TIME, MSG_VT, MSG_ENQUEUED_AT}},
	[MSG_BY_VT] = {"vt_",
				   2,
				   {MSG_VT, MSG_ID},
				   .lane = LANE_DUE,
				   .predicate = {TEST_DIFFERENT_TIME, MSG_VT, MSG_ENQUEUED_AT}},
	[MSG_BY_GROUP] = {"group_", 2, {MSG_GROUP, MSG_ID}},
	[MSG_LEASED_BY_GROUP] = {"leased_",
							 2,
							 {MSG_GROUP, MSG_ID},
							 .predicate = {TEST_NOT_NULL, MSG_LEASE}},
	[MSG_LEASED_BY_VT] = {"held_",
						  2,
						  {MSG_VT, MSG_ID},
						  .lane = LANE_HELD,
						  .predicate = {TEST_NOT_NULL, MSG_LEASE}},
	[MSG_BY_AGE] = {"age_", 1, {MSG_ENQUEUED_AT}},
	[MSG_BY_SOURCE] = {"source_", 2, {MSG_SOURCE_QUEUE, MSG_GROUP}},
};

static const ColumnLayout archive_columns[] = {
	[ARCHIVE_ID] = {"msg_id", INT8OID, "NOT NULL"},
	[ARCHIVE_READ_CT] = {"read_ct", INT4OID, "NOT NULL DEFAULT 0"},
	[ARCHIVE_ENQUEUED_AT] = {"enqueued_at", TIMESTAMPTZOID, NOW},
	[ARCHIVE_LAST_READ_AT] = {"last_read_at", TIMESTAMPTZOID, ""},
	[ARCHIVE_ARCHIVED_AT] = {"archived_at", TIMESTAMPTZOID, NOW},
	[ARCHIVE_VT] = {"vt", TIMESTAMPTZOID, "NOT NULL"},
	[ARCHIVE_MESSAGE] = {"message", JSONBOID, "", .bulky = true},
	[ARCHIVE_HEADERS] = {"headers", JSONBOID, "", .bulky = true},
	[ARCHIVE_GROUP] = {"group_id", TEXTOID, BYTEWISE},
};

/* An id can come twice: plain SQL can put a message back, or restart the sequence. */
static const IndexLayout archive_indexes[] = {
	[ARCHIVE_BY_ID] = {"pk_", 2, {ARCHIVE_ID, ARCHIVE_ARCHIVED_AT}, .primary = true},
	[ARCHIVE_BY_AGE] = {"age_", 1, {ARCHIVE_ARCHIVED_AT}},
};

static const ColumnLayout job_columns[] = {
	[JOB_ID] = {"msg_id", INT8OID, "NOT NULL"},
	[JOB_STATE] = {"state", TEXTOID, "NOT NULL"},
	[JOB_CHANGES] = {"changes", INT8OID, "NOT NULL"},
	[JOB_READ_CT] = {"read_ct", INT4OID, "NOT NULL"},
	[JOB_HEADERS] = {"headers", JSONBOID, "", .bulky = true},
	[JOB_PROGRESS] = {"progress", JSONBOID, "", .bulky = true},
	[JOB_RESULT] = {"result", JSONBOID, "", .bulky = true},
	[JOB_ERROR] = {"error", TEXTOID, ""},
	[JOB_ENQUEUED_AT] = {"enqueued_at", TIMESTAMPTZOID, "NOT NULL"},
	[JOB_FINISHED_AT] = {"finished_at", TIMESTAMPTZOID, "NOT NULL"},
	[JOB_LEASE] = {"lease", INT8OID, ""},
	[JOB_EXPIRES_AT] = {"expires_at", TIMESTAMPTZOID, "NOT NULL"},
};

static const IndexLayout job_indexes[] = {
	[JOB_BY_ID] = {"pk_", 1, {JOB_ID}, .primary = true},
	[JOB_BY_EXPIRY] = {"age_", 1, {JOB_EXPIRES_AT}},
};

static const ColumnLayout dedup_columns[] = {
	[DEDUP_KEY] = {"dedup_id", TEXTOID, BYTEWISE " NOT NULL"},
	[DEDUP_MSG_ID] = {"msg_id", INT8OID, "NOT NULL", true},
	[DEDUP_SENT_AT] = {"sent_at", TIMESTAMPTZOID, "NOT NULL", true},
};

static const IndexLayout dedup_indexes[] = {
	[DEDUP_BY_KEY] = {"pk_", 1, {DEDUP_KEY}, .primary = true},
	[DEDUP_BY_AGE] = {"age_", 1, {DEDUP_SENT_AT}},
};

static const ColumnLayout turn_columns[] = {
	[TURN_DUE_AT] = {"due_at", TIMESTAMPTZOID, "NOT NULL", true},
	[TURN_MSG_ID] = {"msg_id", INT8OID, "NOT NULL", true},
	[TURN_GROUP] = {"group_id", TEXTOID, BYTEWISE},
};

static const IndexLayout turn_indexes[] = {
	[TURN_BY_TIME] = {"due_", 2, {TURN_DUE_AT, TURN_MSG_ID}, .lane = LANE_DUE},
	[TURN_BY_GROUP] = {"group_", 2, {TURN_GROUP, TURN_MSG_ID}},
};

#define LIST(array) lengthof(array), array

const TableLayout qlayout_tables[NUM_TABLES] = {
	[TABLE_MESSAGES] = {"q_", LIST(message_columns), LIST(message_indexes),
						"queue_changed"},
	[TABLE_ARCHIVE] = {"a_", LIST(archive_columns), LIST(archive_indexes)},
	[TABLE_JOBS] = {"jobs_", LIST(job_columns), LIST(job_indexes)},
	[TABLE_DEDUP] = {"dedup_", LIST(dedup_columns), LIST(dedup_indexes)},
	[TABLE_TURNS] = {"turns_", LIST(turn_columns), LIST(turn_indexes),
					 "queue_turns_changed"},
};

char *
qlayout_table_name(TableId table, const char *queue_name)
{
	size_t prefix_length = strlen(qlayout_tables[table].prefix);
	size_t name_size = strlen(queue_name) + 1;
	char *name = palloc(prefix_length + name_size);

	memcpy(name, qlayout_tables[table].prefix, prefix_length);
	memcpy(name + prefix_length, queue_name, name_size);
	return name;
}
