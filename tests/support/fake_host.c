/* Preloaded, moves /sys/class/infiniband* and /dev/infiniband under $FAKE_ROOT, for the real libibumad.
 * Opening a device file fails with the errno that the file holds. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static const char *moved(const char *path)
{
	static __thread char buffer[4096];

	if (strncmp(path, "/sys/class/infiniband", 21) && strncmp(path, "/dev/infiniband", 15))
		return path;
	snprintf(buffer, sizeof(buffer), "%s%s", getenv("FAKE_ROOT"), path);
	return buffer;
}

int open(const char *path, int flags, int mode)
{
	FILE *file;
	int code = ENOENT;

	if (strncmp(path, "/dev/infiniband", 15))
		return REAL(open)(moved(path), flags, mode);
	if ((file = fopen(moved(path), "r")) && fscanf(file, "%d", &code) != 1)
		code = EIO;
	errno = code;
	return -1;
}

DIR *opendir(const char *path)
{
	return REAL(opendir)(moved(path));
}

int scandir(const char *path, struct dirent ***list, int (*filter)(const struct dirent *),
	    int (*compare)(const struct dirent **, const struct dirent **))
{
	return REAL(scandir)(moved(path), list, filter, compare);
}
