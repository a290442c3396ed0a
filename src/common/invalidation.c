/*-------------------------------------------------------------------------
 *
 * invalidation.c
 *	  Hearing of changes to relations.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "utils/inval.h"
#include "utils/memutils.h"

#include "common/invalidation.h"

typedef struct Subscriber
{
	struct Subscriber *next;
	RelationChanged callback;
	Datum arg;
} Subscriber;

static Subscriber *subscribers;

static void
tell_subscribers(Datum arg, Oid relid)
{
	for (const Subscriber *each = subscribers; each != NULL; each = each->next)
		each->callback(each->arg, relid);
}

void
invalidation_subscribe(RelationChanged callback, Datum arg)
{
	Subscriber *subscriber = MemoryContextAlloc(TopMemoryContext, sizeof(Subscriber));

	if (subscribers == NULL)
		CacheRegisterRelcacheCallback(tell_subscribers, (Datum) 0);
	*subscriber = (Subscriber){subscribers, callback, arg};
	subscribers = subscriber;
}
