/*-------------------------------------------------------------------------
 *
 * ranges.h
 *	  Small sets of ranges of index keys, which err on the side of too much.
 *
 *-------------------------------------------------------------------------
 */
#ifndef SYNC_EXT_QUEUE_RANGES_H
#define SYNC_EXT_QUEUE_RANGES_H

#define MAX_RANGES 4

/* An id, or a time and an id. */
typedef struct RangeKey
{
	int64 major;
	int64 minor;
} RangeKey;

#define LOWEST_KEY ((RangeKey){PG_INT64_MIN, PG_INT64_MIN})
#define HIGHEST_KEY ((RangeKey){PG_INT64_MAX, PG_INT64_MAX})

/* Both ends are included. */
typedef struct Range
{
	RangeKey low;
	RangeKey high;
} Range;

/* In order, and disjoint. */
typedef struct RangeSet
{
	int count;
	Range ranges[MAX_RANGES];
} RangeSet;

static inline bool
key_precedes(RangeKey a, RangeKey b)
{
	return a.major < b.major || (a.major == b.major && a.minor < b.minor);
}

/*
 * Add a range.  Ranges whose major keys are within slack of each other are
 * joined, and so are the closest two if there would be too many.
 */
extern void qranges_add(RangeSet *set, Range range, uint64 slack);

#endif /* SYNC_EXT_QUEUE_RANGES_H */
