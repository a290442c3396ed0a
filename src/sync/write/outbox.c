/*-------------------------------------------------------------------------
 *
 * outbox.c
 *	  Publishing a versioned table's changes to its topic.
 *
 * This and sequencer.c are all that sync knows of queues.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/json.h"

#include "sync/jsonb.h"
#include "sync/table/catalog.h"
#include "sync/table/row.h"
#include "sync/view/item.h"
#include "sync/write/outbox.h"
#include "sync/write/sequencer.h"
#include "topic/change.h"

static void
append_row(StringInfo out, const char *label, SyncTable *table, const SyncRow *row,
		   const SyncMeta *meta)
{
	appendStringInfoString(out, label);
	if (row != NULL)
		sync_item_append(out, table, sync_every_column(table), row, meta);
	else
		appendStringInfoString(out, "null");
}

void
sync_outbox_publish(SyncTable *table, const SyncRow *old_row, const SyncRow *new_row,
					const SyncMeta *new_meta)
{
	const char *topic = table->settings.topic;
	SyncMeta old_meta = {0};
	StringInfoData key;
	StringInfoData json;
	ChangeMessage message;

	if (topic == NULL)
		return;
	topic_check_source(topic, table->relid);

	initStringInfo(&key);
	sync_item_append(&key, table, SyncKeyColumns(table),
					 new_row != NULL ? new_row : old_row, NULL);
	if (old_row != NULL)
		old_meta = sync_row_meta(table, old_row);

	/* The body starts with what the headers hold. */
	initStringInfo(&json);
	appendStringInfoString(&json, "{\"table\":");
	escape_json(&json, table->name);
	appendStringInfo(&json, ",\"op\":\"%s\"",
					 old_row == NULL   ? "insert"
					 : new_row == NULL ? "delete"
									   : "update");
	message.headers = sync_jsonb_parse(psprintf("%s}", json.data));

	appendStringInfo(&json, ",\"key\":%s", key.data);
	append_row(&json, ",\"old\":", table, old_row, &old_meta);
	append_row(&json, ",\"new\":", table, new_row, new_meta);
	appendStringInfoChar(&json, '}');

	message.body = sync_jsonb_parse(json.data);
	message.key = key.data;
	message.version = new_row != NULL ? new_meta->version : old_meta.version + 1;
	sync_sequencer_publish(table, &message);
}

void
sync_outbox_connect(Oid relid, const char *old_topic, const char *topic)
{
	if (topic != NULL)
		topic_check_publisher(topic, sync_relation_owner(relid));
	if (topic != NULL || old_topic != NULL)
		topic_set_source(topic, relid);
}
