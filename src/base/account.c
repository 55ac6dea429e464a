#include "base/account.h"

#include <stdio.h>
#include <string.h>

#include "base/library.h"

bool account_find(const char *name, uid_t uid, struct account *account)
{
	struct passwd *entry = &account->entry, *found = NULL;

#if SONDE_IS_STATIC
	FILE *file = fopen("/etc/passwd", "re");

	if (!file)
		return false;
	while (!fgetpwent_r(file, entry, account->strings, sizeof(account->strings), &found) &&
	       (name ? strcmp(entry->pw_name, name) != 0 : entry->pw_uid != uid))
		;
	fclose(file);
#else
	if (name)
		getpwnam_r(name, entry, account->strings, sizeof(account->strings), &found);
	else
		getpwuid_r(uid, entry, account->strings, sizeof(account->strings), &found);
#endif
	return found;
}
