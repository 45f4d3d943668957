// Runs the Lua script on standard input.
#include "common.h"
#include <lauxlib.h>
#include <lualib.h>

int main(int argc, char **argv) {
    for (int round = rounds(argc, argv); round > 0; round--) {
        lua_State *state = luaL_newstate();
        luaL_openlibs(state);
        if (luaL_dofile(state, NULL)) require(0, lua_tostring(state, -1));
        lua_close(state);
        require(round == 1 || !fseek(stdin, 0, SEEK_SET), "the script can be read again");
    }
}
