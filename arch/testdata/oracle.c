/* Reads records of two long doubles and two quads, and writes what the
 * processor and libgcc make of them. It is for x86-64. */
#include <stdio.h>

int main(void) {
	struct { long double a, b; __float128 c, d; } in;
	struct { long double sum, narrowed; __float128 quad_sum, widened, was_exact; } out = {0};
	while (fread(&in, sizeof in, 1, stdin) == 1) {
		out.sum = in.a + in.b;
		out.narrowed = (long double)in.c;
		out.quad_sum = in.c + in.d;
		out.widened = in.a;
		out.was_exact = (__float128)out.narrowed == in.c;
		fwrite(&out, sizeof out, 1, stdout);
	}
	return 0;
}
