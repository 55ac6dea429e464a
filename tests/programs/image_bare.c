/* Needs no libc, so that it links for any architecture. */
int first_import(int value);
int second_import(int value);

static inline int inlined_helper(int value)
{
	return first_import(value * 3) + 1;
}

int exported(int value)
{
	return inlined_helper(value) * second_import(value);
}
