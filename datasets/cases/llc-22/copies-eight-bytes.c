// Runs the function of a MIR file in this folder, and should print 7.
#include <stdio.h>

void f(long long *in, long long *out);

int main(void) {
  // An initialiser would leave the 7 in the very register that the function fails to load.
  long long in[8], out[8];
  in[0] = 7;
  in[1] = 8;
  out[0] = 0;
  f(in, out);
  printf("%lld\n", out[0]);
}
