/* Loads, runs and unloads each library in turn, and prints where its entry was. */
#include <dlfcn.h>
#include <stdio.h>

int main(int count, char **arguments)
{
	for (int i = 1; i < count; i++) {
		void *library = dlopen(arguments[i], RTLD_NOW);
		void *enter = library ? dlsym(library, "enter") : NULL;

		if (!enter)
			return 1;
		printf("%p\n", enter);
		((void (*)(void))enter)();
		dlclose(library);
	}
	return 0;
}
