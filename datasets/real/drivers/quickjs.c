// Runs the JavaScript on standard input, and prints its value.
#include "common.h"
#include <quickjs.h>

int main(int argc, char **argv) {
    const char *script = read_script();
    for (int round = rounds(argc, argv); round > 0; round--) {
        JSRuntime *runtime = JS_NewRuntime();
        JSContext *context = JS_NewContext(runtime);
        JSValue value = JS_Eval(context, script, strlen(script), "input", JS_EVAL_TYPE_GLOBAL);
        if (JS_IsException(value)) require(0, JS_ToCString(context, JS_GetException(context)));
        const char *text = JS_ToCString(context, value);
        puts(text);
        JS_FreeCString(context, text);
        JS_FreeValue(context, value);
        JS_FreeContext(context);
        JS_FreeRuntime(runtime);
    }
}
