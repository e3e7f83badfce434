/* Preloaded, it makes every file system one that cannot lock, as some Lustre mounts are. */
#include <errno.h>
#include <stdlib.h>

int flock(int descriptor, int operation) {
    (void)descriptor;
    (void)operation;
    errno = atoi(getenv("FLOCK_ERRNO"));
    return -1;
}
