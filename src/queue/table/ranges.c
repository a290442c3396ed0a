/*-------------------------------------------------------------------------
 *
 * ranges.c
 *	  Small sets of ranges of index keys, which err on the side of too much.
 *
 *-------------------------------------------------------------------------
 */
#include "postgres.h"

#include "queue/table/ranges.h"

/* How far after a range the next one, which starts no earlier, starts. */
static uint64
gap_between(const Range *range, const Range *next)
{
	if (next->low.major <= range->high.major)
		return 0;
	return (uint64) next->low.major - (uint64) range->high.major;
}

static void
absorb(Range *range, const Range *next)
{
	if (key_precedes(range->high, next->high))
		range->high = next->high;
}

void
qranges_add(RangeSet *set, Range range, uint64 slack)
{
	Range all[MAX_RANGES + 1];
	int place = set->count;
	int count = 1;
	int closest = 0;

	while (place > 0 && key_precedes(range.low, set->ranges[place - 1].low))
		place--;

	/* Keys mostly come in order. */
	if (place == set->count && place > 0 &&
		gap_between(&set->ranges[place - 1], &range) <= slack)
	{
		absorb(&set->ranges[place - 1], &range);
		return;
	}

	memcpy(all, set->ranges, place * sizeof(Range));
	all[place] = range;
	memcpy(all + place + 1, set->ranges + place, (set->count - place) * sizeof(Range));

	for (int i = 1; i <= set->count; i++)
	{
		if (gap_between(&all[count - 1], &all[i]) <= slack)
			absorb(&all[count - 1], &all[i]);
		else
			all[count++] = all[i];
	}

	if (count > MAX_RANGES)
	{
		for (int i = 1; i < count - 1; i++)
		{
			if (gap_between(&all[i], &all[i + 1]) <
				gap_between(&all[closest], &all[closest + 1]))
				closest = i;
		}
		absorb(&all[closest], &all[closest + 1]);
		count--;
		memmove(all + closest + 1, all + closest + 2,
				(count - closest - 1) * sizeof(Range));
	}

	memcpy(set->ranges, all, count * sizeof(Range));
	set->count = count;
}
