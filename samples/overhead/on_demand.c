// what: Calls tiny functions, its own and a plugin's, in each of the ways that a line of input asks for.
// build: gcc -O2 {src} -o {out} -ldl
// build: gcc -O2 -DPLUGIN -shared -fPIC {src} -o libplugin.so
#include "../sample.h"

#ifdef PLUGIN
LEAF(plugged)
#else
#include <dlfcn.h>
#include <string.h>
#include <sys/wait.h>

LEAF(tiny)
LEAF(witness)

// It is unpatched while its outermost call is open, and then calls traced code further in.
KEEP long relay(long (*next)(long), long v) { return next ? next(v) + 1 : v; }

KEEP long burst(long v) {
    void *plugin = dlopen("./libplugin.so", RTLD_NOW);
    CHECK(plugin);
    long (*plugged)(long) = dlsym(plugin, "plugged");
    for (int i = 0; i < 10000; i++) v = relay(0, plugged(tiny(v)) & 0xffff);
    dlclose(plugin);
    return relay(witness, v) + 1;
}

static char **arguments;

KEEP long serve(long v) {
    for (char line[16]; fgets(line, sizeof line, stdin); fflush(stdout)) {
        if (!strcmp(line, "exec\n")) execv(arguments[0], arguments);
        pid_t child = strcmp(line, "fork\n") ? -1 : fork();
        if (child <= 0) printf("%ld %s", burst(v), line);
        if (child == 0) fflush(stdout), _exit(0);
        if (child > 0) waitpid(child, 0, 0);
    }
    return 0;
}

int main(int argc, char **argv) {
    arguments = argv;
    setvbuf(stdin, 0, _IONBF, 0);
    return relay(serve, argc) - 1;
}
#endif
