/* Users' accounts. A static sonde reads /etc/passwd alone, since other name services are shared libraries. */
#pragma once

#include <pwd.h>
#include <stdbool.h>

struct account {
	struct passwd entry;
	char strings[4096];
};

/* Finds the user by `name`, or by `uid` if that is NULL. */
bool account_find(const char *name, uid_t uid, struct account *account);
