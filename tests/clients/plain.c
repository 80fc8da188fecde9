// SPDX-License-Identifier: GPL-2.0-only OR MIT
// A client of the earlier libane and of its fork, for plain gcc: plain MUL, whose two inputs and
// output hold one value in each channel.
#include "check.h"

#include <ane.h>
#include <ane_f16.h>

#include <errno.h>
#include <math.h>
#include <stddef.h>

enum {
	MOST = 4096
};

_Static_assert(sizeof(struct anec) == 1704 && offsetof(struct anec, tiles) == 40 &&
		       offsetof(struct anec, nchw) == 168,
	       "struct anec");
_Static_assert(sizeof(struct ane_bo) == 32 && offsetof(struct ane_bo, handle) == 16,
	       "struct ane_bo");
_Static_assert(offsetof(struct ane_nn, data) == 8 && offsetof(struct ane_nn, anec) == 16 &&
		       offsetof(struct ane_nn, chans) == 1720 &&
		       offsetof(struct ane_nn, btsp_chan) == 2744,
	       "struct ane_nn");

static uint16_t a[MOST], b[MOST], result[MOST];

static void fill(uint16_t *halves, float value)
{
	for (int i = 0; i < MOST; i++)
		halves[i] = ane_f32_to_f16(value);
}

static float first(const struct ane_bo *channel)
{
	return ane_f16_to_f32(*(uint16_t *)channel->map);
}

static void dense_tensors(struct ane_nn *nn, uint64_t channels)
{
	for (uint64_t i = 0; i < channels; i++) {
		a[i] = ane_f32_to_f16((float)(i % 32));
		b[i] = ane_f32_to_f16(-0.5F);
	}
	fill(result, 77);
	CHECK(ane_tile_send(nn, a, 0) == 0 && ane_tile_send(nn, b, 1) == 0);
	CHECK(ane_exec(nn) == 0);
	CHECK(ane_tile_read(nn, result, 0) == 0);
	for (uint64_t i = 0; i < channels; i++)
		CHECK(ane_f16_to_f32(result[i]) == -0.5F * (float)(i % 32));
	CHECK(ane_f16_to_f32(result[channels]) == 77);
}

static void padded_tensors(struct ane_nn *nn, uint64_t channels)
{
	const uint64_t size = ane_src_size(nn, 0);
	uint16_t *tile = malloc(size);

	CHECK(size == to_anec(nn)->tiles[5] * 0x4000ULL && size == ane_dst_size(nn, 0));
	fill(a, 3);
	memset(tile, 0xff, size);
	CHECK(ane_tile(a, tile, 1, channels, 1, 1, 64, 64) == 0);
	CHECK(tile[32] == a[1] && tile[1] == 0);

	// Input 1 is still what it was.
	ane_send(nn, tile, 0);
	CHECK(ane_exec_batch(nn, 1) == 0);
	ane_read(nn, tile, 0);
	CHECK(ane_untile(result, tile, 1, channels, 1, 1, 64, 64) == 0);
	CHECK(ane_f16_to_f32(result[channels - 1]) == -1.5F);
	free(tile);
}

static void loops(struct ane_nn *nn)
{
	fill(a, 3);
	fill(b, 2);
	ane_tile_send(nn, a, 0);
	ane_tile_send(nn, b, 1);
	CHECK(ane_exec_loop(nn, 3, 0, 0) == 0 && first(&nn->chans[4]) == 24);

	ane_tile_send(nn, a, 0);
	CHECK(ane_exec_loop(nn, 2, 0, 0) == 0 && first(&nn->chans[5]) == 12);
	CHECK(ane_exec(nn) == 0 && first(&nn->chans[nn->dst[0]]) == 24);
}

static void mistakes(struct ane_nn *nn, const char *path)
{
	CHECK(__ane_src_size(nn, 2) == 0 && __ane_dst_size(nn, 1) == 0);
	CHECK(__ane_tile_send(nn, a, 2) == -EINVAL && __ane_tile_read(nn, NULL, 0) == -EINVAL);
	CHECK(ane_exec_loop(nn, 0, 0, 0) == -EINVAL && ane_exec_loop(nn, 1, 2, 0) == -EINVAL);
	CHECK(ane_exec_batch(nn, 2) == -ENOSYS);
	CHECK(ane_bind_kernel(nn, NULL, 1) == -EINVAL && ane_bind_kernel(nn, a, 0) == 0);
	CHECK(ane_bind_kernel(nn, a, ane_kernel_capacity(nn) + 1) == -EINVAL);
	CHECK(ane_tile(a, b, 1, 1, 2, 64, 64, 64) == -EINVAL);
	CHECK(ane_exec(NULL) == -1 && errno == EINVAL);
	CHECK(!ane_init("/nonexistent") && errno == ENOENT);
	CHECK(!__ane_init(path, 1) && errno == ENODEV);
	CHECK(!__ane_init_shift(path, 0, 21) && errno == EINVAL);
	ane_free(NULL);
}

/// Every half comes back as itself, and the point between two neighbours goes to the even one.
static void conversions(void)
{
	for (uint32_t half = 0; half < 0x7bff; half++) {
		const float low = ane_f16_to_f32(half);
		const float middle = (low + ane_f16_to_f32(half + 1)) / 2;

		CHECK(ane_f32_to_f16(low) == half && ane_f32_to_f16(-low) == (half | 0x8000));
		CHECK(ane_f32_to_f16(middle) == half + half % 2);
		CHECK(ane_f32_to_f16(f32_from_bits(f32_to_bits(middle) + 1)) == half + 1);
		CHECK(ane_f32_to_f16(f32_from_bits(f32_to_bits(middle) - 1)) == half);
	}
	CHECK(ane_f16_to_f32(0x3c00) == 1 && ane_f16_to_f32(1) == 0x1p-24F);
	CHECK(ane_f32_to_f16(65519) == 0x7bff && ane_f32_to_f16(65520) == 0x7c00);
	CHECK(ane_f32_to_f16(-NAN) == 0xfe00 && isinf(ane_f16_to_f32(0x7c00)));

	float row[2] = { 1.5F, -2 };
	ane_f32_to_f16_row(row, a, 2);
	CHECK(a[0] == 0x3e00 && a[1] == 0xc000);
	ane_f16_to_f32_row(a + 1, row, 1);
	CHECK(row[0] == -2);
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	struct ane_nn *nn = ane_init(argv[1]);
	CHECK(nn && ane_src_count(nn) == 2 && ane_dst_count(nn) == 1);
	CHECK(nn->src[0] == 5 && nn->src[1] == 6 && nn->dst[0] == 4 && nn->tile_shift == 14);

	const uint64_t channels = to_anec(nn)->nchw[4][1];
	CHECK(channels > 1 && channels < MOST && to_anec(nn)->nchw[6][4] == 64);
	dense_tensors(nn, channels);
	padded_tensors(nn, channels);
	loops(nn);
	mistakes(nn, argv[1]);
	conversions();
	ane_free(nn);
	puts("right");
	return 0;
}
