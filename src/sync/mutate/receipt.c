/*-------------------------------------------------------------------------
 *
 * receipt.c
 *	  Remembering what came of a client's mutations, so that they apply once.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "miscadmin.h"
#include "storage/lock.h"
#include "utils/builtins.h"
#include "utils/fmgroids.h"
#include "utils/json.h"
#include "utils/snapmgr.h"

#include "common/advisory.h"
#include "common/compat.h"
#include "common/guc.h"
#include "sync/access/appender.h"
#include "sync/access/probe.h"
#include "sync/mutate/receipt.h"
#include "sync/table/layout.h"

/* Nobody must be able to choose an id that meets another person's. */
static void
digest(const char *text, void *result, size_t size)
{
	bytea *hash =
		DatumGetByteaPP(DirectFunctionCall1(sha256_bytea, CStringGetTextDatum(text)));

	memcpy(result, VARDATA_ANY(hash), size);
}

Client *
sync_client_begin(const char *client_id)
{
	Client *client = palloc(sizeof(Client));
	StringInfoData name;
	LOCKTAG tag;

	initStringInfo(&name);
	escape_json(&name, GetUserNameFromId(GetUserId(), false));
	escape_json(&name, sync_ext_actor);
	escape_json(&name, client_id);
	client->name = name.data;

	digest(client->name, &client->tag, sizeof(client->tag));
	client->tag |= 1;

	tag = advisory_tag(ADVISORY_SYNC_CLIENT, (uint32) ((uint64) client->tag >> 32),
					   (uint32) client->tag);
	(void) LockAcquire(&tag, ExclusiveLock, false, false);
	return client;
}

Receipt
sync_receipt_find(const SyncTable *table, const Client *client, Jsonb *mutation_id)
{
	Probe *probe =
		sync_probe_open(table->receipts, table->receipts_by_id, RowExclusiveLock, 1);
	Receipt receipt = {0};

	digest(psprintf("%s%s", client->name, JsonbToCString(NULL, &mutation_id->root, 0)),
		   &receipt.id, sizeof(receipt.id));

	/* Even under an old snapshot, what has been committed must not apply again. */
	sync_probe_where(probe, 0, 1, BTEqualStrategyNumber, F_UUID_EQ,
					 UUIDPGetDatum(&receipt.id));
	sync_probe_start(probe, SnapshotSelf);
	if (sync_probe_next(probe, ForwardScanDirection) &&
		!slot_attisnull(probe->slot, RECEIPT_RESULT + 1))
	{
		receipt.sqlstate = DatumGetInt32(probe->slot->tts_values[RECEIPT_SQLSTATE]);
		receipt.result = TextDatumGetCString(probe->slot->tts_values[RECEIPT_RESULT]);
	}
	sync_probe_close(probe);
	return receipt;
}

void
sync_receipt_store(const SyncTable *table, const Receipt *receipt)
{
	Appender *appender = sync_appender_open(table->receipts);

	sync_appender_set(appender, RECEIPT_ID,
					  UUIDPGetDatum(unconstify(pg_uuid_t *, &receipt->id)));
	sync_appender_set(
		appender, RECEIPT_EXPIRES_AT,
		TimestampTzGetDatum(GetCurrentTimestamp() + table->settings.delta_ttl));
	sync_appender_set(appender, RECEIPT_SQLSTATE, Int32GetDatum(receipt->sqlstate));
	sync_appender_set(appender, RECEIPT_RESULT, CStringGetTextDatum(receipt->result));
	(void) sync_appender_add(appender, true);
	sync_appender_close(appender);
}
