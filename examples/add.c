// SPDX-License-Identifier: GPL-2.0-only OR MIT
// Adds two tensors through the C interface.
//
//     cc add.c $(pkg-config --cflags --libs libane) -o add
//     ./add /usr/share/ane/workloads/h13/add/program.hwx
//
// Use h14 on the M2 family, and set ANE_SIM=1 on a machine with no engine.
#include <ane.h>
#include <ane_f16.h>

#include <stdio.h>
#include <stdlib.h>

static uint16_t *filled(size_t count, float value)
{
	uint16_t *halves = calloc(count, sizeof(*halves));

	if (!halves)
		abort();
	for (size_t i = 0; i < count; i++)
		halves[i] = ane_f32_to_f16(value);
	return halves;
}

static size_t elements(const struct ane_nn *nn, int channel)
{
	size_t count = 1;

	for (int dimension = 0; dimension < 4; dimension++)
		count *= to_anec(nn)->nchw[channel][dimension];
	return count;
}

int main(int argc, char **argv)
{
	if (argc != 2) {
		fprintf(stderr, "usage: %s ADD.hwx\n", argv[0]);
		return 2;
	}

	// The library says what went wrong on standard error.
	struct ane_nn *nn = ane_init(argv[1]);
	if (!nn)
		return 1;

	uint16_t *a = filled(elements(nn, nn->src[0]), 3);
	uint16_t *b = filled(elements(nn, nn->src[1]), 2);
	uint16_t *sum = filled(elements(nn, nn->dst[0]), 0);
	const int failed = ane_tile_send(nn, a, 0) || ane_tile_send(nn, b, 1) || ane_exec(nn) ||
			   ane_tile_read(nn, sum, 0);

	if (!failed)
		printf("3 + 2 = %g\n", ane_f16_to_f32(sum[0]));
	free(a);
	free(b);
	free(sum);
	ane_free(nn);
	return failed;
}
