/* Once the file in $SUSPENDED exists, the clock that counts a suspend is an hour ahead. */
#include <stdlib.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

int clock_gettime(clockid_t clock, struct timespec *time) {
    int status = syscall(SYS_clock_gettime, clock, time);
    if (clock == CLOCK_BOOTTIME && access(getenv("SUSPENDED"), F_OK) == 0) {
        time->tv_sec += 3600;
    }
    return status;
}
