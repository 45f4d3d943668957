// Runs the Wren script on standard input.
#include "common.h"
#include <wren.h>

static void print(WrenVM *vm, const char *text) { fputs(text, stdout); }

static void complain(WrenVM *vm, WrenErrorType type, const char *module, int line, const char *message) {
    fprintf(stderr, "line %d: %s\n", line, message);
}

int main(int argc, char **argv) {
    const char *script = read_script();
    WrenConfiguration configuration;
    wrenInitConfiguration(&configuration);
    configuration.writeFn = print;
    configuration.errorFn = complain;
    configuration.initialHeapSize = 1 << 20;
    for (int round = rounds(argc, argv); round > 0; round--) {
        WrenVM *vm = wrenNewVM(&configuration);
        require(wrenInterpret(vm, "main", script) == WREN_RESULT_SUCCESS, "the script runs");
        wrenFreeVM(vm);
    }
}
