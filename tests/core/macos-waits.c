/* Preloaded, this makes two waits behave on Linux as they do on macOS. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <poll.h>
#include <sys/select.h>

/* XNU watches nothing, not even for a hang-up, on a descriptor with no events. */
int poll(struct pollfd *watched, nfds_t count, int timeout) {
    __typeof__(poll) *real = dlsym(RTLD_NEXT, "poll");
    if (count == 1 && watched->events == 0) {
        watched->revents = 0;
        return real(0, 0, timeout);
    }
    return real(watched, count, timeout);
}

/* Emacs's NS port waits in the application's event loop, which no signal ends. */
int pselect(int count, fd_set *restrict readers, fd_set *restrict writers, fd_set *restrict others,
            const struct timespec *restrict timeout, const sigset_t *restrict mask) {
    __typeof__(pselect) *real = dlsym(RTLD_NEXT, "pselect");
    int ready;
    do ready = real(count, readers, writers, others, timeout, mask);
    while (ready < 0 && errno == EINTR);
    return ready;
}
