/*-------------------------------------------------------------------------
 *
 * maintenance.h
 *	  The background worker's part in a queue.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_MAINTENANCE_H
#define SYNC_EXT_QUEUE_MAINTENANCE_H

#include "common/chore.h"

extern const Chore queue_maintenance_chore;

#endif /* SYNC_EXT_QUEUE_MAINTENANCE_H */
